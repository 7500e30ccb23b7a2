{{- $name := include "tenant.name" . }}
{{- $home := include "tenant.subletNamespace" . }}
{{- $sublet := include "tenant.subletName" . }}
{{- $pod := include "tenant.purger" . | default "{}" | fromJson }}
{{- if $pod }}
# It runs with Sublet's own account, and does nothing while the tenant is there.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-purge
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
      {{- pick $pod "serviceAccountName" "securityContext" "imagePullSecrets" "nodeSelector" "tolerations" | toYaml | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: purge
          image: {{ (first $pod.containers).image | quote }}
          args:
            - purge-uninstalled
            - {{ quote $name }}
            - --config=/config/sublet.yaml
            - --server=http://{{ $sublet }}.{{ $home }}.svc:8080
            {{- if .Values.purge.deleteVolumes }}
            - --delete-volumes
            {{- end }}
          resources: {{ include "tenant.toolResources" . }}
          securityContext: {{ (first $pod.containers).securityContext | toJson }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
      volumes:
        - name: config
          downwardAPI:
            items: [{path: sublet.yaml, fieldRef: {fieldPath: "metadata.annotations['config']"}}]
{{- end }}
