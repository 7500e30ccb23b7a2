{{- if .Values.dns.enabled }}
{{- $dns := list . "dns" }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "sublet.metadata" $dns | nindent 2 }}
data:
  sublet.yaml: | {{- include "sublet.dnsConfig" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "sublet.metadata" $dns | nindent 2 }}
spec:
  replicas: {{ .Values.dns.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "sublet.selector" $dns | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "sublet.selector" $dns | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "sublet.dnsConfig" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "sublet.podSpec" $dns | nindent 6 }}
      containers:
        - name: dns
          {{- include "sublet.container" . | nindent 10 }}
          args:
            - dns
            - --config=/config/sublet.yaml
            {{- include "sublet.logFlags" . | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: dns, containerPort: 1053, protocol: UDP}
            - {name: dns-tcp, containerPort: 1053}
          {{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
          # It answers on until every node has taken it out of the Service.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          resources: {{ toJson .Values.dns.resources }}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ include "sublet.nameOf" $dns }}}
---
{{ include "sublet.budget" $dns }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "sublet.metadata" $dns | nindent 2 }}
  annotations:
    # Running pods have its address for as long as they live, so a later install must find it again.
    helm.sh/resource-policy: keep
spec:
  selector: {{- include "sublet.selector" $dns | nindent 4 }}
  ports:
    - {name: dns, port: 53, targetPort: dns, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: dns-tcp}
    - {name: http, port: 8080, targetPort: http}
{{- end }}
