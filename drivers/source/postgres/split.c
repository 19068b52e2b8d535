#include "drivers/source/postgres/split.h"

#include "base/text.h"
#include "drivers/source/postgres/explain.h"
#include "drivers/sql/order_by.h"

#define WORK_MIN 100000    /* about a quarter of a second: below it, connecting again costs too much */
#define SLOWEST_SHARE 0.75 /* of the unsplit plan's cost, for the largest part */
#define TOTAL_SHARE 1.3    /* of the unsplit plan's cost, for all parts together */

/* Evenly spaced entries of the column's histogram. It returns none behind a pooler, which invents process ids: there a
 * second connection might wait indefinitely for a pool slot. */
static const char bounds_query[] =
    "SELECT bounds[1 + (cardinality(bounds) - 1) * n / $4::int] FROM generate_series(1, $4::int - 1) AS n,"
    " (SELECT histogram_bounds::text::text[] AS bounds FROM pg_catalog.pg_stats WHERE schemaname = $1"
    " AND tablename = $2 AND quote_ident(attname) = $3 AND histogram_bounds IS NOT NULL LIMIT 1) AS stats"
    " WHERE pg_backend_pid() = $5::int ORDER BY n";

/* Returns a row if the text $1, or a user-defined function that it names at any depth, reads the transaction's clock.
 */
static const char clock_query[] =
    "WITH RECURSIVE code (text) AS (SELECT $1::text COLLATE \"C\" UNION SELECT pg_get_functiondef(p.oid) COLLATE \"C\""
    " FROM code, pg_catalog.pg_proc p WHERE p.oid >= 16384 AND p.prokind = 'f' AND p.provolatile <> 'i'"
    " AND strpos(lower(code.text), lower(p.proname)) > 0) SELECT FROM code WHERE text ~* '\\m(age "
    "*\\(|(now|today|tomorrow"
    "|yesterday|current_(date|time|timestamp)|localtime(stamp)?|(transaction|statement)_timestamp)\\M)' LIMIT 1";

/* Each connection has its own transaction, so now() would differ between the parts. The plan shows what views contain,
 * and the query shows a literal such as 'now', which the plan has already evaluated. */
static struct error *check_reads_clock(struct pg_session *session, const struct pg_plan *plan, bool *reads_clock)
{
    struct buf text = {0};
    if (plan->top)
        json_write_value(&text, plan->top);
    buf_append_text(&text, session->settings->query);
    const char *value = buf_get_string(&text);
    PGresult *result = NULL;
    struct error *err = pg_finish(
        &session->pg, PQsendQueryParams(session->pg.conn, clock_query, 1, NULL, &value, NULL, NULL, 0), &result);
    *reads_clock = PQntuples(result) > 0;
    PQclear(result);
    buf_free(&text);
    return err;
}

static const char *build_statement(struct pg_session *session, const struct sql_read *read, bool *sharded)
{
    struct buf sql = {0};
    *sharded = sql_build_select(&sql, read);
    return buf_move_to_pool(&session->pool, &sql);
}

static struct error *find_bounds(struct pg_session *session, const struct pg_origin *origin, size_t count,
                                 PGresult **bounds)
{
    PGconn *conn = session->pg.conn;
    const char *values[] = {origin->schema, origin->table, origin->column, pool_printf(&session->pool, "%zu", count),
                            pool_printf(&session->pool, "%d", PQbackendPID(conn))};
    return pg_finish(&session->pg, PQsendQueryParams(conn, bounds_query, COUNT(values), NULL, values, NULL, NULL, 0),
                     bounds);
}

static void add_bound(struct buf *sql, const struct sql_read *read, const struct column *column, const char *comparison,
                      const char *bound)
{
    read->dialect->name(sql, column->name);
    buf_append_text(sql, comparison);
    text_quote(sql, span_from_string(bound), '\'');
}

