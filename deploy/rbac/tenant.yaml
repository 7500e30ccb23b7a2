# All that Sublet needs in a tenant. Change the subjects to the one in your kubeconfig.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sublet-tenant
rules:
  # Derived from the kinds; see docs/contributing.md. Do not edit.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [endpoints], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, patch, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims/status], verbs: [patch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [delete, get, list, watch]}
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [serviceaccounts/token], verbs: [create]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, patch, watch]}
  - {apiGroups: [""], resources: [services/status], verbs: [patch]}
  - {apiGroups: ["apiextensions.k8s.io"], resources: [customresourcedefinitions], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: ["discovery.k8s.io"], resources: [endpointslices], verbs: [get, list, watch]}
  - {apiGroups: ["networking.k8s.io"], resources: [ingressclasses], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: ["networking.k8s.io"], resources: [ingresses], verbs: [get, list, watch]}
  - {apiGroups: ["networking.k8s.io"], resources: [ingresses/status], verbs: [patch]}
  - {apiGroups: ["networking.k8s.io"], resources: [networkpolicies], verbs: [get, list, watch]}
  - {apiGroups: ["node.k8s.io"], resources: [runtimeclasses], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: ["policy"], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: [deviceclasses], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: [resourceclaims], verbs: [get, list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: [resourceclaims/status], verbs: [patch]}
  - {apiGroups: ["scheduling.k8s.io"], resources: [priorityclasses], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: [storageclasses], verbs: [create, delete, get, list, patch, watch]}
  # End of what is derived.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create, patch]
  # These two rules register the gateway's metrics API, and make kube-dns. With no gateway and no DNS, `get` and `delete` are enough.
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
  # Without this rule, pods cannot scrape their nodes directly.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # Without these two rules, Services' cluster IPs are false.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [get, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list, create, delete]
  # Without these four rules, it never sleeps.
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list]}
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
# Without this, a stock scheduler in the tenant is not kept idle.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sublet-check
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-scheduler]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sublet-check
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sublet-check}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: sublet}
