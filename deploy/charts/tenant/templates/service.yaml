{{- $name := include "tenant.name" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "tenant.metadata" (list . "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "tenant.selector" . | nindent 4 }}
  # Until it is ready, an API server answers 403 to users that it would allow, and no client retries that.
  publishNotReadyAddresses: false
  ports:
    - name: https
      port: 443
      targetPort: 6443
      {{- with .Values.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
  {{- with .Values.service.clusterIP }}
    - {name: advertised, port: 6443}
  clusterIP: {{ quote . }}
  {{- end }}

{{- $ingress := (.Values.passthrough).ingress | default dict }}
{{- $parents := (.Values.passthrough).parentRefs }}
{{- $hosts := list }}
{{- range .Values.service.hosts }}{{ if not (regexMatch "^[0-9.]+$|:" .) }}{{ $hosts = append $hosts . }}{{ end }}{{ end }}
{{- if and (or $ingress.className $parents) (not $hosts) }}
{{- fail "passthrough tells tenants apart by name; expected one in service.hosts" }}
{{- end }}

{{- if $ingress.className }}
{{- $unopened := dict
  "nginx.ingress.kubernetes.io/ssl-passthrough" "true"
  "haproxy.org/ssl-passthrough" "true"
  "haproxy-ingress.github.io/ssl-passthrough" "true"
  "route.openshift.io/termination" "passthrough" }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "tenant.metadata" (list . "") | nindent 2 }}
  annotations: {{- merge (deepCopy ($ingress.annotations | default dict)) $unopened | toYaml | nindent 4 }}
spec:
  ingressClassName: {{ quote $ingress.className }}
  rules:
    {{- range $hosts }}
    - host: {{ quote . }}
      http:
        paths:
          - pathType: ImplementationSpecific
            backend: {service: {name: {{ quote $name }}, port: {name: https}}}
    {{- end }}
{{- end }}

{{- if $parents }}
---
apiVersion: gateway.networking.k8s.io/{{ ternary "v1" "v1alpha2" (.Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/TLSRoute") }}
kind: TLSRoute
metadata: {{- include "tenant.metadata" (list . "") | nindent 2 }}
spec:
  parentRefs: {{ toJson $parents }}
  hostnames: {{ toJson $hosts }}
  rules:
    - backendRefs: [{name: {{ quote $name }}, port: 443}]
{{- end }}
