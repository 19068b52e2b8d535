/* The pod's options, and the objects other than the CronJob that use it. */
#include "tests/chart/chart.h"

static const struct node *render_cronjob(const char *keys)
{
    return find_object(render_chart(format_model_values(keys)), "CronJob", 0);
}

Test(pod, sidecars_are_restartable_init_containers_that_start_first)
{
    const struct node *job =
        render_cronjob("initContainers: [{name: migrate, image: m, securityContext: {runAsUser: 7}}],"
                       " sidecars: [{name: proxy, image: p}]");
    assert_int(get_node(job, POD ".containers")->count, 1);
    assert_text(get_text(job, POD ".initContainers.0.name"), "proxy");
    assert_text(get_text(job, POD ".initContainers.0.restartPolicy"), "Always");
    assert_text(get_text(job, POD ".initContainers.0.securityContext"), get_text(job, CONTAINER ".securityContext"));
    assert_text(get_text(job, POD ".initContainers.1"), "{image: m, name: migrate, securityContext: {runAsUser: 7}}");
    assert_contains(get_text(job, JOB ".template.metadata.annotations"), "sidecar.istio.io/nativeSidecar: true");
}

Test(pod, the_proxy_example_creates_an_annotated_service_account)
{
    const struct node *documents = render_chart(
        format_text("%s%s", read_test_file(SOURCE_DIR "/manifests/cloud-sql-proxy.yaml"),
                    "models: {a: {existingConfigMap: c}, b: {existingConfigMap: c, serviceAccountName: other}}"));
    const struct node *account = find_object(documents, "ServiceAccount", 0);
    assert_text(get_text(account, "metadata.name"), "sync");
    assert_contains(get_text(account, "metadata.annotations"), "iam.gke.io/gcp-service-account");
    assert_text(get_text(find_object(documents, "CronJob", 0), POD ".serviceAccountName"), "sync");
    assert_text(get_text(find_object(documents, "CronJob", 0), POD ".initContainers.0.name"), "cloud-sql-proxy");
    assert_text(get_text(find_object(documents, "CronJob", 1), POD ".serviceAccountName"), "other");
}

Test(pod, requests_the_disk_that_its_spool_needs)
{
    assert_text(get_text(render_cronjob("spool: {sizeLimit: 2Gi}"), CONTAINER ".resources.requests"),
                "{cpu: 100m, ephemeral-storage: 2Gi, memory: 128Mi}");
    const struct node *job = render_cronjob("spool: {sizeLimit: 50Gi, volume: ephemeral, storageClassName: fast}");
    assert_text(get_text(job, CONTAINER ".resources.requests"), "{cpu: 100m, memory: 128Mi}");
    assert_text(get_text(job, POD ".volumes.1.ephemeral.volumeClaimTemplate.spec"),
                "{accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 50Gi}}}");
    assert_contains(get_render_error(format_model_values("spool: {storageClassName: fast}")),
                    "spool.volume: ephemeral");
}

Test(pod, takes_env_from_and_labels_but_keeps_its_selector)
{
    const struct node *documents = render_chart(
        format_model_values("envFrom: [{secretRef: {name: s}}], labels: {team: data, app.kubernetes.io/name: other}"));
    const struct node *job = find_object(documents, "CronJob", 0);
    assert_text(get_text(job, CONTAINER ".envFrom"), "[{secretRef: {name: s}}]");
    const char *labels[] = {get_text(job, "metadata.labels"), get_text(job, "spec.jobTemplate.metadata.labels"),
                            get_text(job, JOB ".template.metadata.labels"),
                            get_text(find_object(documents, "ConfigMap", 0), "metadata.labels")};
    for (size_t i = 0; i < COUNT(labels); i++) {
        assert_contains(labels[i], "team: data");
        assert_contains(labels[i], "app.kubernetes.io/name: spillway");
    }
}

Test(pod, parallelism_limits_the_shards_and_extends_the_deadline)
{
    const struct node *job = render_cronjob("shards: 5, parallelism: 2");
    assert_text(get_text(job, JOB ".completions"), "5");
    assert_text(get_text(job, JOB ".parallelism"), "2");
    assert_text(get_text(job, JOB ".activeDeadlineSeconds"), "22200");
}

Test(deployment, runs_a_schedule_under_a_minute)
{
    const struct node *documents = render_chart(format_model_values("schedule: '@every 30s'"));
    const struct node *deployment = find_object(documents, "Deployment", 0);
    assert_that(!find_object(documents, "CronJob", 0));
    assert_text(get_text(deployment, "spec.replicas"), "1");
    assert_text(get_text(deployment, "spec.strategy.type"), "Recreate");
    assert_text(get_text(deployment, "spec.template.spec.restartPolicy"), "Always");
    assert_text(get_text(deployment, "spec.template.spec.containers.0.args"), "[run, --every, 30s]");
    documents = render_chart(format_model_values("schedule: '@every 100ms', suspend: true"));
    assert_text(get_text(find_object(documents, "Deployment", 0), "spec.replicas"), "0");
    assert_contains(get_render_error(format_model_values("schedule: '@every 99ms'")), "shortest interval is 100ms");
    assert_contains(get_render_error(format_model_values("schedule: '@every 5s', shards: 2")), "cannot have shards");
}
