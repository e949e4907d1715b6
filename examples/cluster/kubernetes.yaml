# Four pods, each a worker and a server. When one dies the others exit too, and all are started again and resume.
#
#   kubectl create secret generic rectool --from-literal=key="$(openssl rand -hex 32)"
#
# It also needs an image with rectool in it, and a ReadWriteMany claim called "training" with job.yaml and the data.
# It has been checked against the API's schema, and has not been run.
apiVersion: v1
kind: Service
metadata:
  name: rectool
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: rectool
---
apiVersion: batch/v1
kind: Job
metadata:
  name: rectool
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 6
  activeDeadlineSeconds: 604800   # ends a job whose pods can never reach each other
  podFailurePolicy:
    rules:
      # An eviction is no fault of the job.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # These pods have only followed another, which has died (5) or was asked to stop (143).
      - action: Ignore
        onExitCodes: {operator: In, values: [5, 143]}
      # A bad config, bad data or a divergence would come again.
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 3, 4]}
  template:
    spec:
      subdomain: rectool
      restartPolicy: Never
      terminationGracePeriodSeconds: 300   # SIGTERM saves a checkpoint
      containers:
        - name: rectool
          image: rectool
          workingDir: /training
          command: [rectool, train, -c, job.yaml, --output, runs/first, --resume-or-start]
          args: [--rendezvous, "rectool-0.rectool:7000", --worker-num, "4", --rank, "$(RANK)"]
          env:
            - name: RANK
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: RECTOOL_KEY
              valueFrom:
                secretKeyRef: {name: rectool, key: key}
          volumeMounts:
            - {name: training, mountPath: /training}
      volumes:
        - name: training
          persistentVolumeClaim: {claimName: training}
