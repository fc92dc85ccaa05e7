# Scores the files under /data/documents in shards, each with its own embedded server, into /data/scores.
apiVersion: batch/v1
kind: Job
metadata:
  name: esgscore-score
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 3
  podFailurePolicy:
    # Status 3: the shard is written, but some of its files could not be read. Another try would change nothing.
    rules: [{ action: FailIndex, onExitCodes: { operator: In, values: [2, 3] } }]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: score
          image: esgscore:0.1.0
          workingDir: /data
          command:
            - sh
            - -c
            - >-
              mkdir -p scores && shard=`expr $JOB_COMPLETION_INDEX + 1` &&
              exec esgscore score documents --shard $shard/$SHARDS -o scores/part-$shard.parquet --force
          env:
            - { name: SHARDS, value: "4" } # as `completions`
            - { name: ESGSCORE_TIER, value: balanced }
          resources:
            requests: { cpu: "2", memory: 1536Mi }
            limits: { cpu: "2", memory: 2560Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: data, mountPath: /data }, { name: scratch, mountPath: /tmp }]
      volumes:
        - { name: data, persistentVolumeClaim: { claimName: esgscore-data } }
        - { name: scratch, emptyDir: {} }
