{{- $name := include "tenant.name" . }}
{{- $sleeps := (.Values.sleep).after }}
{{- /* On its second port the door also knows the tenants that have no outside address. */}}
{{- $target := ternary 6444 6443 (and (not (empty $sleeps)) (eq .Values.service.type "ClusterIP")) }}
apiVersion: v1
kind: Service
metadata:
  {{- include "tenant.metadata" (list . "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if and $sleeps (eq .Values.service.type "LoadBalancer") }}
  # The door's limit on strangers needs their addresses.
  externalTrafficPolicy: Local
  {{- end }}
  {{- if $sleeps }}
  selector: {app.kubernetes.io/name: sublet, app.kubernetes.io/component: door}
  {{- else }}
  selector: {{- include "tenant.selector" . | nindent 4 }}
  {{- end }}
  # Until it is ready, an API server answers 403 to users that it would allow, and no client retries that.
  publishNotReadyAddresses: false
  ports:
    - name: https
      port: 443
      targetPort: {{ $target }}
      {{- with .Values.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
  {{- with .Values.service.clusterIP }}
    - {name: advertised, port: 6443, targetPort: {{ $target }}}
  clusterIP: {{ quote . }}
  {{- end }}

{{- if $sleeps }}
{{- include "tenant.checkDoor" . }}
---
# For the door, and for Sublet, whose requests must not count as use.
apiVersion: v1
kind: Service
metadata: {{- include "tenant.metadata" (list . "-direct") | nindent 2 }}
spec:
  selector: {{- include "tenant.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: 6443}
{{- end }}

{{- $ingress := (.Values.passthrough).ingress | default dict }}
{{- $parents := (.Values.passthrough).parentRefs }}
{{- $hosts := (include "tenant.hostNames" . | fromJson).names }}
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
