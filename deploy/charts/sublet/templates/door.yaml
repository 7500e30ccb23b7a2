{{- $door := list . "door" }}
{{- $name := include "sublet.nameOf" $door }}
{{- range $namespace := (include "sublet.doorNamespaces" . | fromJson).doors }}
{{- $here := list $ $namespace }}
{{- $secrets := ternary $.Values.secrets list (eq $namespace $.Release.Namespace) }}
{{- $service := $.Values.door.service | default dict }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "sublet.doorMetadata" $here | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "sublet.doorMetadata" $here | nindent 2 }}
data:
  sublet.yaml: | {{- include "sublet.doorConfig" $here | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "sublet.doorMetadata" $here | nindent 2 }}
spec:
  replicas: {{ $.Values.door.replicas | default 2 }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "sublet.selector" $door | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "sublet.selector" $door | fromYaml) $.Values.podLabels | toYaml | nindent 8 }}
      {{- with $.Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "sublet.podSpec" $door | nindent 6 }}
      containers:
        - name: door
          {{- include "sublet.container" $ | nindent 10 }}
          args:
            - door
            - --config=/config/sublet.yaml
            - --super=main
            {{- include "sublet.logFlags" $ | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: https, containerPort: 6443}
            - {name: inside, containerPort: 6444}
          {{- if semverCompare ">=1.30.0-0" $.Capabilities.KubeVersion.Version }}
          # It lets callers in until every node has taken it out of the Services.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          resources: {{ toJson ($.Values.door.resources | default dict) }}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            {{- range $index, $secret := $secrets }}
            - {name: secret-{{ $index }}, mountPath: {{ print "/secrets/" $secret | quote }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        {{- range $index, $secret := $secrets }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ quote $secret }}}
        {{- end }}
---
{{ merge (dict "metadata" (dict "namespace" $namespace)) (include "sublet.budget" $door | fromYaml) | toYaml }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "sublet.doorMetadata" $here | nindent 2 }}
  {{- with $service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type | default "ClusterIP" }}
  {{- if eq ($service.type | default "") "LoadBalancer" }}
  # The limit on strangers needs their addresses.
  externalTrafficPolicy: Local
  {{- end }}
  selector: {{- include "sublet.selector" $door | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: 6443}
---
apiVersion: v1
kind: Service
metadata: {{- set (include "sublet.doorMetadata" $here | fromYaml) "name" (print (trunc 55 $name) "-metrics") | toYaml | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "sublet.selector" $door | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- if dig "networkPolicy" "enabled" true $.Values.AsMap }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "sublet.doorMetadata" $here | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "sublet.selector" $door | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- include "sublet.routesIngress" $ | nindent 4 }}
    - ports: [{port: 6443}, {port: 6444}]
{{- end }}
{{- end }}
