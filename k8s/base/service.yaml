apiVersion: v1
kind: Service
metadata:
  name: esgscore
spec:
  # Headless: gRPC keeps one connection, so a cluster IP would pin each client to one pod.
  clusterIP: None
  ports:
    - { name: grpc, port: 50051, appProtocol: grpc }
    - { name: metrics, port: 9464 }
