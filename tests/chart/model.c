/* What reaches the pod as its model. */
#include "tests/chart/chart.h"

Test(model, sql_and_references_are_unchanged)
{
    static const char *const queries[] = {
        "SELECT '{{ .Values.image }}', '{{1,2},{3,4}}'::int[], '{{- fail 1 }}'\n",
        "SELECT '${secret:a}', '$${b}', '$(HOME)', $$ $1 $$, '%s %d', '\\n'",
        "  SELECT 1 \n\t# not a comment\n---\nkind: Secret\n...\n",
        "SELECT 'é 東京 😀', \"a: b\", '<no value>' & 1\r\n",
        "SELECT 1\n\n\n",
    };
    struct buf values = {0};
    buf_append_text(&values, "models:\n");
    for (size_t i = 0; i < COUNT(queries); i++) {
        buf_printf(&values, "  m%zu: {model: {query: ", i);
        json_write_string(&values, span_from_string(queries[i]));
        buf_append_text(&values, "}}\n");
    }
    const struct node *documents = render_chart(move_to_test_pool(&values));
    for (size_t i = 0; i < COUNT(queries); i++)
        assert_text(get_text(parse_model(documents, i), "query"), queries[i]);
}

Test(model, scalars_keep_their_text_and_their_kind)
{
    const struct node *model = get_node(
        parse_model(
            render_chart(
                "models: {m: {model: {project: {columns: [{numbers: [10000000, 9007199254740991, -1234567890123, "
                "0.25, false, null],"
                " texts: ['0755', 'no', '1e3', '1.10', 'null', '', '12345678901234567890.10', '2025-01-01']}]}}}}"),
            0),
        "project.columns.0");
    assert_text(get_text(model, "numbers"), "[10000000, 9007199254740991, -1234567890123, 0.25, false, null]");
    assert_text(get_text(model, "texts"), "[0755, no, 1e3, 1.10, null, , 12345678901234567890.10, 2025-01-01]");
    for (size_t i = 0; i < get_node(model, "numbers")->count; i++)
        assert_that(!get_node(model, "numbers")->items[i]->quoted);
    for (size_t i = 0; i < get_node(model, "texts")->count; i++)
        assert_that(get_node(model, "texts")->items[i]->quoted);
}

Test(model, a_number_that_helm_has_rounded_is_refused)
{
    assert_contains(get_render_error("models: {m: {model: {cursor: {start: 9007199254740993}}}}"),
                    "models.m.model.cursor.start: Helm rounds");
    assert_contains(get_render_error("models: {m: {model: {destination: {body: [1, -12345678901234567890]}}}}"),
                    "destination.body.1: Helm rounds");
}

