{{- /*
The keys Job fills these two, and makes NAME-keys, so no render has a key. But where Helm installed version 1, which
rendered all three, it would delete what is left out. So there they are rendered as they are.
*/}}
{{- $name := include "tenant.name" . }}
{{- $keys := lookup "v1" "Secret" .Release.Namespace (printf "%s-keys" $name) }}
{{- $isHelms := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $keys }}

{{- /* It runs no node life-cycle controller, so nothing reads heartbeats. */}}
{{- $pair := dict "tenancy.x-k8s.io/pair" $name "tenancy.x-k8s.io/heartbeat" "false" }}
{{- with .Values.profile }}{{ $_ := set $pair "tenancy.x-k8s.io/profile" . }}{{ end }}
{{- if (.Values.scheduler).enabled }}{{ $_ := set $pair "tenancy.x-k8s.io/scheduler" "tenant" }}{{ end }}
{{- if .Values.paused }}{{ $_ := set $pair "tenancy.x-k8s.io/paused" "true" }}{{ end }}
{{- if (.Values.backup).enabled }}
{{- $_ := set $pair "tenancy.x-k8s.io/backup-period" (.Values.backup.every | default "24h") }}
{{- end }}

{{- range $suffix := list "-admin" "-sublet" (ternary "-keys" "" (ne $isHelms "")) | compact }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "tenant.metadata" (list $ $suffix) | nindent 2 }}
    {{- if eq $suffix "-sublet" }}
    {{- toYaml $pair | nindent 4 }}
    {{- end }}
  {{- if ne $suffix "-keys" }}
  annotations:
    argocd.argoproj.io/sync-options: Replace=false
    {{- if and (eq $suffix "-sublet") ($.Values.sleep).after }}
    tenancy.x-k8s.io/sleep: {{ include "tenant.sleep" $ | quote }}
    {{- end }}
  {{- end }}
{{- if $isHelms }}
data: {{ (lookup "v1" "Secret" $.Release.Namespace (print $name $suffix)).data | default dict | toJson }}
{{- end }}
{{- end }}
