#include <iconv.h>

#include "base/text.h"
#include "tests/support/support.h"

#define MODEL                                                                                       \
    "name: a\nsource: {url: 'postgres://db/shop', password: '${secret:absent}'}\nquery: SELECT 1\n" \
    "destination: {url: 'https://example.com'}\n"

Test(validate, lists_every_problem_of_every_file_in_order)
{
    write_test_file("good.yaml", MODEL "state: {tenant: other}");
    write_test_file("bad.yaml", MODEL "timeouts: {run: 5}\nmdoe: full\n");
    write_test_file("broken.yaml", "name: [a\n");
    const char *out = assert_exit(spillway("validate", "bad.yaml", "broken.yaml", "absent.yaml", "good.yaml"), 2)->out;
    assert_contains(out, "bad.yaml:5:17: timeouts.run cannot be \"5\"\n  hint: it must be a duration");
    assert_contains(out, "\nbad.yaml:6:1: unknown key \"mdoe\"\n  hint: did you mean \"mode\"?\nbroken.yaml:2:1: ");
    assert_contains(out, "\nabsent.yaml: ");
    assert_contains(out, "\ngood.yaml: a is valid\n");
    assert_summary(spillway("validate", "bad.yaml", "--json"), "status=failed problems.1.line=6 models.0.valid=false");
    assert_ok(spillway("validate", "good.yaml", "--json"), "status=ok problems=[]");
}

static const char *indent_text(const char *text, int spaces)
{
    struct buf out = {0};
    text_replace(&out, span_from_string(format_text("\n%s", text)), "\n", format_text("\n%*s", spaces, ""));
    return move_to_test_pool(&out);
}

Test(validate, locates_a_problem_inside_a_config_map)
{
    const char *head = "apiVersion: v1\nkind: Secret\n---\napiVersion: v1\nkind: ConfigMap\ndata:\n  model.yaml: |";
    write_test_file("map.yaml", "%s%s", head, indent_text(MODEL, 4));
    assert_ok(spillway("validate", "map.yaml", "--json"), "models.0.name=a");
    write_test_file("map.yaml", "%s%s", head, indent_text(MODEL "mode: mirorr", 4));
    assert_contains(assert_exit(spillway("validate", "map.yaml"), 2)->out, "map.yaml:12:11: mode cannot be \"mirorr\"");
    write_test_file("map.yaml", "apiVersion: v1\nkind: Secret\n");
    assert_error(spillway("validate", "map.yaml", "--json"), 2, "no model");
}

Test(validate, merges_chart_models_with_their_defaults)
{
    const char *values = "defaults:\n  model:\n    source: {url: 'postgres://db/shop'}\n    destination: {url: '-'}\n"
                         "models:\n  one:\n    model: {query: SELECT 1}\n  kept: {existingConfigMap: kept}\n"
                         "  two:\n    model: |\n      query: DELETE FROM t\n";
    write_test_file("values.yaml", "%s", values);
    const char *out = assert_exit(spillway("validate", "values.yaml"), 2)->out;
    assert_contains(out, "values.yaml: one is valid\nvalues.yaml:11:7: line 1 of the query");
    write_test_file("flux.yaml", "apiVersion: v2\nkind: HelmRelease\nspec:\n  values:%s", indent_text(values, 4));
    assert_summary(spillway("validate", "flux.yaml", "--json"), "models.0.name=one problems.0.line=15");
}

Test(validate, refuses_two_models_with_one_name_and_tenant)
{
    write_test_file("one.yaml", MODEL);
    write_test_file("two.yaml", MODEL);
    assert_error(spillway("validate", "one.yaml", "two.yaml", "--json"), 2, "is repeated");
    assert_exit(spillway("validate", "one.yaml", "./one.yaml"), 0);
    write_test_file("two.yaml", MODEL "state: {tenant: other}");
    assert_exit(spillway("validate", "one.yaml", "two.yaml"), 0);
    write_test_file("one.yaml", MODEL "state: {url: 'postgres://staging/state'}");
    write_test_file("two.yaml", MODEL "state: {url: 'postgres://production/state'}");
    assert_exit(spillway("validate", "one.yaml", "two.yaml"), 0);
}

Test(validate, accepts_a_query_from_the_environment_and_refuses_a_placeholder)
{
    const char *start = "name: a\nsource: {url: 'sqlite:shop.db'}\n";
    db_sqlite("shop.db");
    write_model("%squery: ${env:QUERY}\ndestination: {url: '-'}", start);
    assert_exit(spillway("validate", "model.yaml"), 0);
    setenv("QUERY", "DELETE FROM t", 1);
    assert_error(spillway("plan", "model.yaml", "--json"), 2, "line 1 of the query");
    write_model("%squery: DELETE FROM ${env:TABLE}\ndestination: {url: '-'}", start);
    assert_exit(spillway("validate", "model.yaml"), 2);
    write_model("%squery: SELECT 1\ndestination: {url: 'http://127.0.0.1:1', headers: {X-Id: change-me}}", start);
    assert_error(spillway("validate", "model.yaml", "--json"), 2, "placeholder");
    assert_error(spillway(RUN), 2, "placeholder");
}

