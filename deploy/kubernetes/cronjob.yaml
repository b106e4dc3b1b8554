apiVersion: batch/v1
kind: CronJob
metadata:
  name: linerate
spec:
  schedule: "0 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 1800
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 5
  jobTemplate:
    spec:
      # A second attempt would find no node due, and so hide the failure.
      backoffLimit: 0
      # A run that never starts, such as because of a missing volume, would hold back all later ones.
      activeDeadlineSeconds: 43200
      template:
        spec:
          serviceAccountName: linerate
          restartPolicy: Never
          # As process 1, linerate would not get a TERM that comes while it chooses nodes.
          shareProcessNamespace: true
          # Time to remove pods and candidate labels after TERM.
          terminationGracePeriodSeconds: 120
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534 # deploy/openshift removes these three
            runAsGroup: 65534
            fsGroup: 65534
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: linerate
              image: linerate
              command: [linerate, validate, --kubernetes, --config, /etc/linerate/linerate.yaml]
              args: [--history, linerate-history.db]
              workingDir: /reports
              env:
                - {name: LINERATE_LOG_STREAM, value: stdout}
                - {name: LINERATE_LOG_FORMAT, value: text} # or json
              resources:
                requests: {cpu: 250m, memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: config, mountPath: /etc/linerate}
                - {name: reports, mountPath: /reports}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: config, configMap: {name: linerate}}
            - {name: reports, persistentVolumeClaim: {claimName: linerate-reports}}
            - {name: tmp, emptyDir: {}}
