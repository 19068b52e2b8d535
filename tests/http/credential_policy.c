/* Which values are credentials: plaintext, masking, and what makes another destination. */
#include "tests/http/fixture.h"

/* Without --connect, `validate` opens no connection. */
Test(plaintext, credentials_are_refused_over_http_to_a_remote_host)
{
    static const char *const refused[] = {
        "url: 'http://api.invalid/', auth: {bearer: a-token}",
        "url: 'http://api.invalid/', headers: {X-Api-Key: a-token}",
        "url: 'http://me:a-password@api.invalid/'",
        "url: 'http://api.invalid/?api_key=a-token'",
        "url: 'http://api.invalid/${secret:path}'",
        "url: 'http://api.invalid/', body: {a: '${env:API_TOKEN}', b: $records}",
        "url: 'http://a.svc.invalid/', auth: {bearer: a-token}",
        "url: 'https://api.invalid/', auth: {bearer: a-token}, delete: {url: 'http://api.invalid/'}",
        ("url: 'https://api.invalid/', auth: {bearer: a-token}, job: {url: 'http://api.invalid/', status: a, "
         "succeeded: "
         "b}"),
        ("url: 'https://api.invalid/', auth: {oauth2: {tokenUrl: 'http://id.invalid/', clientId: a, clientSecret: "
         "a-secret}}"),
    };
    create_people_table(1);
    for (size_t i = 0; i < COUNT(refused); i++) {
        assert_invalid(refused[i], "allowPlaintext");
        write_people_model(KEYED, "%s, allowPlaintext: true", refused[i]);
        assert_exit(spillway("validate", "model.yaml"), 0);
    }
    for (const char *const *host = ARGS("127.0.0.1", "[::1]", "api", "api.team.svc:80", "api.team.svc.cluster.local.");
         *host; host++) {
        write_people_model(KEYED, "url: 'http://%s/', auth: {bearer: a-token}", *host);
        assert_exit(spillway("validate", "model.yaml"), 0);
    }
    write_people_model(KEYED, "url: 'http://api.invalid/', headers: {X-Team: data}");
    assert_exit(spillway("validate", "model.yaml"), 0);
}

static void echo_request(const struct request *request, struct response *response, void *context)
{
    (void)context;
    response_set_json(response, 400, "%s %s %s", request->target, request_get_header(request, "X-A"),
                      request->body.data);
}

Test(variables, values_in_a_request_are_masked_in_plan_and_in_reject_reasons)
{
    struct receiver *api = start_api(echo_request, NULL);
    create_people_table(1);
    setenv("BASE", format_text("%s/canary-in-base", api->url), 1);
    setenv("A", "canary-in-path", 1);
    setenv("B", "canary-in-query", 1);
    setenv("C", "canary-in-header", 1);
    setenv("D", "canary-in-body", 1);
    write_people_model(
        KEYED,
        "url: '${env:BASE}/${env:A}?b=${env:B}', headers: {X-A: '${env:C}'}, body: {d: '${env:D}', rows: $records}");
    const char *plan = assert_exit(spillway("plan", "model.yaml"), 0)->out;
    assert_contains(plan, server_get_url(api->server));
    assert_not_contains(plan, "canary");
    assert_exit(spillway(RUN), 3);
    assert_int(count_substring(receiver_get_request(api, 0)->head, "canary"), 4);
    assert_contains(get_rejects(), "***");
    assert_exit(run_command("grep", "-rq", "canary", ".spillway"), 1);
}

Test(scope, another_list_or_workspace_gets_every_row_and_a_rotated_credential_gets_none)
{
    static const char *const cases[][3] = {
        {"LIST", "added=2"},     {"WORKSPACE", "added=2"}, {"API_TOKEN", "requests=0"},
        {"OTHER", "requests=0"}, {"AGENT", "requests=0"},
    };
    struct receiver *api = start_api(NULL, NULL);
    create_people_table(2);
    for (size_t i = 0; i < COUNT(cases); i++)
        setenv(cases[i][0], format_text("first-%zu", i), 1);
    write_people_model(
        KEYED,
        ("url: '%s', body: {list_id: '${env:LIST}', api_key: '${env:OTHER}', rows: $records},"
         "headers: {X-Workspace: '${env:WORKSPACE}', X-A: '${env:API_TOKEN}', User-Agent: '${env:AGENT}'}"),
        api->url);
    assert_ok(spillway(RUN), "added=2");
    for (size_t i = 0; i < COUNT(cases); i++) {
        setenv(cases[i][0], format_text("second-%zu", i), 1);
        assert_ok(spillway(RUN), cases[i][1]);
    }
}

Test(connection_check, a_405_is_reported_as_a_login_that_was_not_checked)
{
    create_people_table(1);
    write_people_model(KEYED, "url: '%s', auth: {bearer: a-token}",
                       start_api(respond_with_script, &(struct script){.status = 405})->url);
    assert_contains(assert_exit(spillway("validate", "model.yaml", "--connect"), 0)->err, "login was not checked");
}
