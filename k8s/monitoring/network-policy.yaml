apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: esgscore-metrics
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: esgscore }
  ingress:
    - ports: [{ port: metrics }]
      from: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } } }]
