# All that Sublet needs in a tenant. Change the subjects to the one in your kubeconfig.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sublet-tenant
rules:
  - apiGroups: [""]
    resources: [configmaps, secrets, serviceaccounts, endpoints]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, services]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [nodes, persistentvolumes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses/status]
    verbs: [patch]
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/binding, serviceaccounts/token]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status, nodes/status, persistentvolumeclaims/status, services/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create, patch]
  # These two rules register the gateway's metrics API. With no gateway, `get` and `delete` are enough.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [services, endpoints]
    verbs: [get, create, patch, delete]
  # Only the gateway needs this rule.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Only `sublet adopt` needs this rule.
  - apiGroups: [""]
    resources: [namespaces, configmaps, secrets, persistentvolumeclaims]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sublet-tenant
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sublet-tenant}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: sublet}
---
# Not needed by a pair with `heartbeat: false`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sublet-heartbeat
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sublet-heartbeat
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sublet-heartbeat}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: sublet}
---
# Only `sublet check` needs this, to see whether the tenant runs a scheduler.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sublet-check
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-scheduler]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sublet-check
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sublet-check}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: sublet}
