{{- $name := include "tenant.name" . }}
{{- if has .Values.existingSecret (list (print $name "-keys") (print $name "-admin") (print $name "-sublet")) }}
{{- fail (printf "existingSecret names %s, which is the chart's own; expected another Secret" .Values.existingSecret) }}
{{- end }}
{{- $hours := (.Values.keys).validity | default "8760h" | regexFind "^[0-9]+h" | trimSuffix "h" | atoi }}
{{- if and (lt $hours 168) (not (.Values.keys).schedule) }}
{{- fail "a daily look could miss the time to renew; expected a keys.validity of at least 168h, or a keys.schedule" }}
{{- end }}
{{ include "tenant.keysAccount" (list . "-keys" dict) }}
---
{{- /* A Job cannot be edited, so another spec is another Job. So is another revision, for rollbacks. */}}
{{- $job := include "tenant.keysJob" (list . "install") }}
{{- $attempt := (.Values.restore).attempt | default 1 }}
apiVersion: batch/v1
kind: Job
metadata: {{- include "tenant.metadata" (list . (print "-keys-" (print $job $attempt " " .Release.Revision | sha256sum | trunc 8))) | nindent 2 }}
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
stops an upgrade to an image of Sublet's that cannot be pulled, before the control plane needs that.
*/}}
{{- $live := lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- if not (toJson $live | contains (include "tenant.subletImage" .)) }}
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
