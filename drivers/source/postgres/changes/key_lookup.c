#include "drivers/source/postgres/changes/key_lookup.h"

#include <stdlib.h>

#include "drivers/source/postgres/decode.h"

#define SQLSTATE_CLASS_DATA_EXCEPTION "22"

struct key_lookup {
    struct pg_connection *pg;
    const struct pg_mapping *mapping;
    const struct change_limits *limits;
    struct span_set *keys;
    struct buf *scan_reason;
    struct pg_decoder decoders[KEY_PARTS_MAX];
    struct column_ref refs[KEY_PARTS_MAX];
    struct buf encoded_key;
};

/* A value that cannot be a key, such as a null, identifies no row of the ledger and is skipped. */
static void add_key(struct key_lookup *lookup, const PGresult *result)
{
    const struct pg_query_analysis *query = &lookup->mapping->query;
    struct cell cells[KEY_PARTS_MAX];
    for (int i = 0; i < (int)query->key_count; i++) {
        struct span text = {PQgetvalue(result, 0, i), (size_t)PQgetlength(result, 0, i)};
        if (PQgetisnull(result, 0, i) || pg_from_text(&lookup->decoders[i], text, &cells[i]))
            return;
    }
    lookup->encoded_key.len = 0;
    struct error *err = key_encode(&lookup->encoded_key, &(struct row){query->key_columns, cells, query->key_count},
                                   lookup->refs, query->key_count);
    if (!err)
        span_set_add(lookup->keys, buf_get_span(&lookup->encoded_key));
    error_free(err);
}

/* Reads one row at a time, because a `keys` query may return any number of them. */
static struct error *run_statement(struct key_lookup *lookup, size_t table_index, const char *const *arrays)
{
    const struct table_mapping *table = &lookup->mapping->tables[table_index];
    const struct pg_key_statement *statement = &lookup->mapping->statements[table_index];
    const struct change_limits *limits = lookup->limits;
    struct pg_connection *pg = lookup->pg;
    int64_t row_limit = MAX(limits->event_count, (int64_t)limits->key_count) + 1;
    int64_t row_count = 0;
    bool is_over_limit = false;
    char *sql = mem_printf("%s LIMIT %lld", statement->sql, (long long)row_limit);
    int is_sent =
        PQsendQueryParams(pg->conn, sql, (int)table->columns.count, statement->parameter_types, arrays, NULL, NULL, 0);
    free(sql);
    struct error *err = pg_flush(pg, is_sent && PQsetSingleRowMode(pg->conn));
    for (PGresult *result = NULL; !err && !(err = pg_next_result(pg, &result)) && result; PQclear(result)) {
        row_count += PQntuples(result);
        if (PQntuples(result) && !is_over_limit)
            add_key(lookup, result);
        is_over_limit |= row_count >= row_limit || lookup->keys->count > limits->key_count ||
                         lookup->keys->total_bytes > limits->key_bytes;
    }
    if (err && strncmp(pg->sqlstate, SQLSTATE_CLASS_DATA_EXCEPTION, 2) == 0) {
        buf_printf(lookup->scan_reason, "a changed value of table %s cannot be converted to a key (SQLSTATE %s)",
                   table->table, pg->sqlstate);
        error_free(err);
        return NULL;
    }
    if (is_over_limit)
        buf_printf(lookup->scan_reason, "changes to table %s affect too many keys to read by key", table->table);
    return err;
}

static struct error *look_up_table(struct key_lookup *lookup, size_t table_index, const struct span_set *values)
{
    size_t column_count = lookup->mapping->tables[table_index].columns.count;
    struct buf arrays[KEY_PARTS_MAX] = {0};
    const char *parameters[KEY_PARTS_MAX] = {0};
    for (size_t i = 0; i < values->count; i++) {
        struct unpack in = unpack_from_span(values->items[i]);
        if (unpack_varint(&in) != table_index)
            continue;
        for (size_t column = 0; column < column_count; column++)
            pg_array_append(&arrays[column], unpack_span(&in));
    }
    bool has_values = arrays[0].len > 0;
    for (size_t column = 0; column < column_count; column++)
        parameters[column] = pg_array_finish(&arrays[column]);
    struct error *err = has_values ? run_statement(lookup, table_index, parameters) : NULL;
    for (size_t column = 0; column < column_count; column++)
        buf_free(&arrays[column]);
    return err;
}

struct error *pg_look_up_keys(struct pg_connection *pg, const struct pg_mapping *mapping, const struct span_set *values,
                              const struct change_limits *limits, struct span_set *keys, struct buf *scan_reason)
{
    const struct pg_query_analysis *query = &mapping->query;
    struct key_lookup lookup = {
        .pg = pg, .mapping = mapping, .limits = limits, .keys = keys, .scan_reason = scan_reason};
    for (size_t i = 0; i < query->key_count; i++) {
        lookup.decoders[i].type = query->keys[i].type;
        lookup.refs[i] = (struct column_ref){query->key_columns[i].name, (int)i, query->key_columns[i].type};
    }
    struct error *err = NULL;
    pg->sqlstate[0] = '\0';
    pg->is_user_query = pg->no_read_timeout = true;
    for (size_t i = 0; !err && !scan_reason->len && i < mapping->table_count; i++)
        err = look_up_table(&lookup, i, values);
    pg->is_user_query = pg->no_read_timeout = false;
    for (size_t i = 0; i < query->key_count; i++)
        pg_decoder_free(&lookup.decoders[i]);
    buf_free(&lookup.encoded_key);
    return err;
}
