#include "tests/documents/document_fixture.h"

#define PROFILE \
    "{'a': {'n': 12345678901234567.8910, 'e': {}, 'z': null}, 'list': [{'x': 1}], 's\\u00e9': 'q\\'\\u0000'}"

Test(nested, flatten_joins_paths_and_leaves_the_rest)
{
    struct receiver *api = create_document_table(
        "JSON", ARGS(PROFILE, "[1, {'a': 2}]", "{}", "null", "{'b': true}", "'text'"), "nestedObjects: flatten");
    assert_ok(spillway(RUN), "added=6");
    assert_record(api, 1,
                  "'doc_a_n':12345678901234567.8910,'doc_a_e':{},'doc_a_z':null,'doc_list':[{'x':1}],"
                  "'doc_sé':'q\\'\\u0000'");
    assert_record(api, 2, "'doc':[1,{'a':2}]");
    assert_record(api, 3, "'doc':{}");
    assert_record(api, 4, "'doc':null");
    assert_record(api, 5, "'doc_b':true");
    assert_record(api, 6, "'doc':'text'");
}

Test(nested, stringify_quotes_only_objects_and_arrays)
{
    struct receiver *api =
        create_document_table("JSON", ARGS("{'n': 1.10}", "[ ]", "true", "'text'"), "nestedObjects: stringify");
    assert_ok(spillway(RUN), "added=4");
    assert_record(api, 1, "'doc':'{\\'n\\':1.10}'");
    assert_record(api, 2, "'doc':'[]'");
    assert_record(api, 3, "'doc':true");
    assert_record(api, 4, "'doc':'text'");
}

Test(nested, text_that_looks_like_json_stays_text)
{
    struct receiver *api = create_document_table("TEXT", ARGS("{'a':1}"), "nestedObjects: flatten");
    assert_ok(spillway(RUN), "added=1");
    assert_record(api, 1, "'doc':'{\\'a\\':1}'");
}

Test(nested, switching_sends_what_differs_and_a_preview_agrees)
{
    struct receiver *api = create_document_table("JSON", ARGS(PROFILE, "null"), "nestedObjects: leaveAsIs");
    assert_ok(spillway(RUN), "added=2");
    for (const char *const *mode = ARGS("flatten", "stringify", "leaveAsIs"); *mode; mode++) {
        write_document_model(api, format_text("nestedObjects: %s", *mode));
        assert_ok(spillway(RUN), "changed=1 unchanged=1");
        assert_text(summary_get_text(spillway("preview", "model.yaml", "--json"), "rows.0"), receiver_get(api, "1"));
    }
}

Test(nested, a_name_collision_rejects_its_row)
{
    struct receiver *api =
        create_document_table("JSON", ARGS("{'a': {'b': 1}}", "{'a': {'b': 1}, 'a_b': 2}"), "nestedObjects: flatten");
    assert_summary(assert_exit(spillway(RUN), 3), "added=1 rejected=1");
    assert_contains(spillway("rejects", "model.yaml")->out, "doc_a_b");
    assert_text(receiver_take_changes(api), "+1");
}

static const char *format_nested_json(int count)
{
    return count ? format_text("{'a':%s}", format_nested_json(count - 1)) : "1";
}

Test(nested, flattens_100_levels_and_no_more)
{
    create_document_table("JSON", ARGS(format_nested_json(100)), "nestedObjects: flatten");
    assert_ok(spillway(RUN), "added=1");
    db_exec(db_sqlite("t.db"), "UPDATE t SET doc = '%s'", format_json("%s", format_nested_json(101)));
    assert_summary(assert_exit(spillway(RUN), 3), "requests=0 rejected=1");
    assert_contains(spillway("rejects", "model.yaml")->out, "100 levels");
}
