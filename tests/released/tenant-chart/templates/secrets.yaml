{{- $name := include "tenant.name" . }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}

{{- /* The CAs, the signing key and the tokens are made once. Each upgrade issues the other certificates anew. */}}
{{- $keys := dict }}
{{- range $key, $value := (lookup "v1" "Secret" .Release.Namespace (printf "%s-keys" $name)).data }}
{{- $_ := set $keys $key (b64dec $value) }}
{{- end }}
{{- if not $keys }}
{{- range $authority := list "ca" "front-ca" }}
{{- $made := genCA (printf "%s-%s" $name $authority) 3650 }}
{{- $_ := set $keys (printf "%s.crt" $authority) $made.Cert }}
{{- $_ := set $keys (printf "%s.key" $authority) $made.Key }}
{{- end }}
{{- range $user := list "admin" "controllers" "sublet" }}
{{- $_ := set $keys (printf "%s.token" $user) (randAlphaNum 40) }}
{{- end }}
{{- $_ := set $keys "signer.key" (genPrivateKey "ecdsa") }}
{{- end }}
{{- $ca := buildCustomCert (get $keys "ca.crt" | b64enc) (get $keys "ca.key" | b64enc) }}
{{- $frontCA := buildCustomCert (get $keys "front-ca.crt" | b64enc) (get $keys "front-ca.key" | b64enc) }}

{{- $ips := list "127.0.0.1" }}
{{- $names := list $host "localhost" "kubernetes" "kubernetes.default" "kubernetes.default.svc" "kubernetes.default.svc.cluster.local" }}
{{- range .Values.service.hosts }}
{{- if regexMatch "^[0-9.]+$|:" . }}{{ $ips = append $ips . }}{{ else }}{{ $names = append $names . }}{{ end }}
{{- end }}
{{- range $file, $issued := dict
  "server" (genSignedCert "kube-apiserver" $ips $names 3650 $ca)
  "kubelet-client" (genSignedCert "kube-apiserver-kubelet-client" nil nil 3650 $ca)
  "front-client" (genSignedCert "front-proxy-client" nil nil 3650 $frontCA) }}
{{- $_ := set $keys (printf "%s.crt" $file) $issued.Cert }}
{{- $_ := set $keys (printf "%s.key" $file) $issued.Key }}
{{- end }}

{{- $local := "https://127.0.0.1:6443" }}
{{- range $user := list "admin" "controllers" }}
{{- $kubeconfig := include "tenant.kubeconfig" (list $name $local $ca.Cert (get $keys (printf "%s.token" $user))) }}
{{- $_ := set $keys (printf "%s.kubeconfig" $user) $kubeconfig }}
{{- end }}
{{- $_ := set $keys "tokens.csv" (printf
  "%s,admin,admin,system:masters\n%s,system:kube-controller-manager,controllers\n%s,sublet,sublet\n"
  (get $keys "admin.token") (get $keys "controllers.token") (get $keys "sublet.token")) }}

{{- $outside := $local }}
{{- with first .Values.service.hosts }}
{{- $outside = printf (ternary "https://[%s]" "https://%s" (contains ":" .)) . }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-keys
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tenant.labels" . | nindent 4 }}
data:
  {{- range $key, $value := $keys }}
  {{ $key }}: {{ b64enc $value }}
  {{- end }}
---
# For the tenant's administrator.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-admin
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tenant.labels" . | nindent 4 }}
data:
  kubeconfig: {{ include "tenant.kubeconfig" (list $name $outside $ca.Cert (get $keys "admin.token")) | b64enc }}
---
# For Sublet, which discovers it by its label.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-sublet
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tenant.labels" . | nindent 4 }}
    tenancy.x-k8s.io/pair: {{ $name | quote }}
    {{- with .Values.profile }}
    tenancy.x-k8s.io/profile: {{ quote . }}
    {{- end }}
    {{- if .Values.paused }}
    tenancy.x-k8s.io/paused: "true"
    {{- end }}
data:
  value: {{ include "tenant.kubeconfig" (list $name (printf "https://%s" $host) $ca.Cert (get $keys "sublet.token")) | b64enc }}
