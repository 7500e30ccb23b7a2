{{- /* Takes the root context, a name, a namespace or "" for the cluster, rules and subjects. */}}
{{- define "sublet.sleepGrant" -}}
{{- $metadata := dict "name" (index . 1) "labels" (include "sublet.labels" (list (first .) "door") | fromYaml) }}
{{- with index . 2 }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- $kind := ternary "ClusterRole" "Role" (empty (index . 2)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- index . 3 | fromYamlArray | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $metadata.name }}}
subjects: {{ toJson (index . 4) }}
{{- end }}

{{- $namespaces := include "sublet.doorNamespaces" . | fromJson }}
{{- if and .Values.rbac.create $namespaces.doors }}
{{- $name := include "sublet.name" . }}
{{- $home := .Release.Namespace }}
{{- $syncer := dict "kind" "ServiceAccount" "name" $name "namespace" $home }}
{{- $doors := list }}
{{- range $namespaces.doors }}
{{- $doors = append $doors (dict "kind" "ServiceAccount" "name" (print $name "-door") "namespace" .) }}
{{- end }}

{{- $reads := `- {apiGroups: [""], resources: [namespaces, pods], verbs: [list, watch]}` }}
{{ include "sublet.sleepGrant" (list . (printf "%s:%s-door" $home $name) "" $reads $doors) }}
{{- $records := `- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, get, list, patch, watch]}` }}
{{ include "sublet.sleepGrant" (list . (print $name "-sleep") $home $records (append $doors $syncer)) }}

{{- range $namespace := $namespaces.served }}
{{- $serving := list }}
{{- range $doors }}{{ if has .namespace (list $namespace $home) }}{{ $serving = append $serving . }}{{ end }}{{ end }}
{{- $secrets := `- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}` }}
{{ include "sublet.sleepGrant" (list $ (print $name "-door") $namespace $secrets $serving) }}
{{ include "sublet.sleepGrant" (list $ (print $name "-scale") $namespace (include "sublet.scaleRules" $) (append $serving $syncer)) }}
{{- end }}
{{- end }}
