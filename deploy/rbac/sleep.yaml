# What `sublet run` and `sublet door` need in a super cluster for tenants to sleep. Change the subjects to those in your
# kubeconfigs, and `tenants` to where the control planes are.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sublet-sleep
  namespace: sublet-system
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, get, list, patch, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sublet-sleep
  namespace: sublet-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sublet-sleep}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: sublet}
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: sublet-door}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sublet-scale
  namespace: tenants
rules:
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments/scale, statefulsets/scale], verbs: [get, patch]}
  # `get` is for `sleep.tls.secret`, and the others for discovery.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sublet-scale
  namespace: tenants
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sublet-scale}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: sublet}
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: sublet-door}
---
# The door knows a tenant's pod by its address.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sublet-door
rules:
  - {apiGroups: [""], resources: [namespaces, pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sublet-door
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sublet-door}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: sublet-door}
