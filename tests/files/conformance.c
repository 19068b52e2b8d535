/* A table is a CSV or an NDJSON file, typed by `project`. A statement is a line of the file for the table `kinds`. */
#include "tests/support/conformance.h"

#include <unistd.h>

static void append_kinds_line(struct test_db *db, const char *line, struct buf *rows)
{
    (void)rows;
    const char *name = format_text("kinds.%s", db->name);
    write_test_file(name, "%s%s\n", test_file_exists(name) ? read_test_file(name) : "", line);
}

static struct test_db *open_directory(const char *extension)
{
    static const struct db_engine engine = {.query = append_kinds_line};
    static struct test_db db = {.engine = &engine};
    db.name = extension;
    return &db;
}

static struct test_db *open_csv(void)
{
    return open_directory("csv");
}

static struct test_db *open_ndjson(void)
{
    return open_directory("ndjson");
}

static void fill_items(struct test_db *db, const struct item *items, size_t count)
{
    const bool is_csv = strcmp(db->name, "csv") == 0;
    struct buf text = {0};
    buf_append_text(&text, is_csv ? "id,region,plan,seen\n" : "");
    for (const struct item *item = items; item < items + count; item++) {
        if (is_csv) {
            buf_printf(&text, "%lld,%s,%s,%s\n", (long long)item->id, item->region, item->plan,
                       item->seen ? item->seen : "");
            continue;
        }
        buf_append_char(&text, '{');
        json_put_int(&text, "id", item->id);
        json_put_text(&text, "region", item->region);
        json_put_text(&text, "plan", item->plan);
        json_put_text(&text, "seen", item->seen);
        buf_append_text(&text, "}\n");
    }
    /* A repeating run may be reading the previous file, so only a symbolic link is replaced. */
    static int version;
    const char *path = write_test_file(format_text("items-%d", ++version), "%s", move_to_test_pool(&text));
    assert_int(symlink(path, get_test_path("link")), 0);
    assert_int(rename(get_test_path("link"), get_test_path(format_text("items.%s", db->name))), 0);
}

static const char *read_table(struct test_db *db, const char *table)
{
    const char *const *column =
        strcmp(table, "items") == 0
            ? ARGS("id", "bigint", "region", "string", "plan", "string", "seen", "timestamp")
            : ARGS("id", "int", "small", "int", "big", "bigint", "price", "decimal", "exact", "decimal", "ratio",
                   "float", "flag", "bool", "words", "string", "blank", "string", "lookalike", "string", "born", "date",
                   "instant", "timestamp", "doc", "json", "list", "bigint[]");
    const char *columns = "";
    for (; *column; column += 2)
        columns = format_text("%s{name: %s, type: '%s'}, ", columns, column[0], column[1]);
    /* An upsert would skip the unchanged file, where the test of values expects unchanged rows. */
    return format_text("source: {url: 'file:%s.%s'}, project: {columns: [%s]}%s", table, db->name, columns,
                       strcmp(table, "kinds") == 0 ? ", mode: mirror" : "");
}

static const struct conformance csv = {
    .open = open_csv,
    .is_projected = true,
    .ignores_cursor = true,
    .fill_items = fill_items,
    .read_table = read_table,
    .lacks = "single bytes clock wall",
    .create_kinds = ARGS("id,small,big,price,exact,ratio,flag,words,blank,lookalike,born,instant,doc,list",
                         "1,-2147483648,9007199254740993,12.50,-12345678901234567.891,0.30000000000000004,true,"
                         "\"Zoë \"\"李\"\" O'Neil\n\\ 🙂\",\"\",\"{\"\"a\"\": null}\",1969-12-31,"
                         "2025-01-01T05:30:01.000003+05:30,"
                         "\"{\"\"a\"\": [1, null, \"\"x y\"\"], \"\"b\"\": {\"\"c\"\": true}}\",\"[1, null, 3]\"",
                         "2,,,,,,,,,,,,,"),
};

static const struct conformance ndjson = {
    .open = open_ndjson,
    .is_projected = true,
    .ignores_cursor = true,
    .fill_items = fill_items,
    .read_table = read_table,
    .lacks = "single bytes clock wall",
    .create_kinds = ARGS(
        "{\"id\": 1, \"small\": -2147483648, \"big\": 9007199254740993, \"price\": 12.50, "
        "\"exact\": -12345678901234567.891, \"ratio\": 0.30000000000000004, \"flag\": true, "
        "\"words\": \"Zoë \\\"李\\\" O'Neil\\n\\\\ 🙂\", \"blank\": \"\", \"lookalike\": \"{\\\"a\\\": null}\", "
        "\"born\": \"1969-12-31\", \"instant\": \"2025-01-01T05:30:01.000003+05:30\", "
        "\"doc\": {\"a\": [1, null, \"x y\"], \"b\": {\"c\": true}}, \"list\": [1, null, 3]}",
        "{\"id\": 2}"),
};

CONFORMANCE(csv_conformance, csv)
CONFORMANCE(ndjson_conformance, ndjson)
