{{- /* Takes the root context, a component, `Role` or `ClusterRole`, and its rules. */}}
{{- define "sublet.grant" -}}
{{- $root := index . 0 }}
{{- $kind := index . 2 }}
{{- $account := include "sublet.nameOf" . }}
{{- $metadata := include "sublet.metadata" . | fromYaml }}
{{- if eq $kind "ClusterRole" }}
{{- $_ := set (unset $metadata "namespace") "name" (printf "%s:%s" $root.Release.Namespace $account) }}
{{- end }}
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
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}

{{- range $component := ternary (list "syncer" "dns") (list "syncer") .Values.dns.enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "sublet.metadata" (list $ $component) | nindent 2 }}
{{- end }}

{{- if .Values.rbac.create }}
{{ include "sublet.grant" (list . "syncer" "ClusterRole" (include "sublet.rules" .)) }}
{{ include "sublet.grant" (list . "syncer" "Role" (include "sublet.leaseRules" .)) }}
{{- if .Values.dns.enabled }}
{{ include "sublet.grant" (list . "dns" "ClusterRole" (include "sublet.dnsRules" .)) }}
{{- end }}
{{- end }}
