{{- $name := include "tenant.name" . }}
{{ include "tenant.keysAccount" (list . "-keys" dict) }}
---
{{- /* A Job cannot be edited, so another spec is another Job. */}}
{{- $job := include "tenant.keysJob" (list . "install") }}
{{- $attempt := (.Values.restore).attempt | default 1 }}
apiVersion: batch/v1
kind: Job
metadata: {{- include "tenant.metadata" (list . (print "-keys-" (print $job $attempt | sha256sum | trunc 8))) | nindent 2 }}
spec: {{- $job | nindent 2 }}
---
{{- $spread := adler32sum (print .Release.Namespace $name) | atoi }}
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "tenant.metadata" (list . (trunc (sub 52 (len $name) | int) "-keys")) | nindent 2 }}
spec:
  schedule: {{ (.Values.keys).schedule | default (printf "%d %d * * *" (mod $spread 60) (mod (div $spread 60) 24)) | quote }}
  concurrencyPolicy: Replace
  successfulJobsHistoryLimit: 0
  jobTemplate:
    spec: {{- include "tenant.keysJob" (list . "renew") | nindent 6 }}

{{- /*
Argo CD would prune the keys that version 1 rendered before the Job above could mark them, and runs this first. It also
stops an upgrade that has no image of Sublet's before the control plane needs that.
*/}}
{{- if not (and (lookup "v1" "ConfigMap" .Release.Namespace (print $name "-roles")) (include "tenant.knownSubletImage" .)) }}
{{- $hook := dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $job := include "tenant.keysJob" (list . "protect") }}
---
{{ include "tenant.keysAccount" (list . "-protect" (merge (dict "helm.sh/hook-weight" "-1") $hook)) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "tenant.metadata" (list . (print "-protect-" (sha256sum $job | trunc 5))) | nindent 2 }}
  annotations: {{ toJson $hook }}
spec: {{- $job | nindent 2 }}
{{- end }}
