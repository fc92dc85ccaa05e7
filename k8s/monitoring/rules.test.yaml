# For `promtool test rules`, with the `spec` of rules.yaml saved as rule-file.yaml.
rule_files: [rule-file.yaml]
tests:
  - name: a sound server raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="esgscore"}', values: 1x300 }
      - { series: esgscore_healthy, values: 1x300 }
      - { series: 'esgscore_reload_failing{what="models"}', values: 0x300 }
      - { series: 'esgscore_request_seconds_count{status="OK"}', values: 0+1000x300 }
      - { series: 'esgscore_request_seconds_count{status="INVALID_ARGUMENT"}', values: 0+500x300 }
      - { series: 'esgscore_request_seconds_count{status="RESOURCE_EXHAUSTED"}', values: 0+10x300 }
      - { series: 'esgscore_request_seconds_count{status="INTERNAL"}', values: 0+1x300 }
      - { series: 'esgscore_stage_seconds_bucket{stage="queue",le="0.5"}', values: 0+95x300 }
      - { series: 'esgscore_stage_seconds_bucket{stage="queue",le="5"}', values: 0+100x300 }
      - { series: 'esgscore_stage_seconds_bucket{stage="queue",le="+Inf"}', values: 0+100x300 }
      - { series: 'esgscore_confidence_count{task="topics"}', values: 0+100x300 }
      - { series: 'esgscore_confidence_sum{task="topics"}', values: 0+80x300 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 5h, exp_samples: [] }
  - name: a troubled one raises every alert
    interval: 1m
    input_series:
      - { series: 'up{job="esgscore"}', values: 1x280 0x20 }
      - { series: esgscore_healthy, values: 1x280 0x20 }
      - { series: 'esgscore_reload_failing{what="models"}', values: 0x280 1x20 }
      - { series: 'esgscore_request_seconds_count{status="OK"}', values: 0+1000x300 }
      - { series: 'esgscore_request_seconds_count{status="RESOURCE_EXHAUSTED"}', values: 0+100x300 }
      - { series: 'esgscore_request_seconds_count{status="INTERNAL"}', values: 0+20x300 }
      - { series: 'esgscore_stage_seconds_bucket{stage="queue",le="0.5"}', values: 0+50x300 }
      - { series: 'esgscore_stage_seconds_bucket{stage="queue",le="5"}', values: 0+100x300 }
      - { series: 'esgscore_stage_seconds_bucket{stage="queue",le="+Inf"}', values: 0+100x300 }
      - { series: 'esgscore_confidence_count{task="topics"}', values: 0+100x300 }
      - { series: 'esgscore_confidence_sum{task="topics"}', values: 0+80x200 16050+50x99 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5h
        exp_samples:
          - { labels: '{alertname="EsgscoreDown"}', value: 1 }
          - { labels: '{alertname="EsgscoreUnhealthy"}', value: 1 }
          - { labels: '{alertname="EsgscoreErrors"}', value: 1 }
          - { labels: '{alertname="EsgscoreOverloaded"}', value: 1 }
          - { labels: '{alertname="EsgscoreQueueing"}', value: 1 }
          - { labels: '{alertname="EsgscoreReloadFailing"}', value: 1 }
          - { labels: '{alertname="EsgscoreDrift"}', value: 1 }
