# gcloud run jobs replace cloud-run-job.yaml
# The service account needs roles/datastore.user, and roles/storage.objectUser on both buckets.
apiVersion: run.googleapis.com/v1
kind: Job
metadata:
  name: docload-backfill
spec:
  template:
    spec:
      taskCount: 4
      template:
        spec:
          maxRetries: 3 # Cloud Run retries every failure; a retry after rejects exits 3 again
          timeoutSeconds: "86400"
          containers:
            - image: docload # yours, built from the Dockerfile here
              args: [load, "gs://feeds/pets_{index}.json.gz", --any-order, --shard, auto]
              env:
                - {name: DOCLOAD_TO, value: "firestore://my-project"}
                - {name: DOCLOAD_COLLECTION, value: pets}
                - {name: DOCLOAD_ID, value: animalID}
                - {name: DOCLOAD_REJECTS, value: /rejects}
                - {name: DOCLOAD_LOG_FORMAT, value: json}
              resources:
                limits: {cpu: "1", memory: 512Mi}
              volumeMounts:
                - {name: rejects, mountPath: /rejects}
          volumes:
            - name: rejects
              csi:
                driver: gcsfuse.run.googleapis.com
                volumeAttributes: {bucketName: my-rejects, mountOptions: "uid=65532,gid=65532"}
