{{/* The pair's `sleep`. */}}
{{- define "tenant.sleep" -}}
{{- $name := .Release.Name -}}
{{- $namespace := .Release.Namespace -}}
{{- $start := toDate "2006-01-02" "2001-01-01" -}}
{{- $seconds := sub (dateModify .Values.sleep.after $start | unixEpoch) (unixEpoch $start) -}}
{{- if or (lt $seconds 5) (gt $seconds (mul 720 3600)) -}}
{{- fail (printf "sleep.after is %s; expected 5s to 720h, like 15m or 48h, or nothing" .Values.sleep.after) -}}
{{- end -}}
{{- $hosts := (include "tenant.hostNames" . | fromJson).names -}}
{{- if gt (len $hosts) 31 -}}
{{- fail "expected at most 31 names in service.hosts, with sleep.after" -}}
{{- end -}}
{{- if ne .Values.service.type "ClusterIP" }}{{ $hosts = append $hosts (printf "%s.%s.svc" $name $namespace) }}{{ end -}}
{{- toJson (dict
  "after" .Values.sleep.after
  "workload" (printf "%s/statefulset/%s" $namespace $name)
  "direct" (printf "%s-direct.%s.svc" $name $namespace)
  "hosts" (uniq $hosts)
  "tls" (dict "secret" (printf "%s/%s-keys" $namespace $name) "certificate" "server.crt" "key" "server.key")) -}}
{{- end -}}

{{/* Without a door the Service would lead nowhere. `helm template` cannot look. */}}
{{- define "tenant.checkDoor" -}}
{{- $sublet := include "tenant.subletName" . -}}
{{- $isFound := lookup "apps/v1" "Deployment" (include "tenant.subletNamespace" .) $sublet -}}
{{- if and $isFound (not (lookup "apps/v1" "Deployment" .Release.Namespace (print $sublet "-door"))) -}}
{{- fail (printf "sleep.after needs a door in the namespace %s; expected door.enabled in Sublet's chart" .Release.Namespace) -}}
{{- end -}}
{{- end -}}

{{/* Empty while Sublet has the say over `replicas`. That includes a tenant that it has yet to wake for good. */}}
{{- define "tenant.replicas" -}}
{{- $isAsleep := and
  (lookup "v1" "Service" .Release.Namespace (print .Release.Name "-direct"))
  (not (dig "spec" "replicas" 1 (lookup "apps/v1" "StatefulSet" .Release.Namespace .Release.Name))) -}}
{{- if not (or (.Values.sleep).after $isAsleep) }}1{{ end -}}
{{- end -}}
