#include "tests/clickhouse-tables/fixture.h"

#include "base/text.h"

struct test_db *source, *target;

void set_up_databases(void)
{
    source = db_sqlite("source.db");
    target = db_clickhouse();
    db_exec(source, "CREATE TABLE t (id INTEGER, plan TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')");
}

void write_load_model(const char *query, const char *keys, const char *destination_options)
{
    write_model("name: t\nsource: {%s}\nquery: |\n  %s\n%s\ndestination: {%s, table: copy, %s}\n", source->keys, query,
                keys, target->keys, destination_options);
}

const char *get_rows(const char *columns, const char *from)
{
    struct buf rows = {0};
    text_replace(&rows, span_from_string(db_query(target, "SELECT %s FROM %s ORDER BY ALL", columns, from)), "\n", " ");
    return move_to_test_pool(&rows);
}

int64_t count_stages(void)
{
    return db_int(target, "SELECT count() FROM system.tables WHERE database = currentDatabase() AND "
                          "match(name, '^_spillway_[0-9a-f]{16}')");
}
