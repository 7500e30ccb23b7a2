{{- if dig "networkPolicy" "enabled" true .Values.AsMap }}
{{- range $component := ternary (list "syncer" "dns") (list "syncer") .Values.dns.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "sublet.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "sublet.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- include "sublet.routesIngress" $ | nindent 4 }}
    {{- if eq $component "dns" }}
    - ports: [{port: 1053, protocol: UDP}, {port: 1053}]
    {{- else if $.Values.gateway.enabled }}
    # Tenants' API servers may be anywhere, and each caller must prove who it is.
    - ports: [{port: 10250}]
    {{- end }}
{{- end }}
{{- end }}
