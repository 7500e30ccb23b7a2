# All that Sublet needs in a super cluster. Change the subject to the one in your kubeconfig.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sublet-super
rules:
  # Derived from the kinds; see docs/contributing.md. Do not edit.
  - {apiGroups: [""], resources: [configmaps], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: [""], resources: [endpoints], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: [""], resources: [services], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: ["apiextensions.k8s.io"], resources: [customresourcedefinitions], verbs: [get, list, watch]}
  - {apiGroups: ["discovery.k8s.io"], resources: [endpointslices], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: ["networking.k8s.io"], resources: [ingressclasses], verbs: [get, list, watch]}
  - {apiGroups: ["networking.k8s.io"], resources: [ingresses], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: ["networking.k8s.io"], resources: [networkpolicies], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: ["node.k8s.io"], resources: [runtimeclasses], verbs: [get, list, watch]}
  - {apiGroups: ["policy"], resources: [poddisruptionbudgets], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: [deviceclasses], verbs: [get, list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: [resourceclaims], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: ["scheduling.k8s.io"], resources: [priorityclasses], verbs: [get, list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: [storageclasses], verbs: [get, list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: [volumeattributesclasses], verbs: [get]}
  # End of what is derived.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, watch, create]
  # Only Rancher's admission wants this, of whoever sets Pod Security labels.
  - apiGroups: [management.cattle.io]
    resources: [projects]
    verbs: [updatepsa]
  # Only the gateway needs the next three rules.
  - apiGroups: [""]
    resources: [pods/exec, pods/attach, pods/portforward]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [list]
  # Only needed in Sublet's own namespace, so a Role there would do.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, create, patch, delete]
  # Only `sublet adopt --volume` needs this rule.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sublet-super
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sublet-super}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: sublet}
