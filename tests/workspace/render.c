/* `render`, and chart values and manifests as arguments. */
#include "base/json.h"
#include "tests/workspace/workspace_fixture.h"

static void render_to(const char *path)
{
    write_test_file(path, "%s", assert_exit(spillway("render", "ws"), 0)->out);
}

Test(render, values_send_what_the_workspace_sends)
{
    struct workspace_fixture fixture = open_workspace(
        1, "auth: {bearer: '${secret:token}'}, headers: {X-Zip: 01234, X-On: no}, format: single, "
           "body: {id: $row.id, v: $row.v, a: 1.10, b: '1.10', c: 12345678901234567890, 'no': \"x: \\t#\\n $${y}\"}");
    write_secret("token", "tok-123456");
    write_test_file("ws/a.yaml", "query: {file: a.sql}\nschedule: '@every 15m'");
    write_test_file("ws/a.sql", "  SELECT id, ' é \n\t😀' AS v FROM t\n\n");
    render_to("deploy/values.yaml");
    assert_not_contains(read_test_file("deploy/values.yaml"), "tok-123456");
    assert_contains(read_test_file("deploy/values.yaml"), "models:\n  a:\n    schedule: \"@every 15m\"\n    model: ");
    assert_ok(spillway(RUN_WORKSPACE), "models.0.added=1");
    assert_ok(spillway("run", "deploy/values.yaml", "--tenant", "prod", "--json"), "models.0.added=1");
    const struct request *rendered = receiver_get_request(fixture.api, 1);
    assert_text(rendered->body.data, receiver_get_request(fixture.api, 0)->body.data);
    assert_contains(rendered->body.data, "\"a\":1.10,\"b\":\"1.10\"");
    assert_contains(rendered->head, "X-Zip: 01234\r\n");
    assert_contains(rendered->head, "X-On: no\r\n");
    assert_ok(spillway("status", "deploy/values.yaml", "--tenant", "prod", "--json"), "models.0.rows=1");
    assert_contains(spillway("status", "deploy/values.yaml")->err, "--tenant");
}

Test(render, models_tied_by_depends_on_share_one_entry)
{
    struct workspace_fixture fixture = open_workspace(1, "");
    write_workspace_model("a", "dependsOn: [c, model]\nschedule: '@hourly'");
    write_workspace_model("b", "");
    write_workspace_model("c", "");
    write_workspace_model("model", "");
    struct process *render = assert_ok(spillway("render", "ws", "--json"), "models.c.schedule=@hourly");
    assert_int(yyjson_obj_size(summary_get(render, "models")), 2);
    assert_int(yyjson_obj_size(summary_get(render, "models.c.workspace")), 4);
    assert_that(!yyjson_obj_get(summary_get(render, "models.c.workspace"), "model.yaml"));
    render_to("deploy/values.yaml");
    assert_exit(spillway("run", "deploy/values.yaml"), 0);
    assert_text(get_request_models(fixture.api), "c model a b");

    write_workspace_model("c", "schedule: '@daily'");
    assert_error(spillway("render", "ws", "--json"), 2, "one schedule");
    write_workspace_model("c", "mdoe: full");
    assert_error(spillway("render", "ws", "--json"), 2, "unknown key");
}

Test(render, inlines_a_recipe_file)
{
    struct workspace_fixture fixture = open_workspace(1, "");
    write_test_file("ws/recipes/mine.yaml", "# Mine\nwith: {list: }\nurl: '%s/${with:list}'\n", fixture.api->url);
    write_workspace_model("a", "destination: {connection: null, recipe: ../recipes/mine.yaml, with: {list: vip}}");
    assert_ok(spillway(RUN_WORKSPACE), "models.0.added=1");
    render_to("ws/values.yaml");
    assert_exit(run_command("rm", "-r", "ws/recipes"), 0);
    assert_ok(spillway("run", "ws/values.yaml", "--json"), "models.0.unchanged=1");
    assert_ok(spillway("run", "ws/values.yaml", "--json", "--full"), "models.0.requests=1");
    assert_text(receiver_get_request(fixture.api, 1)->path, "/rows/vip");
}

Test(render, manifests_take_their_tenant_from_the_workload)
{
    open_workspace(2, "");
    write_workspace_model("a", "");
    assert_exit(spillway(RUN_WORKSPACE, "--tenant", "syncs"), 0);
    struct buf workspace = {0};
    json_write_message(&workspace, read_test_file("ws/spillway.yaml"));
    write_test_file("ws/manifests.yaml",
                    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: crm, namespace: syncs}\n"
                    "data: {spillway.yaml: %s, a.yaml: 'query: {file: a.sql}', a.sql: SELECT * FROM t}\n---\n"
                    "apiVersion: batch/v1\nkind: CronJob\nspec: {jobTemplate: {spec: {template: {spec: {\n"
                    "  volumes: [{configMap: {name: crm}}], containers: [{name: spillway, env: [\n"
                    "  {name: SPILLWAY_DEFAULTS, value: '{\"state\":{\"tenant\":\"$${env:POD_NAMESPACE}\"}}'}]}]}}}}}",
                    move_to_test_pool(&workspace));
    assert_ok(spillway("status", "ws/manifests.yaml", "--json"), "models.0.tenant=syncs models.0.rows=2");
    assert_ok(spillway("plan", "ws/manifests.yaml", "--json"), "models.0.changed=2");
}
