# For promtool: each alert rule of docs/operations.md is silent at first, and fires once its cause is there.
rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'duraq_queue_fill_ratio{queue="1/2"}', values: 0.1x20 0.9x20}
      - {series: 'duraq_dropped_values{instance="drops"}', values: 7x10 0x20 1+1x20}
      - {series: 'duraq_refused_values_total{instance="refusals"}', values: 0x30 1+1x20}
      - {series: 'duraq_commit_failures_total{instance="commits"}', values: 0x30 1+1x20}
      - {series: 'duraq_stored_bytes{store="/small"}', values: 10x20 70x20}
      - {series: 'duraq_quota_bytes{store="/small"}', values: 100x40}
      - {series: 'duraq_stored_bytes{store="/large"}', values: 90x40}
      - {series: 'duraq_quota_bytes{store="/large"}', values: 1000x40}
      - {series: 'duraq_kept_away_readers{owner="gone"}', values: 0x20 3x20}
      - {series: 'duraq_kept_away_readers{owner="restarts"}', values: 0x2 1x10 0x15 1x12}
      - {series: 'duraq_kept_lifetime_used_ratio{owner="gone"}', values: 0.7x20 0.9x20}
      - {series: 'duraq_kept_fill_ratio{owner="gone"}', values: 0.7x20 0.9x20}
      - {series: 'duraq_kept_lost_values_total{cause="overflow"}', values: 500x40}
      - {series: 'duraq_kept_lost_values_total{cause="expiry"}', values: 0x30 4x10}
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
          - {labels: '{alertname="DuraqKeptClientAway"}', value: 1}
          - {labels: '{alertname="DuraqKeptDataExpiring"}', value: 1}
          - {labels: '{alertname="DuraqRecordingNearlyFull"}', value: 1}
          - {labels: '{alertname="DuraqKeptValuesLost"}', value: 1}
    alert_rule_test:
      - alertname: DuraqQuotaNearlyUsed
        eval_time: 40m
        exp_alerts:
          - exp_labels: {store: /small}
            exp_annotations: {summary: "/small: at three quarters of the quota, large queues stop growing."}
