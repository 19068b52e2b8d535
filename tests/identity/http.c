/* auth.aws and auth.google of the HTTP destination. */
#include "tests/identity/cloud.h"

#define AWS_AUTH "auth: {identity: workload, aws: {service: execute-api}}"
#define GOOGLE_AUTH "auth: {identity: workload, google: {scope: " CLOUD_SCOPES "}}"

static struct receiver *start_api(struct cloud *cloud, server_handler *handler, int row_count, const char *keys)
{
    struct receiver *api = receiver_start((struct receiver_options){.server = {.handler = handler, .context = cloud}});
    write_api_model(api, row_count, keys);
    return api;
}

Test(aws, irsa_signs_the_bytes_that_are_sent)
{
    struct cloud *cloud = cloud_start();
    cloud_use_irsa(cloud);
    cloud->outage_count = 1;
    start_api(cloud, require_signature, 3, "gzip: true, headers: {X-Team: 'a   b'}, " AWS_AUTH);
    const struct process *plan = assert_exit(spillway("plan", "model.yaml"), 0);
    assert_contains(plan->out, "Authorization: AWS4-HMAC-SHA256 ***");
    assert_int(server_get_stats(cloud->server).requests, 0);
    assert_no_credential(assert_ok(spillway(RUN), "added=3 requests=3"));
    assert_int(cloud_get_issued_count(cloud), 1);
}

Test(aws, pod_identity_bypasses_the_proxy)
{
    struct cloud *cloud = cloud_start();
    cloud_use_pod_identity(cloud);
    struct receiver *api = start_api(cloud, NULL, 1, AWS_AUTH);
    setenv("http_proxy", server_get_url(api->server), 1);
    setenv("no_proxy", "unused.invalid", 1);
    assert_ok(spillway(RUN), "added=1");
    assert_int(cloud_get_issued_count(cloud), 1);
    assert_int(receiver_get_request_count(api), 1);
    assert_contains(receiver_get_request(api, 0)->head, "Credential=KEY1/");
}

Test(aws, key_variables_precede_the_role)
{
    struct cloud *cloud = cloud_start();
    cloud_use_irsa(cloud);
    setenv("AWS_ACCESS_KEY_ID", "KEY7", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "issued-secret-7", 1);
    setenv("AWS_SESSION_TOKEN", "issued-token-7", 1);
    start_api(cloud, require_signature, 1, AWS_AUTH);
    assert_ok(spillway(RUN), "added=1");
    assert_int(server_get_stats(cloud->server).requests, 0);
}

static void rotate_pod_token(const struct request *request, struct response *response, void *context)
{
    struct cloud *cloud = context;
    require_signature(request, response, cloud);
    server_lock(cloud->server);
    cloud->pod_token = format_text("pod-token-rotated-%d", request->number);
    write_test_file("pod-token", "%s", cloud->pod_token);
    server_unlock(cloud->server);
}

Test(aws, credentials_are_renewed_during_a_run_with_the_rotated_token_file)
{
    struct cloud *cloud = cloud_start();
    cloud_use_irsa(cloud);
    cloud->lifetime_seconds = 0;
    start_api(cloud, rotate_pod_token, 3, AWS_AUTH);
    assert_ok(spillway(RUN), "added=3 requests=3");
    assert_that(cloud_get_issued_count(cloud) >= 3);
}

static void expire_first_key(const struct request *request, struct response *response, void *cloud)
{
    require_signature(request, response, cloud);
    if (request->number > 1 && strstr(request->head, "Credential=KEY1/"))
        response_set_json(response, 403, "{\"message\":\"The security token included in the request is expired\"}");
}

Test(aws, credentials_that_expire_early_are_replaced)
{
    struct cloud *cloud = cloud_start();
    cloud_use_pod_identity(cloud);
    start_api(cloud, expire_first_key, 3, AWS_AUTH);
    assert_ok(spillway(RUN), "added=3 requests=4");
}

Test(aws, missing_or_rejected_credentials_send_nothing)
{
    struct cloud *cloud = cloud_start();
    struct receiver *api = start_api(cloud, NULL, 1, AWS_AUTH);
    assert_error(spillway(RUN), 2, "eks.amazonaws.com/role-arn");
    cloud_use_irsa(cloud);
    write_test_file("pod-token", "pod-token-of-another-cluster");
    assert_no_credential(assert_error(spillway(RUN), 2, "InvalidIdentityToken: rejected ***"));
    write_test_file("pod-token", "\n");
    assert_error(spillway(RUN), 2, "the file is empty");
    setenv("AWS_ENDPOINT_URL_STS", format_text("ftp://127.0.0.1:%d", server_get_port(cloud->server)), 1);
    assert_error(spillway(RUN), 2, "AWS_ENDPOINT_URL_STS is not an https URL");
    unsetenv("AWS_REGION");
    assert_error(spillway(RUN), 2, "AWS_REGION");
    assert_int(receiver_get_request_count(api), 0);
}

Test(identity, is_never_a_fallback)
{
    struct cloud *cloud = cloud_start();
    cloud_use_irsa(cloud);
    struct receiver *api = start_api(cloud, NULL, 1, "auth: {aws: {service: es}}");
    assert_error(spillway(RUN), 2, "auth.aws has no credentials");
    write_api_model(api, 1, "auth: {google: {scope: any}}");
    assert_error(spillway(RUN), 2, "auth.google has no credentials");
    write_api_model(api, 1, "auth: {identity: workload}");
    assert_error(spillway(RUN), 2, "which cloud");
    write_api_model(api, 1, "auth: {identity: workload, google: {serviceAccount: json-text}}");
    assert_error(spillway(RUN), 2, "both identity and a key");
    write_api_model(api, 1, "auth: {aws: {service: es, accessKeyId: STATIC, secretAccessKey: static-secret}}");
    assert_ok(spillway(RUN), "added=1");
    assert_contains(receiver_get_request(api, 0)->head, "Credential=STATIC/");
    assert_not_contains(receiver_get_request(api, 0)->head, "X-Amz-Security-Token");
    assert_int(server_get_stats(cloud->server).requests, 0);
}

Test(google, the_metadata_server_issues_tokens_as_they_expire)
{
    struct cloud *cloud = cloud_start();
    cloud->lifetime_seconds = 0;
    start_api(cloud, require_newest_bearer, 2, GOOGLE_AUTH);
    assert_no_credential(assert_ok(spillway(RUN), "added=2 requests=2"));
    assert_that(cloud_get_issued_count(cloud) >= 2);
}

Test(google, an_external_account_is_exchanged_with_and_without_impersonation)
{
    struct cloud *cloud = cloud_start();
    start_api(cloud, require_newest_bearer, 2, GOOGLE_AUTH);
    cloud_use_external_account(cloud, false);
    assert_ok(spillway(RUN), "requests=2");
    cloud_use_external_account(cloud, true);
    assert_ok(spillway(RUN, "--full"), "requests=2");
    assert_int(server_get_stats(cloud->server).requests, 3);

    write_test_file("pod-token", "pod-token-of-another-cluster");
    assert_no_credential(assert_error(spillway(RUN, "--full"), 2, "invalid_grant: rejected ***"));
    write_test_file("account.json", "{\"type\":\"external_account\",\"credential_source\":{\"executable\":{}}}");
    assert_error(spillway(RUN, "--full"), 2, "credential_source.file");
}
