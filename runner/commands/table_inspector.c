#include "runner/commands/table_inspector.h"

#include <strings.h>

#include "base/log.h"
#include "base/url.h"
#include "drivers/sql/sql.h"

#define UNQUOTED_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

static const char *quote_table_name(struct pool *pool, const struct sql_dialect *dialect, const char *table)
{
    struct buf sql = {0};
    do {
        size_t len = strcspn(table, ".");
        dialect->name(&sql, pool_copy(pool, table, len));
        buf_append_text(&sql, table[len] ? "." : "");
        table += len;
    } while (*table++);
    return buf_move_to_pool(pool, &sql);
}

/* Reads a model that has only the source and the table of `template`. */
static struct error *read_provisional_model(struct model *model, const struct model_template *template)
{
    *model = (struct model){.pool = model->pool};
    return model_template_read(&(struct model_template){.name = "init",
                                                        .url = template->url,
                                                        .table = template->table,
                                                        .from = template->from ? template->from : "t",
                                                        .source = template->source,
                                                        .secrets = template->secrets},
                               model);
}

/* The driver's hint names source.password, but there is no model to edit yet. */
static struct error *adapt_password_hint(struct pool *pool, const struct model_template *template, struct error *err)
{
    if (err && err->code == ERROR_AUTH && strstr(err->hint, "source.password") &&
        strcmp(url_strip_password(pool, template->url), template->url) == 0)
        error_set_hint(err,
                       "put the password of the URL's user in the file %s/db-password, or name another directory with "
                       "--secrets",
                       template->secrets);
    return err;
}

struct error *table_inspector_query(struct table_inspector *inspector, const struct model_template *template,
                                    const char *sql, struct buf *cells)
{
    struct row_reader reader = {0};
    struct error *err = inspector->model.root ? NULL : read_provisional_model(&inspector->model, template);
    struct model model = inspector->model;
    model.query = sql;
    if (!err && !(err = row_reader_open(&reader, &model)))
        err = row_reader_start(&reader);
    struct buf text = {0};
    const struct source_row *row = NULL;
    while (!err && !(err = template->source->next(reader.source, &row)) && row) {
        for (size_t i = 0; i < row->row.count; i++, text.len = 0) {
            if (row->row.cells[i].kind != CELL_NULL)
                cell_write_text(&text, &row->row.cells[i]);
            pack_span(cells, buf_get_span(&text));
        }
    }
    buf_free(&text);
    row_reader_close(&reader);
    return adapt_password_hint(&inspector->model.pool, template, err);
}

static void find_key(struct table_inspector *inspector, struct model_template *template)
{
    struct pool *pool = &inspector->model.pool;
    template->key = (struct names){pool_new(pool, KEY_PARTS_MAX * sizeof(const char *)), 0};
    if (!template->source->build_key_query || !template->table)
        return;
    struct buf sql = {0};
    struct buf names = {0};
    template->source->build_key_query(&sql, template->table);
    struct error *err = table_inspector_query(inspector, template, buf_get_string(&sql), &names);
    if (err)
        log_warn("cannot look up the primary key of %s: %s", template->table, err->message);
    for (struct unpack in = unpack_from_span(buf_get_span(&names));
         !err && in.remaining && template->key.count < KEY_PARTS_MAX;) {
        struct span name = unpack_span(&in);
        template->key.items[template->key.count++] = pool_copy(pool, name.data, name.len);
    }
    error_free(err);
    buf_free(&sql);
    buf_free(&names);
}

static const char *find_cursor_column(const struct row_reader *reader)
{
    static const char *const words[] = {"updat", "modif", "chang", "edited"};
    for (size_t i = 0; i < COUNT(words); i++) {
        for (size_t j = 0; j < reader->schema.count; j++) {
            const struct column *column = &reader->schema.columns[j];
            const char *suffix = strrchr(column->name, '_');
            bool is_time = column->type == TYPE_INSTANT || column->type == TYPE_TIMESTAMP ||
                           column->type == TYPE_DATE ||
                           (suffix && strcasecmp(suffix, "_at") == 0 && row_reader_is_cursor_type(reader, column));
            if (is_time && strcasestr(column->name, words[i]))
                return column->name;
        }
    }
    return NULL;
}

static struct error *open_table(struct table_inspector *inspector, const struct model_template *template)
{
    struct error *err = read_provisional_model(&inspector->model, template);
    return err ? err : row_reader_open(&inspector->reader, &inspector->model);
}

/* The table's name is tried quoted, and then unquoted, so that the database folds its letter case. */
struct error *table_inspector_describe(struct table_inspector *inspector, struct model_template *template)
{
    const struct sql_dialect *dialect = template->table ? template->source->dialect : NULL;
    template->from = dialect ? quote_table_name(&inspector->model.pool, dialect, template->table) : NULL;
    struct error *err = open_table(inspector, template);
    if (err && err->code == ERROR_SOURCE && err->retry == RETRY_NEVER && dialect &&
        !template->table[strspn(template->table, UNQUOTED_NAME_CHARACTERS)]) {
        row_reader_close(&inspector->reader);
        inspector->reader = (struct row_reader){0};
        template->from = template->table;
        struct error *second = open_table(inspector, template);
        error_free(second ? second : err);
        err = second ? err : NULL;
    }
    if (err)
        return adapt_password_hint(&inspector->model.pool, template, err);
    row_reader_disconnect(&inspector->reader);
    template->schema = &inspector->reader.schema;
    template->cursor = find_cursor_column(&inspector->reader);
    find_key(inspector, template);
    return NULL;
}

void table_inspector_close(struct table_inspector *inspector)
{
    row_reader_close(&inspector->reader);
    model_free(&inspector->model);
}
