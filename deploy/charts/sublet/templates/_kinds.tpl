{{/* Each kind that Sublet syncs: the words in `kinds.disabled` that turn it off, and its rules in super. */}}
{{- define "sublet.kinds" -}}
# Derived from the kinds; see docs/contributing.md. Do not edit.
Node:
  disabledBy: []
  isolates: false
  rules:
    - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
CustomResourceDefinition:
  disabledBy: ["customresourcedefinition", "customresourcedefinitions", "crd"]
  isolates: false
  rules:
    - {apiGroups: ["apiextensions.k8s.io"], resources: [customresourcedefinitions], verbs: [get, list, watch]}
StorageClass:
  disabledBy: ["storageclass", "storageclasses", "sc"]
  isolates: false
  rules:
    - {apiGroups: ["storage.k8s.io"], resources: [storageclasses], verbs: [get, list, watch]}
PriorityClass:
  disabledBy: ["priorityclass", "priorityclasses", "pc"]
  isolates: false
  rules:
    - {apiGroups: ["scheduling.k8s.io"], resources: [priorityclasses], verbs: [get, list, watch]}
RuntimeClass:
  disabledBy: ["runtimeclass", "runtimeclasses"]
  isolates: false
  rules:
    - {apiGroups: ["node.k8s.io"], resources: [runtimeclasses], verbs: [get, list, watch]}
IngressClass:
  disabledBy: ["ingressclass", "ingressclasses"]
  isolates: false
  rules:
    - {apiGroups: ["networking.k8s.io"], resources: [ingressclasses], verbs: [get, list, watch]}
DeviceClass:
  disabledBy: ["deviceclass", "deviceclasses"]
  isolates: false
  rules:
    - {apiGroups: ["resource.k8s.io"], resources: [deviceclasses], verbs: [get, list, watch]}
Namespace:
  disabledBy: []
  isolates: false
  rules:
    - {apiGroups: [""], resources: [namespaces], verbs: [create, delete, get, list, patch, watch]}
    - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list]}
NodeChoice:
  disabledBy: []
  isolates: false
  rules:
ConfigMap:
  disabledBy: []
  isolates: false
  rules:
    - {apiGroups: [""], resources: [configmaps], verbs: [create, delete, get, list, patch, watch]}
Secret:
  disabledBy: []
  isolates: false
  rules:
    - {apiGroups: [""], resources: [secrets], verbs: [create, delete, get, list, patch, watch]}
ServiceAccount:
  disabledBy: []
  isolates: false
  rules:
    - {apiGroups: [""], resources: [serviceaccounts], verbs: [create, delete, get, list, patch, watch]}
PersistentVolumeClaim:
  disabledBy: ["persistentvolumeclaim", "persistentvolumeclaims", "pvc"]
  isolates: false
  rules:
    - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, delete, get, list, patch, watch]}
    - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch]}
    - {apiGroups: ["storage.k8s.io"], resources: [storageclasses], verbs: [get, list, watch]}
    - {apiGroups: ["storage.k8s.io"], resources: [volumeattributesclasses], verbs: [get]}
PersistentVolume:
  disabledBy: ["persistentvolumeclaim", "persistentvolumeclaims", "pvc"]
  isolates: false
  rules:
NetworkPolicy:
  disabledBy: ["networkpolicy", "networkpolicies", "netpol"]
  isolates: false
  rules:
    - {apiGroups: ["networking.k8s.io"], resources: [networkpolicies], verbs: [create, delete, get, list, patch, watch]}
Isolation:
  disabledBy: ["networkpolicy", "networkpolicies", "netpol"]
  isolates: true
  rules:
    - {apiGroups: ["networking.k8s.io"], resources: [networkpolicies], verbs: [create, delete, get, list, patch, watch]}
Service:
  disabledBy: ["service", "services", "svc"]
  isolates: false
  rules:
    - {apiGroups: [""], resources: [services], verbs: [create, delete, get, list, patch, watch]}
Endpoints:
  disabledBy: ["endpoints", "ep", "service", "services", "svc"]
  isolates: false
  rules:
    - {apiGroups: [""], resources: [endpoints], verbs: [create, delete, get, list, patch, watch]}
EndpointSlice:
  disabledBy: ["endpointslice", "endpointslices", "service", "services", "svc"]
  isolates: false
  rules:
    - {apiGroups: ["discovery.k8s.io"], resources: [endpointslices], verbs: [create, delete, get, list, patch, watch]}
ApiEndpoints:
  disabledBy: ["endpointslice", "endpointslices", "service", "services", "svc"]
  isolates: false
  rules:
    - {apiGroups: ["discovery.k8s.io"], resources: [endpointslices], verbs: [create, delete, get, list, patch, watch]}
ServiceLinks:
  disabledBy: ["service", "services", "svc"]
  isolates: false
  rules:
    - {apiGroups: [""], resources: [configmaps], verbs: [create, delete, get, list, patch, watch]}
Ingress:
  disabledBy: ["ingress", "ingresses", "ing"]
  isolates: false
  rules:
    - {apiGroups: ["networking.k8s.io"], resources: [ingressclasses], verbs: [get, list, watch]}
    - {apiGroups: ["networking.k8s.io"], resources: [ingresses], verbs: [create, delete, get, list, patch, watch]}
ResourceClaim:
  disabledBy: ["deviceclass", "deviceclasses", "resourceclaim", "resourceclaims"]
  isolates: false
  rules:
    - {apiGroups: ["resource.k8s.io"], resources: [resourceclaims], verbs: [create, delete, get, list, patch, watch]}
PodDisruptionBudget:
  disabledBy: ["poddisruptionbudget", "poddisruptionbudgets", "pdb"]
  isolates: false
  rules:
    - {apiGroups: ["policy"], resources: [poddisruptionbudgets], verbs: [create, delete, get, list, patch, watch]}
Token:
  disabledBy: []
  isolates: false
  rules:
    - {apiGroups: [""], resources: [secrets], verbs: [create, delete, get, list, patch, watch]}
Pod:
  disabledBy: []
  isolates: false
  rules:
    - {apiGroups: [""], resources: [pods], verbs: [create, delete, get, list, patch, watch]}
    - {apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch]}
    - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
    - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
# End of what is derived.
{{- end -}}
