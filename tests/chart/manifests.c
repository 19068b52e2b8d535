#include "tests/chart/chart.h"

#define MANIFESTS SOURCE_DIR "/manifests"

static const struct node *read_yaml(const char *name)
{
    return parse_documents(read_test_file(format_text(MANIFESTS "/%s", name)))->items[0];
}

Test(manifests, have_not_drifted_from_the_chart)
{
    assert_exit(run_command((SOURCE_DIR "/scripts/manifests.sh"), get_test_directory()), 0);
    static const char *const files[] = {"base/cronjob.yaml", "job/job.yaml"};
    for (size_t i = 0; i < COUNT(files); i++) {
        struct process *diff =
            run_command("diff", "-u", format_text(MANIFESTS "/%s", files[i]), get_test_path(files[i]));
        check(diff->status == 0, "run `make manifests`:\n%s", diff->out);
    }
}

Test(manifests, the_schema_has_not_drifted_from_the_binary)
{
    struct process *generated = run_command((SOURCE_DIR "/scripts/chart-schema.sh"), require_env("SPILLWAY"));
    check(strcmp(assert_exit(generated, 0)->out, read_test_file(SOURCE_DIR "/helm/spillway/values.schema.json")) == 0,
          "the model's keys have changed: run `make manifests`");
}

Test(manifests, the_schema_refuses_a_wrong_key_and_accepts_a_partial_model)
{
    assert_contains(get_render_error("models: {m: {model: {primryKey: id}}}"), "primryKey");
    assert_contains(get_render_error("defaults: {model: {mode: miror}}"), "mode");
    assert_contains(get_render_error("models: {m: {model: {destination: {url: 'https://api.example.com', batc: {}}}}}"),
                    "batc");
    const struct node *documents =
        render_chart("defaults: {model: {destination: {url: 'file:///out/a.csv'}}}\n"
                     "models: {m: {model: {destination: {header: false}, mode: '${env:MODE}'}}}");
    assert_text(get_text(parse_model(documents, 0), "destination"), "{header: false, url: file:///out/a.csv}");
}

Test(manifests, the_overlay_mounts_its_plain_file)
{
    const struct node *documents =
        parse_documents(assert_exit(run_command("kubectl", "kustomize", (MANIFESTS "/example")), 0)->out);
    const struct node *job = find_object(documents, "CronJob", 0);
    assert_text(get_model_text(documents, 0), read_test_file(MANIFESTS "/example/model.yaml"));
    assert_text(get_text(job, POD ".volumes.0.configMap.name"),
                get_text(find_object(documents, "ConfigMap", 0), "metadata.name"));
    assert_text(get_text(job, POD ".volumes.0.configMap.name"), "spillway-model-customers");
    assert_contains(get_text(job, "metadata.annotations"), "argocd.argoproj.io/ignore-healthcheck: true");
    assert_contains(get_text(read_yaml("job/job.yaml"), "metadata.annotations"), "fluxcd.io/force: enabled");
    assert_text(get_text(job, "spec.schedule"), "*/15 * * * *");
    assert_text(get_text(parse_documents(get_text(job, CONTAINER ".env.1.value")), "0"),
                "{limits: {spool: 3686MiB}, state: {tenant: $${env:POD_NAMESPACE}}, timeouts: {run: 2h}}");
    assert_text(get_text(read_yaml("job/job.yaml"), "spec.template.spec"),
                get_text(read_yaml("base/cronjob.yaml"), POD));
}

Test(manifests, the_example_workspace_renders_with_helm_and_kustomize)
{
    const char *workspace = SOURCE_DIR "/examples/workspace";
    const struct node *rendered = render_chart(assert_exit(spillway("render", workspace), 0)->out);
    const struct node *overlay = parse_documents(assert_exit(run_command("kubectl", "kustomize", workspace), 0)->out);
    const struct node *variants[] = {rendered, overlay};
    for (size_t i = 0; i < COUNT(variants); i++) {
        const struct node *config_map = find_object(variants[i], "ConfigMap", 0);
        assert_that(node_get_member(get_node(config_map, "data"), "accounts.yaml"));
        assert_that(node_get_member(get_node(config_map, "data"), "contacts.yaml"));
        assert_text(get_text(find_object(variants[i], "CronJob", 0), POD ".volumes.0.configMap.name"),
                    get_text(config_map, "metadata.name"));
        assert_that(!find_object(variants[i], "CronJob", 1));
    }
}

Test(manifests, the_example_values_pass_lint_and_give_a_valid_model)
{
    assert_exit(run_command("helm", "lint", "--strict", CHART, "--values", (MANIFESTS "/values.yaml")), 0);
    const char *model = get_model_text(render_chart(read_test_file(MANIFESTS "/values.yaml")), 0);
    assert_exit(spillway("validate", write_model("%s", model), (MANIFESTS "/example/model.yaml")), 0);
}

Test(manifests, the_gitops_examples_refer_to_existing_paths)
{
    static const char *const paths[][3] = {
        {"argocd/helm.yaml", "spec.source.path", "/Chart.yaml"},
        {"argocd/helm.yaml", "spec.source.helm.valueFiles.0", ""},
        {"argocd/kustomize.yaml", "spec.source.path", "/kustomization.yaml"},
        {"flux/helm.yaml", "spec.chart.spec.chart", "/Chart.yaml"},
        {"flux/helm.yaml", "spec.chart.spec.valuesFiles.0", ""},
        {"flux/helm.yaml", "spec.chart.spec.valuesFiles.1", ""},
        {"flux/kustomize.yaml", "spec.path", "/kustomization.yaml"},
    };
    for (size_t i = 0; i < COUNT(paths); i++) {
        const char *path = format_text(SOURCE_DIR "/%s%s", get_text(read_yaml(paths[i][0]), paths[i][1]), paths[i][2]);
        check(test_file_exists(path), "%s names %s", paths[i][0], path);
    }
}
