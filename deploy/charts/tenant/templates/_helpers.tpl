{{- define "tenant.name" -}}
{{- if not (regexMatch "^[a-z]([-a-z0-9]{0,47}[a-z0-9])?$" .Release.Name) -}}
{{- fail (printf "the release's name %q names a Service and a pair; expected at most 49 of a-z, 0-9 and -, the first a letter" .Release.Name) -}}
{{- end -}}
{{- .Release.Name -}}
{{- end -}}

{{- define "tenant.selector" -}}
app.kubernetes.io/name: sublet-tenant
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tenant.labels" -}}
{{ include "tenant.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes the root context and a program's name. */}}
{{- define "tenant.image" -}}
{{- $root := index . 0 -}}
{{- printf "%s/%s:%s" $root.Values.kubernetes.registry (index . 1) ($root.Values.kubernetes.version | default $root.Chart.AppVersion) | quote -}}
{{- end -}}

{{/* Takes the root context and a suffix. */}}
{{- define "tenant.metadata" -}}
{{- $root := index . 0 -}}
name: {{ printf "%s%s" $root.Release.Name (index . 1) | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- include "tenant.labels" $root | nindent 2 }}
{{- end -}}

{{/* Here and elsewhere a default is repeated, as `helm upgrade --reuse-values` has none for a newer value. */}}
{{- define "tenant.subletNamespace" }}{{ (.Values.sublet).namespace | default "sublet-system" }}{{ end -}}
{{- define "tenant.subletName" }}{{ (.Values.sublet).name | default "sublet" }}{{ end -}}

{{/* Empty unless it is given, or Helm can look it up. */}}
{{- define "tenant.knownSubletImage" -}}
{{- if (.Values.sublet).image -}}
{{- .Values.sublet.image -}}
{{- else -}}
{{- with lookup "apps/v1" "Deployment" (include "tenant.subletNamespace" .) (include "tenant.subletName" .) -}}
{{- (first .spec.template.spec.containers).image -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "tenant.subletImage" -}}
{{- include "tenant.knownSubletImage" . | default (printf "sublet:%s" (.Chart.Version | splitList "+" | first)) | quote -}}
{{- end -}}

{{/* Empty unless `helm uninstall` is to purge. `helm template` finds no Sublet, and so renders nothing that deletes. */}}
{{- define "tenant.purger" -}}
{{- with and (.Values.purge).onUninstall (lookup "apps/v1" "Deployment" (include "tenant.subletNamespace" .) (include "tenant.subletName" .)) -}}
{{- toJson .spec.template.spec -}}
{{- end -}}
{{- end -}}

{{- define "tenant.serviceRange" -}}
{{- $range := .Values.kubernetes.serviceRange -}}
{{- if and .Values.ipv6 (eq $range "10.96.0.0/16") }}fd00:10:96::/108{{ else }}{{ $range }}{{ end -}}
{{- end -}}

{{/* Empty if there is none. */}}
{{- define "tenant.backupClaim" -}}
{{- if (.Values.backup).existingClaim -}}
{{- .Values.backup.existingClaim -}}
{{- else if or (.Values.backup).enabled (regexMatch "[0-9]$" ((.Values.restore).from | default "")) -}}
{{- .Release.Name }}-backups
{{- end -}}
{{- end -}}

{{/* What all the chart's pods have. */}}
{{- define "tenant.podSpec" -}}
{{- $context := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") "fsGroupChangePolicy" "OnRootMismatch" -}}
{{- if not (or .Values.openShift (.Capabilities.APIVersions.Has "security.openshift.io/v1")) -}}
{{- $context = merge $context (dict "runAsUser" 65532 "runAsGroup" 65532 "fsGroup" 65532) -}}
{{- end -}}
{{- range $key, $value := .Values.podSecurityContext }}{{ $_ := set $context $key $value }}{{ end -}}
enableServiceLinks: false
securityContext: {{ toJson $context }}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Takes the root context, and then the capabilities to keep. */}}
{{- define "tenant.confined" -}}
{{- $capabilities := dict "drop" (list "ALL") "add" (rest .) -}}
{{- $context := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" $capabilities -}}
{{- range $key, $value := (first .).Values.securityContext }}{{ $_ := set $context $key $value }}{{ end -}}
{{- toJson $context -}}
{{- end -}}

{{/* For what runs Sublet's image. A limit lets it pass a ResourceQuota. */}}
{{- define "tenant.toolResources" -}}
{requests: {cpu: 10m, memory: 16Mi}, limits: {cpu: 1, memory: 256Mi}}
{{- end -}}

{{/* Collecting garbage sooner saves a sixth of an idle control plane's memory. */}}
{{- define "tenant.goTuning" -}}
{name: GOGC, value: "50"}
{{- end -}}

{{/* The RBAC objects inside the tenant. */}}
{{- define "tenant.roles" -}}
{{ .Files.Get "files/sublet-roles.yaml" | required "files/sublet-roles.yaml is missing" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sublet-extra
rules: {{ toJson .Values.subletRules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sublet-extra
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sublet-extra}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: sublet}
---
# Sublet's gateway asks the tenant whether the API server may use the kubelet API.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-apiserver-kubelet-client
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kubelet-api-admin"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: kube-apiserver-kubelet-client}
{{- end -}}

{{/* The names among `service.hosts`, as a list under `names`. */}}
{{- define "tenant.hostNames" -}}
{{- $names := list -}}
{{- range .Values.service.hosts }}{{ if not (regexMatch "^[0-9.]+$|:" .) }}{{ $names = append $names . }}{{ end }}{{ end -}}
{{- toJson (dict "names" $names) -}}
{{- end -}}
