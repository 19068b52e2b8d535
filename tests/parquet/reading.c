/* Spillway reads what pyarrow, DuckDB and ClickHouse write. */
#include "tests/parquet/fixture.h"

Test(reading, every_encoding_codec_and_page_version_of_pyarrow)
{
    static const char *const variants[] = {"dictionary", "dictionary-overflow", "plain", "delta", "split", "int96",
                                           "empty"};
    const char *arguments[2 * COUNT(variants) + 4] = {"compare", "copy.parquet", "plain.parquet.ndjson"};
    run_pyarrow_tool(ARGS("generate", "."));
    for (size_t i = 0; i < COUNT(variants); i++) {
        const char *name = arguments[2 * i + 3] = format_text("%s.parquet", variants[i]);
        arguments[2 * i + 4] = write_test_file(format_text("%s.ndjson", name), "%s", read_as_ndjson(name));
    }
    assert_ok(copy_file("delta.parquet", "", "copy.parquet"), "read=700");
    run_pyarrow_tool(arguments);
}

Test(reading, duckdb_types_in_both_format_versions)
{
    static const char *const options[] = {"PARQUET_VERSION v1", "PARQUET_VERSION v2, COMPRESSION lz4_raw"};
    for (size_t i = 0; i < COUNT(options); i++) {
        run_duckdb(format_text(
            "COPY (SELECT -5::TINYINT AS tiny, 18446744073709551615::UBIGINT AS huge, -0.05::DECIMAL(30, 2) AS amount, "
            "0.1::FLOAT AS ratio, 'a\"b' AS text, '\\xFF'::BLOB AS bytes, DATE '1969-12-31' AS date, "
            "TIME '12:30:00.5' AS time, TIMESTAMP_NS '1969-12-31 23:59:59.999999999' AS nanos, "
            "'infinity'::TIMESTAMP AS never, '00112233-4455-6677-8899-aabbccddeeff'::UUID AS id, "
            "INTERVAL '14 months 2 days 3.5 seconds' AS period, 'b'::ENUM('a', 'b') AS choice, "
            "[{'k': MAP {1: [NULL, 2]}}, NULL] AS nested) TO 'types.parquet' (%s)",
            options[i]));
        assert_text(read_as_ndjson("types.parquet"),
                    format_json("{'tiny':-5,'huge':'18446744073709551615','amount':'-0.05','ratio':0.1,'text':'a\\'b',"
                                "'bytes':'/w==','date':'1969-12-31','time':'12:30:00.5',"
                                "'nanos':'1969-12-31T23:59:59.999999999','never':'infinity',"
                                "'id':'00112233-4455-6677-8899-aabbccddeeff','period':'P14M2DT3.500S','choice':'b',"
                                "'nested':[{'k':{'1':[null,2]}},null]}\n"));
    }
}

Test(reading, many_rows_from_duckdb_and_clickhouse)
{
    run_duckdb("COPY (SELECT i * i - 1000 AS number, 'text ' || i AS text, i / 7 AS ratio, nullif(i % 5, 0) AS small, "
               "range(i % 3) AS list FROM range(5000) AS t(i)) TO 'duckdb.parquet' "
               "(PARQUET_VERSION v2, COMPRESSION zstd, ROW_GROUP_SIZE 2048)");
    write_test_file_bytes(
        "clickhouse.parquet",
        run_clickhouse("SELECT number, toString(number % 9) AS text, toDecimal128(number, 3) / 8 AS amount, "
                       "toDateTime64(number, 3, 'UTC') AS at, range(number % 3) AS list, map('k', number % 2 = 0) AS "
                       "flags, CAST((1, NULL), 'Tuple(a Int8, b Nullable(String))') AS pair FROM numbers(3000) "
                       "FORMAT Parquet",
                       span_from_string("")));
    assert_int(count_substring(read_as_ndjson("duckdb.parquet"), "\n"), 5000);
    assert_int(count_substring(read_as_ndjson("clickhouse.parquet"), "\n"), 3000);
    run_pyarrow_tool(
        ARGS("compare", "duckdb.parquet", "duckdb.parquet.ndjson", "clickhouse.parquet", "clickhouse.parquet.ndjson"));
}