/* Part n takes what is below bound n and not below any earlier one, so the parts cannot overlap or leave a gap even
 * if the query orders the column in another way than its histogram. */
static void add_range(struct buf *sql, const struct sql_read *read, const struct column *column, const PGresult *bounds,
                      int part)
{
    for (int i = 0; i <= MIN(part, PQntuples(bounds) - 1); i++) {
        buf_append_text(sql, i ? " AND " : "");
        add_bound(sql, read, column, i < part ? " >= " : " < ", PQgetvalue(bounds, i, 0));
    }
    if (part == PQntuples(bounds)) {
        buf_append_text(sql, " OR ");
        read->dialect->name(sql, column->name);
        buf_append_text(sql, " IS NULL");
    }
}

static struct error *try_bounds(struct pg_session *session, const struct sql_read *read, const struct column *column,
                                const PGresult *bounds, double unsplit_work, struct pg_split *split)
{
    struct sql_read narrowed = *read;
    struct buf range = {0};
    struct error *err = NULL;
    size_t count = (size_t)PQntuples(bounds) + 1;
    double total = 0;
    bool is_faster = count > 1;
    for (size_t i = 0; !err && is_faster && i < count; i++) {
        struct pg_plan plan;
        range.len = 0;
        add_range(&range, read, column, bounds, (int)i);
        narrowed.condition = buf_get_string(&range);
        split->parts[i] = build_statement(session, &narrowed, &(bool){false});
        err = pg_explain(&session->pg, split->parts[i], read->schema->count, &plan);
        total += plan.work;
        is_faster = plan.work <= SLOWEST_SHARE * unsplit_work && total <= TOTAL_SHARE * unsplit_work;
        pg_plan_free(&plan);
    }
    buf_free(&range);
    split->count = !err && is_faster ? count : 0;
    return err;
}

static struct error *try_column(struct pg_session *session, const struct sql_read *read, const struct pg_plan *unsplit,
                                int index, size_t connections, struct pg_split *split)
{
    struct pg_origin origin;
    if (index < 0 || !pg_plan_origin(unsplit, (size_t)index, &origin) || session->decoders[index].type->kind >= PG_JSON)
        return NULL;
    PGresult *bounds = NULL;
    struct error *err = find_bounds(session, &origin, connections, &bounds);
    if (!err)
        err = try_bounds(session, read, &read->schema->columns[index], bounds, unsplit->work, split);
    PQclear(bounds);
    return err;
}

struct error *pg_split_plan(struct pg_session *session, const struct sql_read *read, size_t connections,
                            struct pg_split *split, struct scan_info *info)
{
    const struct scan *scan = read->scan;
    struct pg_plan unsplit;
    *split = (struct pg_split){.unsplit = build_statement(session, read, &info->is_shard_filtered)};
    if (scan->is_keys_only) {
        info->estimated_rows = (int64_t)scan->retry_key_count;
        return NULL;
    }
    struct error *err = pg_explain(&session->pg, split->unsplit, read->schema->count, &unsplit);
    /* The planner cannot tell how many rows a shard's hash lets through. */
    info->estimated_rows = info->is_shard_filtered ? 0 : (int64_t)MIN(unsplit.rows, 1e18);
    bool possible = connections > 1 && unsplit.work >= WORK_MIN && !info->is_shard_filtered &&
                    pg_plan_is_plain(&unsplit) && !sql_order_find(read->dialect, read->settings->query).anywhere;
    bool reads_clock = false;
    if (!err && possible && !(err = pg_explain_outputs(&session->pg, split->unsplit, read->schema->count, &unsplit)))
        err = check_reads_clock(session, &unsplit, &reads_clock);
    for (size_t i = 0; !err && possible && !reads_clock && !split->count && i < MAX(scan->key_count, 1); i++)
        err = try_column(session, read, &unsplit, scan->key_count ? scan->key[i].ref.index : 0, connections, split);
    pg_plan_free(&unsplit);
    return err;
}
