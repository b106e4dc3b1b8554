# oc apply -k deploy/openshift
# The restricted-v2 SCC rejects IDs outside the namespace's range, and assigns them if none are set.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../kubernetes
patches:
  - target: {kind: CronJob}
    patch: |
      - {op: remove, path: /spec/jobTemplate/spec/template/spec/securityContext/runAsUser}
      - {op: remove, path: /spec/jobTemplate/spec/template/spec/securityContext/runAsGroup}
      - {op: remove, path: /spec/jobTemplate/spec/template/spec/securityContext/fsGroup}
