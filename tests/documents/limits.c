/* Documents near limits.row, and values that a database's JSON column would refuse. */
#include "base/json.h"
#include "base/json_check.h"
#include "tests/documents/document_fixture.h"

#define PROJECT "project: {from: doc, columns: [{name: a, type: int}]}"
#define CHART_MEMORY_LIMIT_KIB (128 << 10)

/* `document_sql` is the document of row 1. Returns its record. */
static const char *project_large_document(const char *type, const char *document_sql)
{
    struct receiver *api = create_document_table(type, ARGS("{}"), PROJECT);
    db_exec(db_sqlite("t.db"), "UPDATE t SET doc = (%s)", document_sql);
    struct process *run = assert_ok(spillway(RUN), "added=1 malformed=1");
    check(spillway_is_sanitized() || run->peak_kib < CHART_MEMORY_LIMIT_KIB * 3 / 4, "peak memory is %lld KiB",
          (long long)run->peak_kib);
    return receiver_get(api, "1");
}

Test(limits, a_million_unexpected_fields_are_counted)
{
    const char *record = project_large_document(
        "TEXT", "WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 1200000) "
                "SELECT '{' || group_concat('\"' || i || '\":0') || ',\"a\":7}' FROM n");
    assert_contains(record, "{\"id\":1,\"a\":7,\"malformed_data\":{\"1\":{\"unexpected\":true,\"value\":0},");
    assert_contains(record, "\"$omitted\":1190000}}");
}

Test(limits, a_value_too_large_to_report_is_marked_truncated)
{
    assert_text(
        project_large_document("TEXT", "'{\"a\":7,\"b\":[' || replace(hex(zeroblob(7000000)), '00', '0,') || '0]}'"),
        format_json("{'id':1,'a':7,'malformed_data':{'b':{'unexpected':true,'truncated':true}}}"));
}

Test(limits, unparsable_text_that_escaping_would_enlarge_is_marked_truncated)
{
    assert_text(project_large_document("TEXT", "replace(hex(zeroblob(5000000)), '00', char(1))"),
                format_json("{'id':1,'a':null,'malformed_data':{'doc':{'unparsable':true,'truncated':true}}}"));
}

Test(limits, a_value_that_a_json_column_would_refuse_is_reported_as_text)
{
    struct receiver *api = create_document_table(
        "TEXT", ARGS("{'b':'\\u0000'}", "{'b':['\\u0000']}", "{'b':1e999999}", "{'b':['\\\\u0000']}"), PROJECT);
    assert_ok(spillway(RUN), "added=4");
    assert_record(api, 1, "'a':null,'malformed_data':{'b':{'unexpected':true,'value':'AA=='}}");
    assert_record(api, 2, "'a':null,'malformed_data':{'b':{'unexpected':true,'value':'[\\'\\\\u0000\\']'}}");
    assert_record(api, 3, "'a':null,'malformed_data':{'b':{'unexpected':true,'value':'1e999999'}}");
    assert_record(api, 4, "'a':null,'malformed_data':{'b':{'unexpected':true,'value':['\\\\u0000']}}");
}

/* Trailing spaces push a text over the size from which it is checked token by token. */
Test(limits, a_large_text_is_valid_exactly_when_the_parser_accepts_it)
{
    static const char *const texts[] = {
        "{}",
        "[]",
        "[[],{}]",
        "{'a':{'b':[1,-2.5e3,true,null,'\\''],'c':''},'d':[]}",
        " [ 1 , { 'a' : 2 } ]",
        "7",
        "'a'",
        "",
        "[",
        "]",
        "[1,]",
        "[,1]",
        "[1 2]",
        "{'a'}",
        "{'a':}",
        "{'a':1,}",
        "{1:2}",
        "{'a':1]",
        "[1}",
        "[]]",
        "[],",
        "[]{}",
        "[01]",
        "[tru]",
        "['\\x']",
        "['a]",
        "[1'a']",
        "['a':1]",
        "[[]1]",
        "{'a':1 'b':2}",
        "[\f1]",
        "[NaN]",
    };
    struct buf padded = {0};
    struct buf scratch = {0};
    for (size_t i = 0; i < COUNT(texts); i++) {
        const char *text = format_json("%s", texts[i]);
        yyjson_doc *parsed = json_parse(span_from_string(text));
        padded.len = 0;
        buf_printf(&padded, "%s%*s", text, (1 << 20) + 1, "");
        check(json_check(buf_get_span(&padded), 0, &scratch) == (parsed != NULL), "the checks disagree on %s", text);
        yyjson_doc_free(parsed);
    }
    buf_free(&padded);
    buf_free(&scratch);
}
