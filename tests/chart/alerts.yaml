# For `promtool test rules`. Every model is stale after 30 minutes.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'spillway_last_success_timestamp_seconds{tenant="team", model="fresh", shard="0"}', values: 0+60x40}
      - {series: 'spillway_last_success_timestamp_seconds{tenant="team", model="fresh", shard="1"}', values: 0+60x40}
      # Left over from when there were three shards, and another tenant's.
      - {series: 'spillway_last_success_timestamp_seconds{tenant="team", model="fresh", shard="2"}', values: 0x40}
      - {series: 'spillway_rejected_rows{tenant="team", model="fresh", shard="2"}', values: 9x40}
      - {series: 'spillway_last_success_timestamp_seconds{tenant="other", model="fresh", shard="0"}', values: 0x40}
      - {series: 'spillway_rejected_rows{tenant="other", model="fresh", shard="0"}', values: 9x40}

      - {series: 'spillway_last_success_timestamp_seconds{tenant="team", model="stale", shard="0"}', values: 0+60x40}
      - {series: 'spillway_last_success_timestamp_seconds{tenant="team", model="stale", shard="1"}', values: 0x40}
      - {series: 'spillway_rejected_rows{tenant="team", model="stale", shard="0"}', values: 0x30 2x9}
      - {series: 'spillway_last_success_timestamp_seconds{tenant="team", model="half", shard="1"}', values: 0+60x40}
      - {series: 'spillway_last_success_timestamp_seconds{tenant="team", model="paused", shard="0"}', values: 0x40}
      - {series: 'spillway_retained_wal_bytes{tenant="team", model="fresh", shard="0"}', values: 1000000x40}
      - {series: 'spillway_retained_wal_bytes{tenant="team", model="paused", shard="0"}', values: 0x15 2000000000x24}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 29m
        exp_samples: []
      - expr: count by (alertname, model) (ALERTS{alertstate="firing", tenant="team", severity="warning"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="SpillwayModelStale", model="stale"}', value: 1}
          - {labels: '{alertname="SpillwayModelSilent", model="half"}', value: 1}
          - {labels: '{alertname="SpillwayModelSilent", model="never"}', value: 1}
          - {labels: '{alertname="SpillwayRowsRejected", model="stale"}', value: 1}
          - {labels: '{alertname="SpillwayWalRetained", model="paused"}', value: 1}
    alert_rule_test:
      - alertname: SpillwayRowsRejected
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: team, model: stale}
            exp_annotations:
              summary: The destination refuses 2 rows of stale
              description: "`spillway rejects` lists them with the reasons."
