{{- if (.Values.purge).onUninstall }}
{{- $name := include "tenant.name" . }}
{{- $home := include "tenant.subletNamespace" . }}
{{- $sublet := include "tenant.subletName" . }}
{{- $inputs := list (omit .Values "paused" "profile") (include "tenant.subletImage" .) .Release.Namespace .Chart.Version }}
# It runs with Sublet's own account, and does nothing while the tenant is there.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-purge-{{ toJson $inputs | sha256sum | trunc 7 }}
  namespace: {{ quote $home }}
  labels: {{- include "tenant.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      annotations:
        config: {{ dict "version" 1 "supers" (dict "main" (dict "namespace" $home)) | toJson | quote }}
    spec:
      {{- include "tenant.podSpec" . | nindent 6 }}
      restartPolicy: Never
      serviceAccountName: {{ quote $sublet }}
      containers:
        - name: purge
          image: {{ include "tenant.subletImage" . }}
          args:
            - purge-uninstalled
            - {{ quote $name }}
            - --config=/config/sublet.yaml
            - --server=http://{{ $sublet }}.{{ $home }}.svc:8080
            {{- if .Values.purge.deleteVolumes }}
            - --delete-volumes
            {{- end }}
          resources: {{ include "tenant.toolResources" . }}
          securityContext: {{ include "tenant.confined" (list .) }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
      volumes:
        - name: config
          downwardAPI:
            items: [{path: sublet.yaml, fieldRef: {fieldPath: "metadata.annotations['config']"}}]
{{- end }}
