#include "drivers/source/postgres/changes/query.h"

#include <stdlib.h>

#include "base/cancel.h"
#include "base/text.h"

#define SQLSTATE_OBJECT_IN_USE "55006"
#define SLOT_RETRY_DELAY_MAX_MS 500

struct error *pg_changes_connect(struct pg_connection *pg, const struct change_log_settings *settings, const char *url)
{
    struct connection_config config = *(const struct connection_config *)settings->source_config;
    char *application = mem_printf("spillway %s", settings->source.model);
    config.url = url;
    *pg = (struct pg_connection){.section = "source",
                                 .error_code = ERROR_SOURCE,
                                 .application = application,
                                 .timeout_ms = settings->source.timeout_ms};
    struct error *err = pg_connect(pg, &config);
    pg->application = NULL;
    free(application);
    return err;
}

struct error *pg_query(struct pg_connection *pg, const char *sql, const char *const *parameters, PGresult **result)
{
    int count = 0;
    while (parameters[count])
        count++;
    return pg_finish(pg, PQsendQueryParams(pg->conn, sql, count, NULL, parameters, NULL, NULL, 0), result);
}

/* pg_exec would wait for the end of the COPY that START_REPLICATION begins. */
static struct error *start_command(struct pg_connection *pg, const char *command)
{
    PGresult *result = NULL;
    struct error *err = pg_flush(pg, PQsendQuery(pg->conn, command));
    if (!err)
        err = pg_next_result(pg, &result);
    PQclear(result);
    return err;
}

struct error *pg_query_slot(struct pg_connection *pg, const char *sql, const char *const *parameters,
                            int64_t timeout_ms)
{
    int64_t deadline_ms = clock_get_ms() + timeout_ms;
    for (int64_t delay_ms = 2;; delay_ms = MIN(2 * delay_ms, SLOT_RETRY_DELAY_MAX_MS)) {
        pg->sqlstate[0] = '\0';
        struct error *err = parameters ? pg_query(pg, sql, parameters, NULL) : start_command(pg, sql);
        if (!err || !pg_is_slot_in_use(pg))
            return err;
        if (clock_get_ms() >= deadline_ms)
            return error_set_hint(err, "stop the other consumer, or give each model its own changes.slot");
        error_free(err);
        if ((err = cancel_sleep(delay_ms)))
            return err;
    }
}

bool pg_is_slot_in_use(const struct pg_connection *pg)
{
    return strcmp(pg->sqlstate, SQLSTATE_OBJECT_IN_USE) == 0;
}

const char *pg_get_text(const PGresult *result, int row, const char *name)
{
    const char *text = row < PQntuples(result) ? PQgetvalue(result, row, PQfnumber(result, name)) : NULL;
    return text ? text : "";
}

bool pg_get_bool(const PGresult *result, int row, const char *name)
{
    return pg_get_text(result, row, name)[0] == 't';
}

uint64_t pg_get_u64(const PGresult *result, int row, const char *name)
{
    return strtoull(pg_get_text(result, row, name), NULL, 10);
}

void pg_array_append(struct buf *array, struct span element)
{
    buf_append_text(array, array->len ? ",\"" : "{\"");
    for (size_t i = 0; i < element.len; i++) {
        if (element.data[i] == '"' || element.data[i] == '\\')
            buf_append_char(array, '\\');
        buf_append_char(array, element.data[i]);
    }
    buf_append_char(array, '"');
}

const char *pg_array_finish(struct buf *array)
{
    buf_append_text(array, array->len ? "}" : "{}");
    return buf_get_string(array);
}

void pg_setup_add(struct pg_setup *setup, const char *sql, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *problem = mem_vprintf(format, values);
    va_end(values);
    buf_printf(&setup->problems, "%s%s", setup->problems.len ? "; " : "", problem);
    free(problem);
    if (!strstr(buf_get_string(&setup->sql), sql))
        buf_printf(&setup->sql, "%s\n", sql);
}

struct error *pg_setup_to_error(struct pg_setup *setup)
{
    if (!setup->problems.len)
        return NULL;
    struct error *err = error_new(ERROR_SOURCE, RETRY_NEVER, NULL, "the source is not set up for change capture: %s",
                                  buf_get_string(&setup->problems));
    struct buf line = {0};
    text_replace(&line, buf_get_span(&setup->sql), "\n", " ");
    error_set_hint(err, "as an administrator of the source database, run: %s", buf_get_string(&line));
    buf_free(&line);
    return err;
}

void pg_setup_free(struct pg_setup *setup)
{
    buf_free(&setup->problems);
    buf_free(&setup->sql);
}
