#include "drivers/sql/order_by.h"

#include <stdlib.h>

#include "base/text.h"
#include "drivers/sql/lexer.h"

#define LIMITS "limit offset fetch"

struct sql_order sql_order_find(const struct sql_dialect *dialect, const char *query)
{
    struct lexer lexer = {.lexing = dialect->lexing, .at = query};
    struct sql_order order = {0};
    struct token before = {0};
    int depth = 0;
    for (struct token token; (token = lexer_next(&lexer)).kind != TOKEN_END && token.kind != TOKEN_BAD;) {
        depth += token_is_sign(token, '(') - token_is_sign(token, ')');
        if (token_is(before, "order") && token_is(token, "by")) {
            order = depth ? order : (struct sql_order){.terms = lexer.at};
            order.anywhere = true;
        }
        order.limited |= !depth && order.terms && token_is(token, LIMITS);
        before = token;
    }
    return order;
}

/* Negative if the token names none. */
static int find_term_column(const struct schema *schema, struct token token)
{
    int64_t position = 0;
    if (token.kind == TOKEN_NUMBER && text_to_int(token.text, &position))
        return position <= (int64_t)schema->count ? (int)position - 1 : -1;
    if (token.kind != TOKEN_WORD && token.kind != TOKEN_QUOTED)
        return -1;
    struct span text = token_get_unquoted_text(token);
    char *name = mem_printf("%.*s", (int)text.len, text.data);
    int index = column_find(schema->columns, schema->count, name);
    free(name);
    return index;
}

bool sql_order_repeat(struct buf *sql, const struct sql_read *read, const char *terms, const char *alias)
{
    struct lexer lexer = {.lexing = read->dialect->lexing, .at = terms};
    size_t start = sql->len;
    for (;;) {
        struct token token = lexer_next(&lexer);
        int index = find_term_column(read->schema, token);
        if (index < 0)
            break;
        buf_append_text(sql, sql->len == start ? " ORDER BY " : ", ");
        /* A position stays a position, since BigQuery cannot name a column that has no alias. */
        if (token.kind == TOKEN_NUMBER) {
            buf_append_span(sql, token.text);
        } else {
            buf_printf(sql, "%s.", alias);
            read->dialect->name(sql, read->schema->columns[index].name);
        }
        while (token_is(token = lexer_next(&lexer), "asc desc nulls first last"))
            buf_printf(sql, " %.*s", (int)token.text.len, token.text.data);
        if (token.kind == TOKEN_END || token_is(token, LIMITS))
            return true;
        if (!token_is_sign(token, ','))
            break;
    }
    sql->len = start;
    return false;
}
