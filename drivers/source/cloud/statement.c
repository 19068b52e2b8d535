#include "drivers/source/cloud/statement.h"

void cloud_append_cast(struct buf *sql, const char *function, struct span text, const struct column *column)
{
    buf_printf(sql, "%s(", function);
    sql_quote_escaped(sql, text, '\'');
    buf_printf(sql, " AS %s)", column->native);
}
