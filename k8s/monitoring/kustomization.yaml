apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, service-monitor.yaml, rules.yaml, network-policy.yaml]
configMapGenerator:
  - name: esgscore-dashboard
    files: [dashboard.json]
    options: { labels: { grafana_dashboard: "1" }, disableNameSuffixHash: true }
