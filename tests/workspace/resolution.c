/* Connections, defaults, SQL files and dbt references. */
#include "tests/workspace/workspace_fixture.h"

static void write_manifest(void)
{
    write_test_file(
        "ws/target/manifest.json", "%s",
        format_json(
            "{'metadata':{'project_name':'shop'},'nodes':{"
            "'1':{'resource_type':'model','package_name':'lib','name':'customers','relation_name':'lib_t'},"
            "'2':{'resource_type':'model','package_name':'shop','name':'customers','relation_name':'main.t'},"
            "'3':{'resource_type':'model','name':'plans','version':1,'latest_version':2,'relation_name':'p1'},"
            "'4':{'resource_type':'model','name':'plans','version':2,'latest_version':2,'relation_name':'p2'},"
            "'5':{'resource_type':'model','name':'staging','relation_name':null},"
            "'6':{'resource_type':'test','name':'unique_id','relation_name':'x'}},"
            "'sources':{'7':{'resource_type':'source','source_name':'app','name':'users','relation_name':'u'}}}"));
}

Test(resolution, a_model_file_uses_the_nearest_workspace_and_its_file_name)
{
    struct workspace_fixture fixture = open_workspace(2, "");
    write_workspace_model("contacts", "description: People\ntags: [crm]\nschedule: '@hourly'\ndependsOn: elsewhere");
    assert_ok(spillway("run", "ws/models/contacts.yaml", "--json"), "model=contacts added=2");
    assert_that(test_file_exists("ws/state.db"));
    assert_ok(spillway("status", "ws/models/contacts.yaml", "--json"), "tenant=default rows=2");
    assert_ok(spillway("status", "ws/models/contacts.yaml", "--tenant", "other", "--json"), "tenant=other rows=0");
    assert_int(receiver_get_size(fixture.api), 2);
}

Test(resolution, a_model_overrides_and_unsets_keys_of_its_connection)
{
    struct workspace_fixture fixture = open_workspace(2, "headers: {X-A: a, X-B: b}, auth: {bearer: tok-123456}");
    write_workspace_model("a", "destination: {connection: api, headers: {X-A: null, X-C: c}, batch: {rows: 1}}");
    assert_ok(spillway(RUN_WORKSPACE), "models.0.requests=2");
    const struct request *request = receiver_get_request(fixture.api, 0);
    assert_not_contains(request->head, "X-A");
    assert_contains(request->head, "X-B: b\r\n");
    assert_contains(request->head, "X-C: c\r\n");
    assert_contains(request->head, "tok-123456");
}

Test(resolution, another_connection_inherits_nothing_from_the_default_connection)
{
    struct workspace_fixture fixture = open_workspace(1, "");
    write_test_file("ws/spillway.yaml",
                    "connections:\n  first: {url: '%s', auth: {bearer: tok-123456}}\n  second: {url: '%s'}\n"
                    "defaults: {source: {url: 'sqlite:../shop.db'}, destination: first}",
                    fixture.api->url, fixture.api->url);
    write_workspace_model("a", "destination: second");
    assert_ok(spillway(RUN_WORKSPACE), "models.0.added=1");
    assert_not_contains(receiver_get_request(fixture.api, 0)->head, "tok-123456");
}

Test(resolution, null_unsets_a_password_of_the_environment_defaults)
{
    open_workspace(1, "");
    write_workspace_model("a", "source: {password: null}");
    setenv("SPILLWAY_DEFAULTS", "source: {password: '${secret:absent}'}", 1);
    assert_ok(spillway(RUN_WORKSPACE), "models.0.added=1");
}

Test(resolution, moving_a_lone_model_into_a_workspace_resends_nothing)
{
    struct workspace_fixture fixture = open_workspace(2, "");
    write_model("{name: a, source: {url: 'sqlite:shop.db'}, query: SELECT * FROM t, primaryKey: id,"
                " state: {url: 'sqlite:ws/state.db'}, destination: {url: '%s', delete: {url: '%s'}}}",
                fixture.api->url, fixture.api->delete_url);
    assert_ok(spillway(RUN), "added=2");
    write_test_file("ws/a.yaml", "query: {file: a.sql}");
    write_test_file("ws/a.sql", "SELECT * FROM t;\n");
    assert_ok(spillway(RUN_WORKSPACE), "models.0.unchanged=2 models.0.requests=0");
}

Test(resolution, a_sql_file_may_have_a_bom_crlf_or_utf16)
{
    struct workspace_fixture fixture = open_workspace(1, "");
    static const char utf16[] = "\xff\xfeS\0E\0L\0E\0C\0T\0 \0001\0 \0i\0d\0,\0'\0\xe9\0\r\0\n\0\x3d\xd8\0\xde'\0v\0";
    write_test_file("ws/models/a.yaml", "query: {file: ../sql/a.sql}");
    write_test_file("ws/sql/a.sql", "\xef\xbb\xbfSELECT 1 id,\r\n'é\r\n😀' v");
    assert_ok(spillway(RUN_WORKSPACE), "models.0.added=1");
    assert_text(receiver_get(fixture.api, "1"), "{\"id\":1,\"v\":\"é\\n😀\"}");
    write_test_file_bytes("ws/sql/a.sql", (struct span){utf16, sizeof(utf16) - 1});
    assert_ok(spillway(RUN_WORKSPACE), "models.0.unchanged=1");
    write_test_file("ws/sql/a.sql", "SELECT 1 id, '\xe9' v");
    assert_error(spillway("validate", "ws", "--json"), 2, "UTF-8");
}

