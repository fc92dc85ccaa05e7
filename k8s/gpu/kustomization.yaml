apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images: [{ name: esgscore, newTag: 0.1.0-gpu }]
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: esgscore
      spec:
        template:
          spec:
            tolerations: [{ key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }]
            containers:
              - name: server
                env: [{ name: ESGSCORE_MAX_WORK, value: "2000000" }]
                # Estimates: nothing has been measured on a GPU.
                resources:
                  requests: { memory: 4Gi }
                  limits: { memory: 6Gi, nvidia.com/gpu: "1" }
