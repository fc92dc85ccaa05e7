apiVersion: apps/v1
kind: Deployment
metadata:
  name: esgscore
spec:
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    spec:
      automountServiceAccountToken: false
      # Links to a Service named esgscore would set ESGSCORE_PORT.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: esgscore }
      containers:
        - name: server
          image: esgscore:0.1.0
          env:
            - { name: ESGSCORE_HEALTH_PORT, value: "50052" }
            - { name: ESGSCORE_API_KEYS, value: /secrets/keys/api-keys }
            - { name: ESGSCORE_TLS_CERT, value: /secrets/tls/tls.crt }
            - { name: ESGSCORE_TLS_KEY, value: /secrets/tls/tls.key }
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: health, containerPort: 50052 }
            - { name: metrics, containerPort: 9464 }
          # The kubelet's probes speak neither TLS nor keys, hence the port of their own.
          startupProbe: { grpc: { port: 50052 }, periodSeconds: 1, failureThreshold: 120 }
          readinessProbe: { grpc: { port: 50052 }, periodSeconds: 3, timeoutSeconds: 2 }
          livenessProbe: { grpc: { port: 50052 }, periodSeconds: 10, timeoutSeconds: 5 }
          lifecycle:
            # Time for the pod to leave DNS before it stops taking calls.
            preStop: { sleep: { seconds: 5 } }
          # From the sizing table in docs/benchmarks.md. The CPU limit also sets the number of threads.
          resources:
            requests: { cpu: "2", memory: 1536Mi }
            limits: { cpu: "2", memory: 2560Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: keys, mountPath: /secrets/keys, readOnly: true }
            - { name: tls, mountPath: /secrets/tls, readOnly: true }
      volumes:
        - { name: keys, secret: { secretName: esgscore-keys, defaultMode: 0440 } }
        - { name: tls, secret: { secretName: esgscore-tls, defaultMode: 0440 } }
