/* A namespace of the test's own under Pod Security `restricted`, with a database and an API that its pods reach over
 * verified TLS. The accounts have only the grants that docs/kubernetes.md lists. */
#pragma once

#include "tests/support/support.h"

#define NODE_IP "10.88.0.1"

/* Chart values for every test. They end inside `defaults`. The spool is small so that all pods fit the node's disk. */
#define COMMON_VALUES                                                                       \
    "image: {repository: localhost/spillway, tag: test, pullPolicy: Never}\n"               \
    "networkPolicy: {enabled: true, egress: [{to: [{ipBlock: {cidr: " NODE_IP "/32}}]}]}\n" \
    "defaults:\n"                                                                           \
    "  secrets: [spillway]\n"                                                               \
    "  hostAliases: [{ip: " NODE_IP ", hostnames: [server.test]}]\n"                        \
    "  resources: {requests: {cpu: 50m}}\n"                                                 \
    "  spool: {sizeLimit: 200Mi}\n"

struct cluster_fixture {
    const char *namespace;
    struct test_db *db; /* has the table t (id, v) */
    struct receiver *api;
    const char *source; /* a model's keys, as a pod must write them */
    const char *state;
    const char *destination;
};

/* The API takes the token "first". */
struct cluster_fixture cluster_fixture_new(int rows, struct receiver_options api);
void set_secret_token(const struct cluster_fixture *fixture, const char *token); /* in the Secret */

/* Installs or upgrades the release `sync`. Its model `t` mirrors the table, with `entry` merged over models.t. */
void install_chart(const struct cluster_fixture *fixture, const char *entry);

#define kubectl(fixture, ...) \
    (assert_exit(run_command("kubectl", "--namespace", (fixture)->namespace, __VA_ARGS__), 0)->out)

void wait_for_condition(const struct cluster_fixture *fixture, const char *object,
                        const char *condition); /* as `kubectl wait --for` */

void start_job(const struct cluster_fixture *fixture, const char *job);
const char *wait_for_job(const struct cluster_fixture *fixture,
                         const char *job) NEVER_NULL; /* "Complete", or the reason that it failed */
const char *run_job(const struct cluster_fixture *fixture, const char *job) NEVER_NULL; /* both */

/* A line for each of the Job's pods, oldest first: the exit code, a space, and the termination message. */
const char *get_job_pod_results(const struct cluster_fixture *fixture, const char *job) NEVER_NULL;

/* "Complete", or the test fails with what the pods said. */
#define assert_completes(fixture, job) check_completes(__FILE__, __LINE__, fixture, job)
void check_completes(const char *file, int line, const struct cluster_fixture *fixture, const char *job);

void assert_synced(const struct cluster_fixture *fixture);
