{{/* Takes the config. Gives the plurals of the optional kinds that some pair may sync, or that those read. */}}
{{- define "sublet.syncedKinds" -}}
{{- $spellings := dict
  "customresourcedefinitions" (list "customresourcedefinition" "crd")
  "endpoints" (list "ep" "services" "service" "svc")
  "endpointslices" (list "endpointslice" "services" "service" "svc")
  "ingressclasses" (list "ingressclass")
  "ingresses" (list "ingress" "ing")
  "networkpolicies" (list "networkpolicy" "netpol")
  "persistentvolumeclaims" (list "persistentvolumeclaim" "pvc")
  "poddisruptionbudgets" (list "poddisruptionbudget" "pdb")
  "priorityclasses" (list "priorityclass" "pc")
  "runtimeclasses" (list "runtimeclass")
  "services" (list "service" "svc")
  "storageclasses" (list "storageclass" "sc") -}}
{{- $defaults := .defaults | default dict -}}
{{- $synced := dict -}}
{{- range $layer := concat (list $defaults) (values (.profiles | default dict)) (.pairs | default list) -}}
  {{- $layer = $layer | default dict -}}
  {{- $disabled := list -}}
  {{- range (ternary $layer.kinds $defaults.kinds (kindIs "map" $layer.kinds) | default dict).disabled -}}
    {{- $disabled = append $disabled (lower . | splitList "." | first) -}}
  {{- end -}}
  {{- range $plural, $others := $spellings -}}
    {{- $isOn := true -}}
    {{- range append $others $plural }}{{ if has . $disabled }}{{ $isOn = false }}{{ end }}{{ end -}}
    {{- if $isOn }}{{ $_ := set $synced $plural true }}{{ end -}}
  {{- end -}}
  {{- if and (kindIs "map" $layer.network) (dig "isolate" true $layer.network) -}}
    {{- $_ := set $synced "networkpolicies" true -}}
  {{- end -}}
{{- end -}}
{{- if $synced.persistentvolumeclaims }}{{ $_ := set $synced "storageclasses" true }}{{ end -}}
{{- if $synced.ingresses }}{{ $_ := set $synced "ingressclasses" true }}{{ end -}}
{{- toYaml $synced -}}
{{- end -}}

{{/* What `sublet run` needs in this cluster. A test holds it to what the program itself derives from the config. */}}
{{- define "sublet.rules" -}}
{{- $synced := include "sublet.syncedKinds" .Values.config | fromYaml }}
{{- $read := list "get" "list" "watch" }}
{{- $write := concat $read (list "create" "patch" "delete") }}
- {apiGroups: [""], resources: [namespaces, configmaps, secrets, serviceaccounts, pods], verbs: {{ toJson $write }}}
- {apiGroups: [""], resources: [pods/status, pods/ephemeralcontainers, pods/resize], verbs: [patch]}
- {apiGroups: [""], resources: [nodes], verbs: {{ toJson $read }}}
- {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [get, list, watch, create]}
{{- range $plural, $access := dict
  "customresourcedefinitions" (list "apiextensions.k8s.io" $read)
  "endpoints" (list "" $write)
  "endpointslices" (list "discovery.k8s.io" $write)
  "ingressclasses" (list "networking.k8s.io" $read)
  "ingresses" (list "networking.k8s.io" $write)
  "networkpolicies" (list "networking.k8s.io" $write)
  "persistentvolumeclaims" (list "" $write)
  "poddisruptionbudgets" (list "policy" $write)
  "priorityclasses" (list "scheduling.k8s.io" $read)
  "runtimeclasses" (list "node.k8s.io" $read)
  "services" (list "" $write)
  "storageclasses" (list "storage.k8s.io" $read) }}
{{- if hasKey $synced $plural }}
- {apiGroups: [{{ first $access | quote }}], resources: [{{ $plural }}], verbs: {{ last $access | toJson }}}
{{- end }}
{{- end }}
{{- if not $synced.persistentvolumeclaims }}
# No namespace is deleted while it has a claim.
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list]}
{{- end }}
{{- if .Values.gateway.enabled }}
- {apiGroups: [""], resources: [pods/exec, pods/attach, pods/portforward], verbs: [get, create]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
{{- end }}
{{- if .Values.rbac.adoptVolumes }}
- {apiGroups: [""], resources: [persistentvolumes], verbs: [get, patch]}
{{- end }}
{{- range .Values.rbac.extraRules }}
- {{ toJson . }}
{{- end }}
{{- end -}}

{{- define "sublet.leaseRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, patch, delete]}
{{- end -}}

{{- define "sublet.dnsRules" -}}
- {apiGroups: [""], resources: [pods, services], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
{{- end -}}
