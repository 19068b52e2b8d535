/* `run DIR`, and the other commands on several models. */
#include "tests/workspace/workspace_fixture.h"

Test(scheduling, runs_in_dependency_order)
{
    struct workspace_fixture fixture = open_workspace(1, "");
    write_workspace_model("a", "dependsOn: [b]");
    write_workspace_model("b", "dependsOn: c");
    write_workspace_model("c", "");
    assert_ok(spillway(RUN_WORKSPACE, "--jobs", "4"), "models.0.model=c models.2.model=a models.2.added=1");
    assert_text(get_request_models(fixture.api), "c b a");
    assert_exit(spillway(RUN_WORKSPACE, "--jobs", "4", "--full", "--select", "a", "--select", "c"), 0);
    assert_text(get_request_models(fixture.api), "c b a c a");
}

Test(scheduling, selects_by_glob_and_tag)
{
    open_workspace(1, "");
    write_workspace_model("crm_a", "");
    write_workspace_model("crm_b", "tags: [hourly, x]");
    write_workspace_model("search", "tags: hourly");
    assert_text(spillway("validate", "ws", "--select", "crm_*")->out,
                "ws/models/crm_a.yaml: crm_a is valid\nws/models/crm_b.yaml: crm_b is valid\n");
    assert_ok(spillway(RUN_WORKSPACE, "--select", "tag:hourly"), "models.0.model=crm_b models.1.model=search");
    assert_error(spillway(RUN_WORKSPACE, "--select", "saerch"), 2, "did you mean search");
    assert_error(spillway("preview", "ws", "--json"), 2, "--select");
    assert_ok(spillway("preview", "ws", "--select", "search", "--json"), "rows.0.model=search");
}

static void reject_model_r(const struct request *request, struct response *response, void *context)
{
    (void)context;
    if (strstr(request->body.data, "\"id\":1,\"v\":\"a\",\"model\":\"r\""))
        response->status = 422;
}

Test(scheduling, a_failure_skips_only_its_dependents)
{
    struct workspace_fixture fixture = open_workspace(2, "");
    receiver_set_handler(fixture.api, reject_model_r, NULL);
    write_workspace_model("r", "");
    write_workspace_model("s", "dependsOn: r");
    assert_summary(assert_exit(spillway(RUN_WORKSPACE), 3), "models.0.status=rejected models.1.status=ok");

    write_test_file("ws/models/a.yaml", "query: [unclosed");
    write_workspace_model("b", "dependsOn: a");
    write_workspace_model("c", "dependsOn: b");
    write_workspace_model("d", "destination: {url: 'http://127.0.0.1:1', retry: {for: 10ms}}");
    write_workspace_model("e", "");
    assert_summary(assert_exit(spillway(RUN_WORKSPACE, "--jobs", "2"), 2),
                   "models.0.model=a models.0.status=failed models.1.status=skipped models.2.status=skipped "
                   "models.2.failedDependency=a models.3.status=failed models.4.added=2");
    assert_exit(spillway(RUN_WORKSPACE, "--select", "[de]"), 1);
    assert_contains(spillway("run", "ws", "--select", "[abe]")->out, "\nb      skipped\ne      ok ");
}

Test(scheduling, neither_of_two_models_with_one_name_runs)
{
    struct workspace_fixture fixture = open_workspace(1, "");
    write_workspace_model("a", "");
    write_workspace_model("b", "name: a");
    write_workspace_model("c", "name: a\nstate: {tenant: other}");
    assert_summary(assert_exit(spillway(RUN_WORKSPACE), 2), "models.0.status=failed models.1.status=failed");
    assert_text(get_request_models(fixture.api), "c");
}

static void hang_model_a(const struct request *request, struct response *response, void *context)
{
    (void)context;
    if (strstr(request->body.data, "\"model\":\"a\""))
        response->fault = RESPONSE_HANG;
}

static struct process *start_with_hanging_model(struct workspace_fixture fixture)
{
    receiver_set_handler(fixture.api, hang_model_a, NULL);
    write_workspace_model("a", "");
    write_workspace_model("b", "dependsOn: a");
    write_workspace_model("c", "");
    struct process *run = spillway_start(RUN_WORKSPACE);
    WAIT_UNTIL(receiver_get_request_count(fixture.api));
    return run;
}