Test(reading, unsupported_files_are_refused_by_name)
{
    run_pyarrow("table = pa.table({'id': [1], 'note': ['a']})\n"
                "pq.write_table(table, 'brotli.parquet', compression={'id': 'snappy', 'note': 'brotli'})\n"
                "content = open('brotli.parquet', 'rb').read()\n"
                "open('encrypted.parquet', 'wb').write(b'PARE' + content[4:-4] + b'PARE')\n"
                "pq.write_table(pa.table({'note': pa.array(['{'], pa.json_())}), 'json.parquet')\n"
                "pq.write_table(pa.table({'note': ['a' * (160 << 20)]}), 'bomb.parquet', compression='zstd',"
                " use_dictionary=False, write_statistics=False)\n"
                "pq.write_table(pa.table({'note': [['a' * 1000] * 20000]}), 'long.parquet')");
    assert_error(copy_file("brotli.parquet", "", "rows.ndjson"), 2, "column \"note\" uses Brotli compression");
    assert_error(copy_file("encrypted.parquet", "", "rows.ndjson"), 2, "it is encrypted");
    assert_error(copy_file("json.parquet", "", "rows.ndjson"), 2, "not valid for its logical type");
    assert_within_memory_limit(assert_error(copy_file("bomb.parquet", "", "rows.ndjson"), 2, "a page of column"));
    assert_within_memory_limit(assert_error(copy_file("long.parquet", "", "rows.ndjson"), 2, "limits.row"));
    assert_that(!test_file_exists("rows.ndjson"));

    assert_ok(copy_file("brotli.parquet", ", columns: [id]", "rows.ndjson"), "read=1");
    assert_text(read_test_file("rows.ndjson"), "{\"id\":\"1\"}\n");
}

static void assert_refused(struct span content, const char *part)
{
    write_test_file_bytes("damaged.parquet", content);
    assert_contains(assert_error(copy_file("damaged.parquet", "", "rows.ndjson"), 2, part)->out, "damaged.parquet");
    assert_text(read_test_file("rows.ndjson"), "old\n");
}

Test(reading, a_damaged_file_leaves_the_destination_unchanged)
{
    write_test_file("rows.csv", "note\nthe first value\nthe second value\n");
    assert_exit(copy_file("rows.csv", "", "rows.parquet"), 0);
    write_test_file("rows.ndjson", "old\n");
    struct buf content = {0};
    buf_set(&content, read_test_file_bytes("rows.parquet"));
    assert_refused((struct span){content.data, content.len - 1}, "truncated");
    assert_refused((struct span){content.data, 3}, "truncated");
    *(char *)memmem(content.data, content.len, "first", strlen("first")) = 'F';
    assert_refused(buf_get_span(&content), "has checksum");
    content.data[content.len - 5] = 0x7f;
    assert_refused(buf_get_span(&content), "its footer declares");

    size_t footer_size = 33 << 20;
    content.len = 0;
    memset(buf_reserve(&content, footer_size + 4), 0, footer_size + 4);
    content.len = footer_size + 4;
    buf_append(&content, &(uint32_t){(uint32_t)footer_size}, sizeof(uint32_t));
    buf_append_text(&content, "PAR1");
    assert_refused(buf_get_span(&content), "its footer has 34603008 bytes");
    buf_free(&content);
}

Test(reading, memory_is_bounded_for_many_columns_with_large_pages)
{
    run_pyarrow(
        "column = pa.array([f'{i:08}' * 125 for i in range(500)])\n"
        "pq.write_table(pa.table({f'c{i}': column for i in range(200)}), 'wide.parquet', use_dictionary=False)");
    assert_within_memory_limit(assert_ok(copy_file("wide.parquet", "", "copy.parquet"), "read=500"));
    assert_text(run_pyarrow("print(pq.read_table('wide.parquet').equals(pq.read_table('copy.parquet')))"), "True\n");
}
