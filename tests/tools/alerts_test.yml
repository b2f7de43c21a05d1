# For promtool: each alert rule of docs/operations.md is silent at first, and fires once its cause is there.
rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'duraq_queue_fill_ratio{queue="1/2"}', values: 0.1x20 0.9x20}
      - {series: 'duraq_dropped_values{instance="drops"}', values: 7x10 0x20 1+1x20}
      - {series: 'duraq_refused_values_total{instance="refusals"}', values: 0x30 1+1x20}
      - {series: 'duraq_commit_failures_total{instance="commits"}', values: 0x30 1+1x20}
      - {series: 'duraq_stored_bytes{instance="space"}', values: 10x20 70x20}
      - {series: 'duraq_quota_bytes{instance="space"}', values: 100x40}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 20m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="DuraqQueueNearlyFull"}', value: 1}
          - {labels: '{alertname="DuraqDataAtRisk"}', value: 3}
          - {labels: '{alertname="DuraqQuotaNearlyUsed"}', value: 1}
