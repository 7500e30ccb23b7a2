{{/* Gives the rules of the kinds that some pair may sync, each once, as the keys of a map. */}}
{{- define "sublet.kindRules" -}}
{{- $kinds := include "sublet.kinds" . | fromYaml -}}
{{- $root := . -}}
{{- $config := .Values.config -}}
{{- $defaults := $config.defaults | default dict -}}
{{- $rules := dict -}}
{{- range $layer := concat (list $defaults) (values ($config.profiles | default dict)) ($config.pairs | default list) -}}
  {{- $layer = $layer | default dict -}}
  {{- $disabled := list -}}
  {{- range (ternary $layer.kinds $defaults.kinds (kindIs "map" $layer.kinds) | default dict).disabled -}}
    {{- $disabled = append $disabled (lower . | splitList "." | first) -}}
  {{- end -}}
  {{- $isIsolated := $layer.hardened -}}
  {{- if kindIs "map" $layer.network }}{{ $isIsolated = dig "isolate" true $layer.network }}{{ end -}}
  {{- /* It reads the Service of its tenant's API server, as every pair does that of DNS. */ -}}
  {{- if or $isIsolated $root.Values.dns.enabled -}}
    {{- $_ := set $rules (dict "apiGroups" (list "") "resources" (list "services") "verbs" (list "get" "list" "watch") | toJson) true -}}
  {{- end -}}
  {{- range $kind := $kinds -}}
    {{- $isOn := true -}}
    {{- range $kind.disabledBy }}{{ if has . $disabled }}{{ $isOn = false }}{{ end }}{{ end -}}
    {{- if or $isOn (and $isIsolated $kind.isolates) -}}
      {{- range $kind.rules }}{{ $_ := set $rules (toJson .) true }}{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $rules -}}
{{- end -}}

{{/* What `sublet run` needs in this cluster. A test holds it to what the program itself derives from the config. */}}
{{- define "sublet.rules" -}}
{{- range $rule, $_ := include "sublet.kindRules" . | fromJson }}
- {{ $rule }}
{{- end }}
- {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [get, list, watch, create]}
{{- /* Rancher's admission wants it of whoever sets Pod Security labels. */}}
- {apiGroups: [management.cattle.io], resources: [projects], verbs: [updatepsa]}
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
