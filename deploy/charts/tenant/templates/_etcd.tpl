{{/* The init containers that ready etcd's data, and then etcd. */}}
{{- define "tenant.etcd" -}}
{{- $image := printf "%s/etcd:%s" .Values.kubernetes.registry .Values.etcd.version | quote -}}
{{- $restores := (.Values.restore).from -}}
{{- if $restores }}
# A restore needs etcd's own tool, so Sublet's program is taken to that image.
- name: stage
  image: {{ include "tenant.subletImage" . }}
  args: [tenant, stage, /staged]
  resources: {{ include "tenant.toolResources" . }}
  securityContext: {{ include "tenant.confined" (list .) }}
  volumeMounts:
    - {name: staged, mountPath: /staged}
{{- end }}
{{- /* An image that is only guessed must not keep a tenant with the values of version 1 from starting. */}}
{{- if or (include "tenant.knownSubletImage" .) (include "tenant.backupClaim" .) $restores }}
- name: prepare
  {{- if $restores }}
  image: {{ $image }}
  command: [/staged/loader, --library-path, /staged, /staged/sublet]
  resources: {{ toJson .Values.etcd.resources }}
  {{- else }}
  image: {{ include "tenant.subletImage" . }}
  resources: {{ include "tenant.toolResources" . }}
  {{- end }}
  args:
    - tenant
    - prepare
    - --kubernetes={{ .Values.kubernetes.version | default .Chart.AppVersion }}
    - --etcd={{ .Values.etcd.version }}
    - {{ print "--address=" (.Values.service.clusterIP | default "$(POD_IP)") | quote }}
    - --service-range={{ include "tenant.serviceRange" . }}
    {{- if $restores }}
    - --restore-from={{ $restores }}
    - --attempt={{ .Values.restore.attempt | default 1 }}
    {{- end }}
  env:
    - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
  securityContext: {{ include "tenant.confined" (list .) }}
  terminationMessagePolicy: FallbackToLogsOnError
  volumeMounts:
    - {name: data, mountPath: /data}
    {{- if include "tenant.backupClaim" . }}
    - {name: backups, mountPath: /backups}
    {{- end }}
    {{- if $restores }}
    - {name: staged, mountPath: /staged, readOnly: true}
    {{- end }}
{{- end }}
- name: etcd
  restartPolicy: Always
  image: {{ $image }}
  command:
    - etcd
    - --data-dir=/data/etcd
    - --listen-client-urls=http://127.0.0.1:2379
    - --advertise-client-urls=http://127.0.0.1:2379
    - --listen-peer-urls=http://127.0.0.1:2380
    {{- range .Values.etcd.flags }}
    - {{ quote . }}
    {{- end }}
  env: [{{ include "tenant.goTuning" . }}]
  resources: {{ toJson .Values.etcd.resources }}
  securityContext: {{ include "tenant.confined" (list .) }}
  volumeMounts:
    - {name: data, mountPath: /data}
{{- end -}}

{{- define "tenant.backup" -}}
- name: backup
  image: {{ include "tenant.subletImage" . }}
  args:
    - tenant
    - backup
    - --every={{ .Values.backup.every | default "24h" }}
    - --keep={{ .Values.backup.keep | default 7 }}
  env:
    - {name: KUBECONFIG, value: /keys/admin.kubeconfig}
  resources: {{ include "tenant.toolResources" . }}
  securityContext: {{ include "tenant.confined" (list .) }}
  volumeMounts:
    - {name: backups, mountPath: /backups}
    - {name: data, mountPath: /data, readOnly: true}
    - {name: keys, mountPath: /keys, readOnly: true}
{{- end -}}

{{/* Helm can say so before the control plane stops. `prepare` sees to the rest. */}}
{{- define "tenant.checkSkew" -}}
{{- $wanted := semver (.Values.kubernetes.version | default .Chart.AppVersion) -}}
{{- $live := lookup "apps/v1" "StatefulSet" .Release.Namespace .Release.Name -}}
{{- if dig "status" "readyReplicas" 0 $live -}}
{{- range $live.spec.template.spec.initContainers -}}
{{- $minor := regexFind ":v1\\.[0-9]+" .image | trimPrefix ":v1." | atoi -}}
{{- if and (eq .name "api-server") $minor (gt (sub $wanted.Minor $minor) 1) -}}
{{- fail (printf "the tenant runs Kubernetes 1.%d; expected a kubernetes.version of at most 1.%d" $minor (add1 $minor)) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