Test(resolution, dbt_references_become_relation_names)
{
    open_workspace(3, "");
    write_manifest();
    static const char *const cases[][2] = {
        {"{{ ref('customers') }}", "main.t"},
        {"{{ref(\"lib\", \"customers\")}}", "lib_t"},
        {"{{- ref('plans') -}}", "p2"},
        {"{{ ref('plans', v=1) }}", "p1"},
        {"{{\nsource('app', 'users') }} WHERE a = '{{1,2},{3,4}}' -- {{ no }}",
         "u WHERE a = '{{1,2},{3,4}}' -- {{ no }}"},
    };
    write_test_file("ws/a.yaml", "query: {file: a.sql}");
    for (size_t i = 0; i < COUNT(cases); i++) {
        write_test_file("ws/a.sql", "SELECT *\nFROM %s\n", cases[i][0]);
        assert_contains(assert_exit(spillway("render", "ws"), 0)->out, format_text("FROM %s\n", cases[i][1]));
    }
    write_test_file("ws/a.yaml", "query: {dbt: customers}");
    assert_ok(spillway(RUN_WORKSPACE), "models.0.added=3");
    write_test_file("ws/target/manifest.json", "{\"nodes\":");
    assert_error(spillway("validate", "ws", "--json"), 2, "not valid JSON");
    assert_ok(spillway("status", "ws", "--json"), "models.0.rows=3");
}

Test(resolution, validate_reports_every_problem_once_at_its_location)
{
    open_workspace(1, "batch: {rows: many}");
    write_manifest();
    write_test_file("ws/a.yaml", "source: shpo\nquery: SELECT 1\ndependsOn: [b, absent]");
    write_test_file("ws/b.yaml", "query: {file: absent.sql}\ndependsOn: a");
    write_test_file("ws/c.yaml", "query: {file: c.sql}");
    write_test_file("ws/c.sql", "SELECT 1\nFROM {{ ref('customer') }}, {{ ref('staging') }}\n"
                                "{%% if x %%} WHERE a = '{{ var(\"a\") }}'");
    write_test_file("ws/d.yaml", "name: c\nquery: |\n  SELECT 1\n  FROM {{ this }}\n");
    write_test_file("ws/e.yaml", "query: {file: e.sql}");
    write_test_file("ws/e.sql", "-- a comment\nDELETE FROM t");
    const char *out = assert_exit(spillway("validate", "ws"), 2)->out;
    static const char *const expected[] = {
        "ws/a.yaml:1:9: unknown connection \"shpo\"\n  hint: did you mean \"shop\"?",
        "ws/a.yaml:3:16: dependsOn names the unknown model \"absent\"",
        "ws/b.yaml:2:12: dependsOn has a cycle: a -> b -> a",
        "ws/b.yaml:1:15: cannot read query.file ws/absent.sql",
        "ws/c.sql:2:6: the dbt manifest has no model \"customer\"\n  hint: did you mean \"customers\"?",
        "ws/c.sql:2:29: the dbt model \"staging\" has no relation_name",
        "ws/c.sql:3:1: the query has unsupported Jinja: {% if x %}",
        "ws/c.sql:3:23: the query has unsupported Jinja: {{ var(\"a\") }}",
        "ws/d.yaml:1:7: the name \"c\" is repeated",
        "ws/d.yaml:4:8: the query has unsupported Jinja: {{ this }}",
        "ws/e.sql:2:1: the query is invalid",
        "destination.batch.rows cannot be \"many\"",
    };
    for (size_t i = 0; i < COUNT(expected); i++)
        check(count_substring(out, expected[i]) == 1, "expected %s once in:\n%s", expected[i], out);
    assert_int(count_substring(out, "\n  hint: "), COUNT(expected));
}

Test(resolution, a_directory_scan_skips_what_is_no_model)
{
    open_workspace(1, "");
    write_workspace_model("a", "");
    write_test_file("ws/deep/er/b.yml", "query: SELECT 1 AS id");
    write_test_file("ws/recipes/mine.yaml", "junk: 1");
    write_test_file("ws/.hidden/c.yaml", "junk: 1");
    write_test_file("ws/dbt_project.yml", "name: shop");
    write_test_file("ws/kustomization.yaml", "resources: []");
    write_test_file("ws/values.yaml", "%s", assert_exit(spillway("render", "ws"), 0)->out);
    assert_exit(run_command("ln", "-s", "..", "ws/deep/loop"), 0);
    assert_text(assert_exit(spillway("validate", "ws"), 0)->out,
                "ws/deep/er/b.yml: b is valid\nws/models/a.yaml: a is valid\n");
}

Test(resolution, a_subdirectory_may_depend_on_the_rest_of_its_workspace)
{
    open_workspace(1, "");
    write_workspace_model("a", "dependsOn: b");
    write_test_file("ws/other/b.yaml", "query: SELECT 1 AS id");
    assert_text(assert_exit(spillway("validate", "ws/models"), 0)->out, "ws/models/a.yaml: a is valid\n");
    assert_int(count_substring(assert_exit(spillway("validate", "ws/models", "ws/other", "ws"), 0)->out, "\n"), 2);
}

Test(resolution, the_example_workspace_is_valid_and_runs)
{
    assert_exit(run_command("cp", "-r", format_text("%s/examples/workspace", SOURCE_DIR), "ws"), 0);
    db_exec(db_sqlite("ws/shop.db"), "%s", read_test_file("ws/shop.sql"));
    assert_exit(spillway("validate", "ws"), 0);
    assert_ok(spillway(RUN_WORKSPACE), "models.0.model=accounts models.0.added=2 models.1.added=3");
    assert_ok(spillway("inspect", "ws/models/contacts.yaml", "--key", "42", "--json"),
              "outcome=acked record.email=li@acme.example deliveries.0.op=add");
}
