{{/* Where doors run, and where they and the syncer may scale, as lists under `doors` and `served`. */}}
{{- define "sublet.doorNamespaces" -}}
{{- $doors := list -}}
{{- $served := list -}}
{{- if (.Values.door).enabled -}}
{{- $discovered := ternary .Values.discovery.namespaces list .Values.discovery.enabled -}}
{{- $doors = .Values.door.namespaces | default $discovered | default (list .Release.Namespace) | uniq -}}
{{- $served = ternary (concat $doors $discovered) $doors (has .Release.Namespace $doors) | uniq -}}
{{- end -}}
{{- toJson (dict "doors" $doors "served" $served) -}}
{{- end -}}

{{/* Takes the root context and a namespace. */}}
{{- define "sublet.doorMetadata" -}}
{{- set (include "sublet.metadata" (list (first .) "door") | fromYaml) "namespace" (last .) | toYaml -}}
{{- end -}}

{{/* Likewise. A door outside Sublet's namespace has none of its files, and knows only the tenants beside it. */}}
{{- define "sublet.doorConfig" -}}
{{- $config := include "sublet.config" (first .) | fromYaml -}}
{{- if ne (last .) (first .).Release.Namespace -}}
  {{- $own := pick $config "version" "listen" "leaseName" "patrol" "door" -}}
  {{- $_ := set $own "supers" (dict "main" (pick $config.supers.main "namespace" "qps")) -}}
  {{- $places := list -}}
  {{- range $config.discovery -}}
    {{- if and (eq (.namespace | default (last $)) (last $)) (not .kubeconfig) -}}
      {{- $places = append $places (merge (dict "namespace" (last $) "super" "main") .) -}}
    {{- end -}}
  {{- end -}}
  {{- $_ := set $own "discovery" $places -}}
  {{- $_ := set $own "defaults" (include "sublet.doorLayer" $config.defaults | fromJson) -}}
  {{- $_ := set $own "profiles" dict -}}
  {{- range $name, $profile := $config.profiles -}}
    {{- $_ := set $own.profiles $name (include "sublet.doorLayer" $profile | fromJson) -}}
  {{- end -}}
  {{- $config = $own -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}

{{/* What a door needs of a profile, or of the defaults. */}}
{{- define "sublet.doorLayer" -}}
{{- $layer := . | default dict -}}
{{- set (pick $layer "sleep") "tenant" (pick ($layer.tenant | default dict) "address") | toJson -}}
{{- end -}}

{{- define "sublet.scaleRules" -}}
{{- range prepend (.Values.door.workloads | default list) "statefulsets.apps" | uniq }}
{{- $parts := splitn "." 2 . }}
- {apiGroups: [{{ quote $parts._1 }}], resources: [{{ quote $parts._0 }}], verbs: [list, watch]}
- {apiGroups: [{{ quote $parts._1 }}], resources: [{{ print $parts._0 "/scale" | quote }}], verbs: [get, patch]}
{{- end }}
{{- end -}}
