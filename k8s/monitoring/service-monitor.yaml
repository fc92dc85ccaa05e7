apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: esgscore
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: esgscore }
  endpoints: [{ port: metrics, interval: 15s }]
