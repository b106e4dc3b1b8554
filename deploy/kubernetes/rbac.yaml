apiVersion: v1
kind: ServiceAccount
metadata:
  name: linerate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: linerate
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, patch]
  # To see which nodes are busy.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [list]
  # To detect that GPUs are offered through DRA.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [get]
  # A node's Events are kept in the namespace `default`.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: linerate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: linerate}
subjects:
  - {kind: ServiceAccount, name: linerate}
---
# All that `linerate run` needs, given one name in `gpu_resources` and no DRA.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: linerate
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete]
  - apiGroups: [kubeflow.org]
    resources: [mpijobs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [create, delete]
  - apiGroups: [resource.nvidia.com]
    resources: [computedomains]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [secrets, services]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # To learn why a pod does not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: linerate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: linerate}
subjects:
  - {kind: ServiceAccount, name: linerate}
