# Contains a directory for each run. `keep_reports` in linerate.yaml limits how many.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: linerate-reports
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
