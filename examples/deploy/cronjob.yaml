# A daily import that catches up on the days that it missed.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: docload-daily
spec:
  schedule: "0 5 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 6 # for exits 1 and 4, after which the same command continues
      podFailurePolicy:
        rules:
          - action: Ignore # an eviction is not the job's fault
            onPodConditions: [{type: DisruptionTarget}]
          - action: FailJob # wrong settings, rejects and missing files need a person
            onExitCodes: {containerName: docload, operator: In, values: [2, 3]}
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
              args: [load, "s3://feeds/{date}/*.json.gz"]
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
