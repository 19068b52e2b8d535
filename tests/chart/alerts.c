#include "tests/chart/chart.h"

/* A PrometheusRule's spec is a rules file, less two spaces of indentation, which YAML does not mind. */
static void write_rules(const char *values)
{
    const char *rule = assert_exit(run_command("helm", "template", "sync", CHART, "--namespace", "team", "--show-only",
                                               "templates/prometheusrule.yaml", "--set", "alerts.enabled=true",
                                               "--values", write_test_file("values.yaml", "%s", values)),
                                   0)
                           ->out;
    assert_contains(rule, "\nspec:\n");
    assert_exit(run_command("promtool", "check", "rules",
                            write_test_file("rules.yaml", "%s", strstr(rule, "\nspec:\n") + strlen("\nspec:\n"))),
                0);
}

Test(alerts, fire_only_for_unhealthy_models)
{
    write_rules("defaults: {schedule: '@every 10m', model: {query: q, timeouts: {run: 10m}}}\n"
                "models:\n"
                "  fresh: {existingConfigMap: c, shards: 2}\n"
                "  stale: {existingConfigMap: c, shards: 2}\n"
                "  half: {existingConfigMap: c, shards: 2}\n"
                "  never: {existingConfigMap: c}\n"
                "  paused: {existingConfigMap: c, suspend: true}\n");
    write_test_file("cases.yaml", "%s", read_test_file(SOURCE_DIR "/tests/chart/alerts.yaml"));
    assert_exit(run_command("promtool", "test", "rules", get_test_path("cases.yaml")), 0);
}

Test(alerts, the_stale_threshold_is_twice_the_longest_interval_plus_a_run)
{
    static const char *const cases[][2] = {
        {"schedule: '@every 1m'", "7320"},        {"schedule: '5,10 * * * *'", "14400"},
        {"schedule: '@every 6h'", "50400"},       {"schedule: '*/5 9-17 * * *'", "180000"},
        {"schedule: '0 9 * * 1-5'", "1216800"},   {"schedule: '@monthly'", "5364000"},
        {"staleAfter: 1d12h", "129600"},          {"schedule: '@every 5s'", "7320"},
        {"schedule: '30-59/5 * * * *'", "14400"},
    };
    const char *values = "alerts: {enabled: true}\nmodels:\n";
    for (size_t i = 0; i < COUNT(cases); i++)
        values = format_text("%s  m%zu: {existingConfigMap: c, %s}\n", values, i, cases[i][0]);
    const struct node *rule = find_object(render_chart(values), "PrometheusRule", 0);
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_text(strrchr(get_text(rule, format_text("spec.groups.%zu.rules.1.expr", i)), ' ') + 1, cases[i][1]);
}
