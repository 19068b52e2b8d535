#include "drivers/destination/table/clickhouse/session.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "drivers/destination/table/statement_error.h"

/* An asynchronous insert could be acknowledged before it is stored. A load may span any number of partitions. */
#define OPTIONS "&wait_end_of_query=1&async_insert=0&max_partitions_per_insert_block=0"

void ch_session_open(struct ch_session *session)
{
    const struct table_config *config = session->context->config;
    const struct ch_settings settings = {.section = "destination",
                                         .error_code = ERROR_DESTINATION,
                                         .timeout_ms = session->context->settings->timeout_ms};
    session->client = (struct ch_client){0};
    session->is_open = true;
    ch_session_fail(session, ch_open(&session->client, &config->connection, &settings));
    buf_append_text(&session->client.options, OPTIONS);
    session->database =
        config->target.schema ? ch_session_quote(session, config->target.schema, '\'') : "currentDatabase()";
}

struct error *ch_session_end(struct ch_session *session)
{
    if (session->is_open)
        ch_close(&session->client);
    session->is_open = false;
    return ch_session_take_error(session);
}

void ch_session_fail(struct ch_session *session, struct error *err)
{
    session->err = error_keep_first(session->err, err);
}

struct error *ch_session_take_error(struct ch_session *session)
{
    struct error *err = session->err;
    session->err = NULL;
    return err;
}

const char *ch_session_quote(struct ch_session *session, const char *text, char quote)
{
    struct buf out = {0};
    buf_append_char(&out, quote);
    for (; *text; text++) {
        if (*text == quote || *text == '\\')
            buf_append_char(&out, '\\');
        buf_append_char(&out, *text);
    }
    buf_append_char(&out, quote);
    return buf_move_to_pool(&session->pool, &out);
}

const char *ch_session_quote_table(struct ch_session *session, const char *name)
{
    const char *schema = session->context->config->target.schema;
    const char *table = ch_session_quote(session, name, '`');
    return schema ? ch_session_printf(session, "%s.%s", ch_session_quote(session, schema, '`'), table) : table;
}

const char *ch_session_format_columns(struct ch_session *session, struct field_list fields)
{
    struct buf list = {0};
    for (size_t i = 0; i < fields.count; i++) {
        const struct field *field = fields.items[i];
        buf_printf(&list, "%s%s", i ? ", " : "",
                   ch_session_quote(session, field->stored ? field->stored->name : field->declared.name, '`'));
    }
    return buf_move_to_pool(&session->pool, &list);
}

/* The server's message quotes the row, so only the constraint's name is taken from it. */
static struct error *name_constraint(struct ch_client *client, struct error *err)
{
    static const char prefix[] = "Constraint `";
    const char *name = strstr(buf_get_string(&client->response), prefix);
    if (!name || strcmp(client->error_name, "VIOLATED_CONSTRAINT") != 0)
        return err;
    name += strlen(prefix);
    error_free(err);
    return error_new(ERROR_DESTINATION, RETRY_NEVER, "nothing was loaded: correct the rows or the constraint",
                     "a row violates constraint \"%.*s\"", (int)strcspn(name, "`"), name);
}

struct error *ch_execute_write(struct ch_client *client, const char *statement)
{
    int64_t start_ms = clock_get_ms();
    client->has_row_values = true;
    struct error *err = ch_execute(client);
    log_debug("destination statement took %lld ms: %s", (long long)(clock_get_ms() - start_ms), statement);
    return err ? error_add_statement(name_constraint(client, err), statement) : NULL;
}

static void run_statement(struct ch_session *session, const char *statement)
{
    if (session->err)
        return;
    buf_set(&session->client.sql, span_from_string(statement));
    session->err = ch_execute_write(&session->client, statement);
}

void ch_session_run(struct ch_session *session, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *statement = mem_vprintf(format, values);
    va_end(values);
    run_statement(session, statement);
    free(statement);
}

void ch_session_run_ddl(struct ch_session *session, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *statement = mem_vprintf(format, values);
    va_end(values);
    if (session->planned_ddl)
        buf_printf(session->planned_ddl, "%s\n", statement);
    else
        run_statement(session, statement);
    free(statement);
}

void ch_session_run_with_value(struct ch_session *session, const char *statement, const char *value)
{
    struct buf *options = &session->client.options;
    size_t len = options->len;
    buf_append_text(options, "&param_value=");
    text_encode_percent(options, span_from_string(value));
    run_statement(session, statement);
    options->len = len;
}

static struct error *read_cells(struct ch_session *session, struct buf *pointers)
{
    struct ch_client *client = &session->client;
    client->has_row_values = false;
    struct error *err = ch_query(client);
    for (bool found = true; !err && !(err = ch_read_row(client, &found)) && found;) {
        for (size_t i = 0; i < client->row.count; i++) {
            struct buf text = {0};
            cell_write_text(&text, &client->cells[i]);
            const char *cell = buf_move_to_pool(&session->pool, &text);
            buf_append(pointers, (const void *)&cell, sizeof(cell));
        }
    }
    return err;
}

PRINTF(2, 0) static struct names run_query(struct ch_session *session, const char *format, va_list values)
{
    struct buf pointers = {0};
    char *statement = mem_vprintf(format, values);
    buf_set(&session->client.sql, span_from_string(statement));
    if (!session->err)
        session->err = error_add_statement(read_cells(session, &pointers), statement);
    free(statement);
    struct names cells = {.count = session->err ? 0 : pointers.len / sizeof(*cells.items)};
    cells.items = pool_new(&session->pool, (cells.count + 1) * sizeof(*cells.items));
    memcpy((void *)cells.items, buf_get_string(&pointers), cells.count * sizeof(*cells.items));
    cells.items[cells.count] = "";
    buf_free(&pointers);
    return cells;
}

struct names ch_session_query(struct ch_session *session, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    struct names cells = run_query(session, format, values);
    va_end(values);
    return cells;
}

int64_t ch_session_query_int(struct ch_session *session, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    struct names cells = run_query(session, format, values);
    va_end(values);
    int64_t value = 0;
    return text_to_int(span_from_string(cells.items[0]), &value) ? value : 0;
}