Test(model, an_unquoted_value_that_helm_may_have_altered_is_refused)
{
    static const char *const cases[][2] = {
        {"destination: {headers: {X-Account: 01234}}", "destination.headers.X-Account: Helm may have altered"},
        {"destination: {body: {version: 1.10}}", "destination.body.version: Helm may"},
        {"destination: {delete: {record: {countries: [se, no]}}}", "destination.delete.record.countries.1: Helm may"},
        {"destination: {record: {on: $row}}", "destination.record.true: Helm reads the keys"},
        {"source: {password: 0123}", "source.password: Helm may"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_contains(get_render_error(format_text("models: {m: {model: {%s}}}", cases[i][0])), cases[i][1]);
        assert_contains(
            get_render_error(format_text("defaults: {model: {%s}}\n%s", cases[i][0], format_model_values(""))),
            cases[i][1]);
    }
    const struct node *documents =
        render_chart("models: {m: {model: {destination: {concurrency: 8, headers: {A: '01234'}, body: {b: null}}}}}");
    assert_text(get_text(parse_model(documents, 0), "destination"),
                "{body: {b: null}, concurrency: 8, headers: {A: 01234}}");
}

Test(model, null_removes_a_default)
{
    const struct node *documents =
        render_chart("defaults: {model: {source: {password: '${secret:p}'}}}\n"
                     "models: {m: {model: {source: {url: 'bigquery://project', password: null}}}}");
    assert_text(get_text(parse_model(documents, 0), "source"), "{url: bigquery://project}");
}

Test(model, a_workspace_is_one_cronjob_with_alerts_for_each_model)
{
    const struct node *documents = render_chart(
        "alerts: {enabled: true}\n"
        "models: {crm: {schedule: '@hourly', jobs: 2, workspace: {spillway.yaml: 'defaults: {timeouts: {run: 10m}}',\n"
        "  accounts.yaml: 'a: 01234', people.yaml: '{name: contacts, dependsOn: [accounts]}', q.sql: SELECT 1}}}");
    assert_text(get_text(find_object(documents, "ConfigMap", 0), "data"),
                "{accounts.yaml: a: 01234, people.yaml: {name: contacts, dependsOn: [accounts]}, q.sql: SELECT 1, "
                "spillway.yaml: defaults: {timeouts: {run: 10m}}}");
    const struct node *job = find_object(documents, "CronJob", 0);
    assert_that(!find_object(documents, "CronJob", 1));
    assert_text(get_text(job, CONTAINER ".args"), "[run, --jobs, 2]");
    assert_contains(get_text(job, CONTAINER ".env.1.value"), "1843MiB");
    assert_text(get_text(job, JOB ".activeDeadlineSeconds"), "1800");
    assert_text(get_text(parse_documents(get_text(job, CONTAINER ".env.1.value")), "0.name"), "(none)");
    const struct node *groups = get_node(find_object(documents, "PrometheusRule", 0), "spec.groups");
    assert_text(get_text(groups, "0.rules.0.labels.model"), "accounts");
    assert_text(get_text(groups, "1.rules.0.labels.model"), "contacts");
    assert_contains(get_render_error("models: {a: {workspace: {b.yaml: 'query: q'}}, b: {model: {query: q}}}"),
                    "share one ledger");
    assert_contains(get_render_error("models: {a: {workspace: {q.sql: q}}}"), "has no model");
}

Test(model, a_text_model_is_kept_byte_for_byte)
{
    const char *text = "# mine\nz: 0755\na: [9007199254740993, 1.10, no]\nq: \"{{ x }} <no value>\"\n"
                       "timeouts: {run: 10m}\n\n";
    struct buf values = {0};
    buf_append_text(&values, "defaults: {model: {state: {password: '${secret:p} $${q} $(R)'}}}\nmodels: {m: {model: ");
    json_write_string(&values, span_from_string(text));
    const struct node *documents = render_chart(format_text("%s}}", move_to_test_pool(&values)));
    assert_text(get_model_text(documents, 0), text);
    const struct node *job = find_object(documents, "CronJob", 0);
    assert_text(get_text(job, JOB ".activeDeadlineSeconds"), "1200");
    assert_text(get_text(job, CONTAINER ".env.1.name"), "SPILLWAY_DEFAULTS");
    /* Kubernetes halves each $$. */
    assert_text(get_text(parse_documents(get_text(job, CONTAINER ".env.1.value")), "0"),
                "{limits: {spool: 3686MiB}, name: m, state: {password: $${secret:p} $$$${q} $$(R), tenant: team}, "
                "timeouts: {run: 2h}}");
}

Test(model, each_model_is_merged_over_its_own_copy_of_the_defaults)
{
    const struct node *documents =
        render_chart("defaults: {model: {omitNulls: true, state: {url: 'postgres://s/db', lease: 10s}}}\n"
                     "models:\n"
                     "  a: {model: {name: other, omitNulls: false, state: {lease: 1m, tenant: acme}}}\n"
                     "  b: {model: {query: SELECT 1}}\n"
                     "  gone: null\n");
    assert_text(get_text(parse_model(documents, 0), "name"), "other");
    assert_text(get_text(parse_model(documents, 0), "omitNulls"), "false");
    assert_text(get_text(parse_model(documents, 0), "state"), "{lease: 1m, tenant: acme, url: postgres://s/db}");
    assert_text(get_text(parse_model(documents, 1), "name"), "b");
    assert_text(get_text(parse_model(documents, 1), "omitNulls"), "true");
    assert_text(get_text(parse_model(documents, 1), "state"), "{lease: 10s, tenant: team, url: postgres://s/db}");
    assert_that(!find_object(documents, "CronJob", 2));
}

Test(model, an_existing_config_map_is_mounted_and_gets_the_defaults)
{
    const struct node *documents = render_chart("models: {m: {existingConfigMap: mine, spool: {sizeLimit: 1Gi}}}");
    assert_int(documents->count, 1);
    assert_text(get_text(documents, "0." POD ".volumes.0.configMap.name"), "mine");
    assert_text(get_text(parse_documents(get_text(documents, "0." CONTAINER ".env.1.value")), "0"),
                "{limits: {spool: 921MiB}, name: m, state: {tenant: team}, timeouts: {run: 2h}}");
}

Test(model, the_spool_limit_stays_under_the_volume_size)
{
    const struct node *documents = render_chart("models:\n"
                                                "  a: {spool: {sizeLimit: 500M}, model: {query: q}}\n"
                                                "  b: {spool: {sizeLimit: 1.5Gi}, model: {limits: {spool: 1GB}}}\n");
    assert_text(get_text(parse_model(documents, 0), "limits.spool"), "429MiB");
    assert_text(get_text(find_object(documents, "CronJob", 0), POD ".volumes.1.emptyDir.sizeLimit"), "500M");
    assert_text(get_text(parse_model(documents, 1), "limits.spool"), "1GB");
    assert_contains(get_render_error("models: {m: {model: {limits: {spool: 10GiB}}}}"), "at most 3686MiB");
    assert_contains(get_render_error("models: {m: {model: {limits: {spool: 20000000000}}}}"), "at most 3686MiB");
    assert_contains(get_render_error(format_model_values("resources: {limits: {ephemeral-storage: 2Gi}}")),
                    "less than spool.sizeLimit");
}

Test(model, two_models_that_would_share_a_ledger_are_refused)
{
    assert_contains(get_render_error("models: {a: {model: {name: b}}, b: {model: {query: q}}}"), "share one ledger");
    assert_that(find_object(render_chart("models: {a: {model: {name: b, state: {tenant: t}}}, b: {model: {query: q}}}"),
                            "CronJob", 1));
}
