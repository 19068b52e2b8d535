/* A query, in every dialect. One that is let through must still be one read once the planner has wrapped it. */
#include "drivers/sql/sql.h"
#include "tests/fuzz/targets/fuzz.h"

static void check_wrapped(const struct sql_dialect *dialect, const char *query)
{
    const struct column columns[] = {{.name = "id", .type = TYPE_BIGINT}, {.name = "a b", .type = TYPE_TEXT}};
    const struct sql_read read = {.dialect = dialect,
                                  .settings = &(struct source_settings){.model = "m", .query = query},
                                  .schema = &(struct schema){columns, COUNT(columns), false},
                                  .scan = &(struct scan){.shards = 1, .limit = 5}};
    struct buf sql = {0};
    sql_build_select(&sql, &read);
    struct sql_check_result verdict = sql_check(dialect, buf_get_string(&sql));
    must(!verdict.problem && verdict.len == sql.len);
    buf_free(&sql);
}

void fuzz_sql(struct span input)
{
    struct pool pool = {0};
    const char *query = pool_copy(&pool, input.data, input.len);
    for (const struct source_driver *const *driver = source_drivers; *driver; driver++) {
        if (!(*driver)->dialect)
            continue;
        struct sql_check_result verdict = sql_check((*driver)->dialect, query);
        must(verdict.problem ? verdict.hint && verdict.line > 0 : verdict.len <= strlen(query));
        if (!verdict.problem)
            check_wrapped((*driver)->dialect, pool_copy(&pool, query, verdict.len));
    }
    pool_free(&pool);
}
