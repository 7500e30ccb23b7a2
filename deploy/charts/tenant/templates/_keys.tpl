{{/* Takes the root context, a suffix, and annotations. Gives an account that reaches only this tenant's own, by name. */}}
{{- define "tenant.keysAccount" -}}
{{- $root := index . 0 -}}
{{- $name := $root.Release.Name -}}
{{- $account := print $name (index . 1) -}}
{{- $metadata := include "tenant.metadata" (list $root (index . 1)) | fromYaml -}}
{{- with index . 2 }}{{ $_ := set $metadata "annotations" . }}{{ end -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-keys], verbs: [get, create, patch]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-admin, {{ $name }}-sublet], verbs: [get, patch]}
  {{- with $root.Values.existingSecret }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ quote . }}], verbs: [get]}
  {{- end }}
  {{- if ne $root.Values.service.type "ClusterIP" }}
  - {apiGroups: [""], resources: [services], resourceNames: [{{ quote $name }}], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end -}}

{{/* Takes the root context, and `install`, `renew` or `protect`. Gives a Job's spec. */}}
{{- define "tenant.keysJob" -}}
{{- $root := index . 0 -}}
{{- $task := index . 1 -}}
{{- $values := $root.Values -}}
{{- $restores := and (eq $task "install") (regexMatch "[0-9]$" (($values.restore).from | default "")) -}}
backoffLimit: 10
template:
  metadata:
    labels: {app.kubernetes.io/name: sublet-tenant-keys, app.kubernetes.io/instance: {{ quote $root.Release.Name }}}
    # The Job's name follows from this spec, so it runs again when the Service's address changes.
    annotations: {checksum/service: {{ toJson $values.service | sha256sum | quote }}}
  spec:
    {{- include "tenant.podSpec" $root | nindent 4 }}
    restartPolicy: Never
    serviceAccountName: {{ $root.Release.Name }}-{{ ternary "protect" "keys" (eq $task "protect") }}
    containers:
      - name: keys
        image: {{ include "tenant.subletImage" $root }}
        args:
          - tenant
          - keys
          - {{ quote $root.Release.Name }}
          - --namespace={{ $root.Release.Namespace }}
          - --validity={{ ($values.keys).validity | default "8760h" }}
          {{- range $values.service.hosts }}
          - {{ print "--host=" . | quote }}
          {{- end }}
          {{- with $values.service.clusterIP }}
          - {{ print "--cluster-ip=" . | quote }}
          {{- end }}
          {{- if eq $task "renew" }}
          - --renew-only
          {{- else if $values.existingSecret }}
          - --existing-secret={{ $values.existingSecret }}
          {{- end }}
          {{- $isPassedThrough := or (($values.passthrough).ingress).className ($values.passthrough).parentRefs }}
          {{- with $values.service.outsidePort | default (and $isPassedThrough 443) }}
          - --port={{ . }}
          {{- end }}
          {{- if ne $values.service.type "ClusterIP" }}
          - --exposed
          {{- end }}
          {{- /* Tenants with node ports may share a host. */}}
          {{- $isNamed := has ($values.service.hosts | default (list "") | first) (include "tenant.hostNames" $root | fromJson).names }}
          {{- if and ($values.sleep).after (or (eq $values.service.type "NodePort") (not $isNamed)) }}
          - --send-own-name
          {{- end }}
          {{- if eq $task "protect" }}
          - --protect-only
          {{- end }}
          {{- if $restores }}
          - --restore-from={{ $values.restore.from }}
          {{- end }}
        env:
          - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
        resources: {{ include "tenant.toolResources" $root }}
        securityContext: {{ include "tenant.confined" (list $root) }}
        terminationMessagePolicy: FallbackToLogsOnError
    {{- if $restores }}
        volumeMounts:
          - {name: backups, mountPath: /backups, readOnly: true}
    volumes:
      - {name: backups, persistentVolumeClaim: {claimName: {{ include "tenant.backupClaim" $root | quote }}}}
    # The volume may take only one node.
    affinity:
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {{- include "tenant.selector" $root | nindent 16 }}
    {{- end }}
{{- end -}}
