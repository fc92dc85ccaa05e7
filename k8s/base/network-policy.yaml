apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: esgscore
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: esgscore }
  # No egress rule, so nothing leaves: the models are in the image.
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: grpc }]
      from:
        - namespaceSelector: {}
          podSelector:
            matchExpressions: [{ key: esgscore-client, operator: In, values: ["true"] }]
