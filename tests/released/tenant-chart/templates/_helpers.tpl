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

{{/* Takes the capabilities to keep. */}}
{{- define "tenant.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL], add: {{ toJson . }}}
{{- end -}}

{{/* Takes the tenant's name, a server's URL, its CA and a token. */}}
{{- define "tenant.kubeconfig" -}}
{{- $name := index . 0 | quote -}}
apiVersion: v1
kind: Config
current-context: {{ $name }}
contexts:
  - name: {{ $name }}
    context: {cluster: {{ $name }}, user: {{ $name }}}
clusters:
  - name: {{ $name }}
    cluster:
      server: {{ index . 1 | quote }}
      certificate-authority-data: {{ index . 2 | b64enc }}
users:
  - name: {{ $name }}
    user: {token: {{ index . 3 | quote }}}
{{ end -}}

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
