# A backfill on four workers. Keep the N of --shard equal to completions.
apiVersion: batch/v1
kind: Job
metadata:
  name: docload-backfill
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 6 # for exits 1 and 4, after which the same command continues
  podFailurePolicy:
    rules:
      - action: Ignore # an eviction is not the job's fault
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailJob # wrong settings are wrong for every worker
        onExitCodes: {containerName: docload, operator: In, values: [2]}
      - action: FailIndex # rejects need a person, but the other workers go on
        onExitCodes: {containerName: docload, operator: In, values: [3]}
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: docload
          image: docload # yours, built from the Dockerfile here
          args: [load, "s3://feeds/pets_{index}.json.gz", --any-order, --shard, auto/4]
          env:
            - {name: DOCLOAD_COLLECTION, value: pets}
            - {name: DOCLOAD_ID, value: animalID}
            - {name: DOCLOAD_REJECTS, value: /rejects}
            - name: DOCLOAD_TO
              valueFrom:
                secretKeyRef: {name: docload, key: url}
          resources:
            requests: {cpu: "1", memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: rejects, mountPath: /rejects}
      volumes:
        - name: rejects # the history needs no volume, but rejects should outlive the pod
          persistentVolumeClaim: {claimName: docload-rejects}
