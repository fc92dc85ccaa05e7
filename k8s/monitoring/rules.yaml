# Without the Prometheus operator, `spec` is a rule file as it stands.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: esgscore
spec:
  groups:
    - name: esgscore
      rules:
        - alert: EsgscoreDown
          expr: absent(up{job="esgscore"} == 1)
          for: 2m
          labels: { severity: critical }
          annotations: { summary: No replica is up., runbook: docs/monitoring.md#esgscoredown }
        - alert: EsgscoreUnhealthy
          expr: esgscore_healthy == 0
          for: 2m
          labels: { severity: critical }
          annotations: { summary: An inference thread has died or hangs., runbook: docs/monitoring.md#esgscoreunhealthy }
        - alert: EsgscoreErrors
          expr: >-
            sum(rate(esgscore_request_seconds_count{status=~"INTERNAL|FAILED_PRECONDITION"}[5m]))
            / sum(rate(esgscore_request_seconds_count[5m])) > 0.01
          for: 5m
          labels: { severity: critical }
          annotations: { summary: Over 1% of calls fail in the server., runbook: docs/monitoring.md#esgscoreerrors }
        - alert: EsgscoreOverloaded
          expr: >-
            sum(rate(esgscore_request_seconds_count{status="RESOURCE_EXHAUSTED"}[5m]))
            / sum(rate(esgscore_request_seconds_count[5m])) > 0.05
          for: 10m
          labels: { severity: warning }
          annotations: { summary: Over 5% of calls are refused., runbook: docs/monitoring.md#esgscoreoverloaded }
        - alert: EsgscoreQueueing
          expr: histogram_quantile(0.9, sum by (le) (rate(esgscore_stage_seconds_bucket{stage="queue"}[5m]))) > 1
          for: 10m
          labels: { severity: warning }
          annotations: { summary: Calls wait over a second to start., runbook: docs/monitoring.md#esgscorequeueing }
        - alert: EsgscoreReloadFailing
          expr: esgscore_reload_failing == 1
          for: 2m
          labels: { severity: warning }
          annotations: { summary: Changed files were refused., runbook: docs/monitoring.md#esgscorereloadfailing }
        - alert: EsgscoreDrift
          expr: >-
            abs(
              sum by (task) (rate(esgscore_confidence_sum[1h])) / sum by (task) (rate(esgscore_confidence_count[1h]))
              - sum by (task) (rate(esgscore_confidence_sum[1d] offset 2h))
              / sum by (task) (rate(esgscore_confidence_count[1d] offset 2h))
            ) > 0.15
            and sum by (task) (increase(esgscore_confidence_count[1h])) > 500
          for: 30m
          labels: { severity: info }
          annotations: { summary: Confidence has moved since yesterday., runbook: docs/monitoring.md#esgscoredrift }