Test(scheduling, a_killed_model_affects_no_other)
{
    struct process *run = start_with_hanging_model(open_workspace(1, ""));
    const char *holder = summary_get_text(spillway("status", "ws/models/a.yaml", "--json"), "leases.0.holder");
    pid_t child = (pid_t)strtol(strchr(holder, ' ') + 1, NULL, 10);
    assert_that(child > 1 && child != run->pid);
    assert_int(kill(child, SIGKILL), 0);
    assert_summary(assert_exit(process_wait(run), 1),
                   "models.0.status=failed models.1.status=skipped models.2.added=1");
    assert_contains(summary_get_text(run, "models.0.error.message"), "signal 9");
}

Test(scheduling, a_signal_stops_running_models_and_starts_no_other)
{
    struct process *run = start_with_hanging_model(open_workspace(1, ""));
    process_signal(run, SIGTERM);
    assert_summary(assert_exit(process_wait(run), 143), "models.0.error.code=signal models.2.status=skipped");
    assert_ok(spillway("status", "ws", "--json"), "models.0.leases=[] models.2.lastRun=null");
}

static void delay_response(const struct request *request, struct response *response, void *context)
{
    (void)request, (void)context;
    response->delay_ms = 1000;
}

Test(scheduling, jobs_bounds_the_concurrent_models)
{
    struct workspace_fixture fixture = open_workspace(1, "");
    receiver_set_handler(fixture.api, delay_response, NULL);
    for (const char *const *name = ARGS("a", "b", "c", "d"); *name; name++)
        write_workspace_model(*name, "");
    assert_exit(spillway(RUN_WORKSPACE, "--jobs", "2"), 0);
    assert_int(server_get_stats(fixture.api->server).max_in_flight, 2);
}

Test(scheduling, models_of_one_connection_share_its_rate)
{
    struct workspace_fixture fixture = open_workspace(1, "rate: 2/1s");
    for (const char *const *name = ARGS("a", "b", "c", "d"); *name; name++)
        write_workspace_model(*name, "");
    assert_exit(spillway(RUN_WORKSPACE, "--jobs", "4"), 0);
    for (size_t i = 2; i < 4; i++)
        assert_that(receiver_get_request(fixture.api, i)->at_ms - receiver_get_request(fixture.api, i - 2)->at_ms >=
                    990);
}

static void issue_token(const struct request *request, struct response *response, void *context)
{
    (void)request, (void)context;
    response_set_json(response, 200, "{\"access_token\":\"tok-123456\",\"token_type\":\"Bearer\",\"expires_in\":3600}");
}

Test(scheduling, models_of_one_connection_share_its_token)
{
    struct server *issuer = server_start((struct server_options){.handler = issue_token});
    open_workspace(1, format_text("auth: {oauth2: {tokenUrl: '%s', clientId: id, clientSecret: s-123456}}",
                                  server_get_url(issuer)));
    for (const char *const *name = ARGS("a", "b", "c"); *name; name++)
        write_workspace_model(*name, "");
    assert_exit(spillway(RUN_WORKSPACE, "--jobs", "3"), 0);
    assert_int(server_get_stats(issuer).requests, 1);
}

Test(scheduling, plan_status_history_and_rejects_take_a_directory)
{
    struct workspace_fixture fixture = open_workspace(2, "");
    receiver_set_handler(fixture.api, reject_model_r, NULL);
    write_workspace_model("a", "name: a|b");
    write_workspace_model("r", "");
    assert_text(assert_exit(spillway("plan", "ws"), 0)->out, "| Model | Read | Add | Change | Remove | Requests |\n"
                                                             "|-------|-----:|----:|-------:|-------:|---------:|\n"
                                                             "| a\\|b  |    2 |   2 |      0 |      0 |        1 |\n"
                                                             "| r     |    2 |   2 |      0 |      0 |        1 |\n");
    assert_exit(spillway(RUN_WORKSPACE), 3);
    assert_ok(spillway("status", "ws", "--json"), "models.0.rows=2 models.1.rejected=1");
    assert_int(count_substring(spillway("status", "ws")->out, "\n"), 3);
    assert_ok(spillway("history", "ws", "--json"), "models.1.model=r models.1.runs.0.added=1");
    assert_ok(spillway("rejects", "ws", "--json"), "models.0.rejects=[] models.1.rejects.0.key=1");

    write_test_file("ws/models/b.yaml", "query: SELECT * FROM absent");
    assert_summary(assert_exit(spillway("plan", "ws", "--json"), 2), "models.1.status=failed models.2.read=2");
    assert_contains(spillway("plan", "ws")->out, "\nb failed: ");
}