Test(validate, suggests_a_key_only_for_a_near_miss)
{
    write_model(MODEL "primary_key: id\nfilter: a\nto: b\n");
    assert_int(count_substring(assert_exit(spillway("validate", "model.yaml"), 2)->out, "did you mean"), 1);
    assert_int(count_substring(run_command("sh", "-c", "$SPILLWAY validate model.yaml 2>&1")->out, "filter"), 1);
}

static struct process *validate_map_model(const char *destination_keys)
{
    write_test_file("values.yaml",
                    "models: {a: {model: {source: {url: 'sqlite:a.db'}, query: SELECT 1,\n"
                    "  destination: {url: 'https://example.com', %s}}}}",
                    destination_keys);
    return spillway("validate", "values.yaml", "--json");
}

Test(validate, refuses_scalars_that_helm_would_change)
{
    static const char *const refused[] = {"headers: {X-Zip: 01234}", "headers: {X-Version: 1.10}",
                                          "headers: {X-On: no}",     "headers: {X-Count: 5}",
                                          "headers: {on: a}",        "batch: {rows: 010}"};
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_error(validate_map_model(refused[i]), 2, "Helm reads");
    assert_exit(validate_map_model("headers: {X-Zip: '01234', X-Version: 1.2.3, 'on': a}, batch: {rows: 10}"), 0);
}

Test(validate, passes_the_manifests)
{
    assert_exit(run_command("sh", "-c",
                            "$SPILLWAY validate " SOURCE_DIR "/manifests/values.yaml " SOURCE_DIR
                            "/manifests/flux/*.yaml"),
                0);
}

static struct span encode_text(const char *text, const char *encoding)
{
    char bytes[4096];
    char *in = mem_copy_string(text), *out = bytes;
    size_t in_left = strlen(text), out_left = sizeof(bytes);
    assert_int(iconv(iconv_open(encoding, "UTF-8"), &in, &in_left, &out, &out_left), 0);
    struct span result = {bytes, sizeof(bytes) - out_left};
    return (struct span){copy_to_test_pool(result), result.len};
}

Test(encodings, every_form_of_a_model_is_the_same_model)
{
    struct receiver *api = receiver_start((struct receiver_options){0});
    db_sqlite("shop.db");
    const char *start = "name: a\nsource:\n  url: sqlite:shop.db\nquery: |\n  SELECT 1 AS id, 'é\n  ' AS name\n";
    const char *clean =
        format_text("%sprimaryKey: id\nmode: upsert\ndestination: {url: '%s', batch: {rows: 5}}\n", start, api->url);
    write_model("%s", clean);
    assert_ok(spillway(RUN), "added=1");

    struct buf crlf = {0};
    text_replace(&crlf, span_from_string(clean), "\n", "\r\n");
    const char *marked = format_text("\xef\xbb\xbf%s", buf_get_string(&crlf));
    const struct span forms[] = {
        buf_get_span(&crlf),
        span_from_string(marked),
        encode_text(marked, "UTF-16LE"),
        encode_text(marked, "UTF-16BE"),
        span_from_string(format_text("---\n%s...\n", clean)),
        span_from_string(format_text("%s---\n", clean)),
        span_from_string(
            format_text("%sprimaryKey: [ID]\nmode: Upsert\ndestination: {<<: &d {url: '%s'}, batch: {rows: \"5\"}}",
                        start, api->url)),
    };
    for (size_t i = 0; i < COUNT(forms); i++) {
        write_test_file_bytes("model.yaml", forms[i]);
        assert_ok(spillway(RUN), "unchanged=1");
    }
    write_test_file_bytes("model.yaml", encode_text(clean, "ISO-8859-1"));
    assert_error(spillway(RUN), 2, "UTF-8");
    write_model("name: a\nsource:\n\turl: sqlite:shop.db\n");
    assert_error(spillway(RUN), 2, "tab");
    write_model("```yaml\n%s```\n", clean);
    assert_error(spillway(RUN), 2, "Markdown");
    write_model("name:\xc2\xa0one\nmode: full\n");
    assert_error(spillway(RUN), 2, "no-break space");
    write_model("%scursor:\n\xc2\xa0\xc2\xa0lookback: 1m\n", clean);
    assert_error(spillway(RUN), 2, "no-break space");
}
