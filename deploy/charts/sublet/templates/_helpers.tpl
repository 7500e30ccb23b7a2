{{/* It leaves room for the longest suffix in a Service's name. */}}
{{- define "sublet.name" -}}
{{- $name := ternary .Release.Name (printf "sublet-%s" .Release.Name) (hasPrefix "sublet" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{/* These take the root context and a component: `syncer`, `dns` or `door`. */}}
{{- define "sublet.nameOf" -}}
{{- include "sublet.name" (index . 0) }}{{ if ne (index . 1) "syncer" }}-{{ index . 1 }}{{ end -}}
{{- end -}}

{{- define "sublet.selector" -}}
app.kubernetes.io/name: sublet
app.kubernetes.io/instance: {{ (index . 0).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end -}}

{{- define "sublet.labels" -}}
{{- $root := index . 0 -}}
{{ include "sublet.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "sublet.metadata" -}}
name: {{ include "sublet.nameOf" . }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels: {{- include "sublet.labels" . | nindent 2 }}
{{- end -}}

{{/* What all components' pods have, after their labels. */}}
{{- define "sublet.podSpec" -}}
{{- $root := index . 0 -}}
serviceAccountName: {{ include "sublet.nameOf" . }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- if not (or $root.Values.openShift ($root.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
  runAsUser: 65532
  runAsGroup: 65532
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "sublet.selector" . | nindent 8 }}
{{- range $key, $value := pick $root.Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{/* What all components' containers have. */}}
{{- define "sublet.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
startupProbe:
  httpGet: {port: http, path: /healthz}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 60
livenessProbe:
  httpGet: {port: http, path: /healthz}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {port: http, path: /readyz}
  periodSeconds: 2
  timeoutSeconds: 5
{{- end -}}

{{- define "sublet.logFlags" -}}
- --log-level={{ .Values.log.level }}
- --log-format={{ .Values.log.format }}
{{- end -}}

{{- define "sublet.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "sublet.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "sublet.selector" . | nindent 6 }}
{{- end -}}

{{- define "sublet.routesIngress" -}}
# The routes, for every namespace that is no tenant's.
- ports: [{port: 8080}]
  from:
    - namespaceSelector:
        matchExpressions: [{key: tenancy.x-k8s.io/cluster, operator: DoesNotExist}]
    {{- range (.Values.networkPolicy).routesFrom }}
    - {{ toJson . }}
    {{- end }}
{{- end -}}
