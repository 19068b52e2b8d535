#include "drivers/source/postgres/explain.h"

#include <stdlib.h>

/* The planner leaves out the cost of sending rows, which is most of what a plain read does. Its unit is one page. */
#define CELL_COST 0.06
#define BYTE_COST 0.001

static const char *get_member_text(yyjson_val *node, const char *name)
{
    const char *text = yyjson_get_str(yyjson_obj_get(node, name));
    return text ? text : "";
}

static struct error *run_explain(struct pg_connection *pg, const char *options, const char *statement, size_t columns,
                                 struct pg_plan *plan)
{
    char *sql = mem_printf("EXPLAIN (%s) %s", options, statement);
    PGresult *result = NULL;
    struct error *err = pg_exec(pg, sql, &result);
    *plan = (struct pg_plan){0};
    if (!err && PQntuples(result))
        plan->doc = yyjson_read(PQgetvalue(result, 0, 0), (size_t)PQgetlength(result, 0, 0), 0);
    PQclear(result);
    free(sql);
    yyjson_val *top = plan->top = yyjson_obj_get(yyjson_arr_get_first(yyjson_doc_get_root(plan->doc)), "Plan");
    double row_cost = CELL_COST * (double)columns + BYTE_COST * yyjson_get_num(yyjson_obj_get(top, "Plan Width"));
    plan->rows = yyjson_get_num(yyjson_obj_get(top, "Plan Rows"));
    plan->work = yyjson_get_num(yyjson_obj_get(top, "Total Cost")) + plan->rows * row_cost;
    return err;
}

struct error *pg_explain(struct pg_connection *pg, const char *statement, size_t columns, struct pg_plan *plan)
{
    return run_explain(pg, "FORMAT JSON", statement, columns, plan);
}

struct error *pg_explain_outputs(struct pg_connection *pg, const char *statement, size_t columns, struct pg_plan *plan)
{
    pg_plan_free(plan);
    return run_explain(pg, "VERBOSE, FORMAT JSON", statement, columns, plan);
}

void pg_plan_free(struct pg_plan *plan)
{
    yyjson_doc_free(plan->doc);
}

static bool is_plain(yyjson_val *node)
{
    static const char *const plain[] = {
        "Seq Scan",  "Index Scan", "Index Only Scan", "Bitmap Heap Scan", "Bitmap Index Scan",
        "BitmapAnd", "BitmapOr",   "Nested Loop",     "Hash Join",        "Merge Join",
        "Hash",      "Memoize",    "Materialize",     "Aggregate",        "Gather",
        "Result"};
    bool found = false;
    for (size_t i = 0; i < COUNT(plain); i++)
        found |= strcmp(get_member_text(node, "Node Type"), plain[i]) == 0;
    yyjson_arr_iter children = yyjson_arr_iter_with(yyjson_obj_get(node, "Plans"));
    for (yyjson_val *child; found && (child = yyjson_arr_iter_next(&children));)
        found = is_plain(child);
    return found;
}

bool pg_plan_is_plain(const struct pg_plan *plan)
{
    /* A full index scan is chosen only for its order, which a view has requested. */
    bool is_full_index_scan =
        strcmp(get_member_text(plan->top, "Scan Direction"), "") != 0 && !yyjson_obj_get(plan->top, "Index Cond");
    return !is_full_index_scan && is_plain(plan->top);
}

/* `output` is alias.column, or just the column where the plan has one table. */
static bool find_origin(yyjson_val *node, const char *output, bool alone, struct pg_origin *origin)
{
    const char *alias = get_member_text(node, "Alias");
    size_t len = strlen(alias);
    bool prefixed = strncmp(output, alias, len) == 0 && output[len] == '.';
    yyjson_val *children = yyjson_obj_get(node, "Plans");
    *origin = (struct pg_origin){get_member_text(node, "Schema"), get_member_text(node, "Relation Name"),
                                 output + (prefixed ? len + 1 : 0)};
    if (*origin->table && (prefixed || alone))
        return true;
    yyjson_arr_iter each = yyjson_arr_iter_with(children);
    for (yyjson_val *child; (child = yyjson_arr_iter_next(&each));) {
        if (find_origin(child, output, alone && yyjson_arr_size(children) == 1, origin))
            return true;
    }
    return false;
}

bool pg_plan_origin(const struct pg_plan *plan, size_t column, struct pg_origin *origin)
{
    const char *output = yyjson_get_str(yyjson_arr_get(yyjson_obj_get(plan->top, "Output"), column));
    return output && !strchr(output, '(') && find_origin(plan->top, output, true, origin);
}
