{{- define "sublet.monitoringMetadata" -}}
{{- $metadata := include "sublet.metadata" (list . "syncer") | fromYaml -}}
{{- $_ := merge $metadata.labels .Values.monitoring.labels -}}
{{- toYaml $metadata -}}
{{- end -}}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "sublet.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sublet
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  {{- with (include "sublet.doorNamespaces" . | fromJson).doors }}
  namespaceSelector:
    matchNames: {{ append . $.Release.Namespace | uniq | toJson }}
  {{- end }}
  endpoints:
    - port: http
{{- end }}

{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "sublet.monitoringMetadata" . | nindent 2 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
{{- $metadata := include "sublet.monitoringMetadata" . | fromYaml }}
{{- $_ := set $metadata "name" (printf "%s-dashboard" $metadata.name) }}
{{- $_ := set $metadata.labels "grafana_dashboard" "1" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- toYaml $metadata | nindent 2 }}
data:
  sublet.json: | {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
