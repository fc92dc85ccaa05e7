apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: esgscore
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: esgscore }
