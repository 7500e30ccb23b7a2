{{/* The config of `sublet run`. */}}
{{- define "sublet.config" -}}
{{- $name := include "sublet.name" . -}}
{{- $any := ternary "[::]" "0.0.0.0" .Values.ipv6 -}}
{{- $main := dict "namespace" .Release.Namespace -}}
{{- $config := dict "version" 1 "listen" (printf "%s:8080" $any) "leaseName" $name "supers" (dict "main" $main) -}}

{{- if .Values.dns.enabled -}}
{{- $dns := dict "service" (printf "%s-dns" $name) "listen" (printf "%s:1053" $any) "pauseImage" .Values.dns.pauseImage -}}
{{- with .Values.dns.upstreams }}{{ $_ := set $dns "upstreams" . }}{{ end -}}
{{- $_ := set $main "dns" $dns -}}
{{- end -}}

{{- if .Values.gateway.enabled -}}
{{- $address := .Values.gateway.address | default (printf "%s-gateway.%s.svc" $name .Release.Namespace) -}}
{{- if not (regexMatch "^([^:]+|\\[.*\\]):[0-9]+$" $address) -}}
{{- $host := regexMatch "^[^[]*:" $address | ternary (printf "[%s]" $address) $address -}}
{{- $address = printf "%s:%d" $host (int .Values.gateway.service.port) -}}
{{- end -}}
{{- $gateway := dict "listen" (printf "%s:10250" $any) "address" $address -}}
{{- if .Values.gateway.tlsSecret -}}
{{- $_ := set $gateway "tls" (dict "certificate" "/tls/tls.crt" "key" "/tls/tls.key") -}}
{{- end -}}
{{- $_ := set $config "gateway" $gateway -}}
{{- end -}}

{{- if (.Values.door).enabled -}}
{{- $_ := set $config "door" (dict "listen" (printf "%s:6443" $any) "listenInside" (printf "%s:6444" $any)) -}}
{{- end -}}

{{- $config = mustMergeOverwrite $config (deepCopy .Values.config) -}}

{{- if .Values.discovery.enabled -}}
{{- $places := $config.discovery | default list -}}
{{- range append .Values.discovery.namespaces .Release.Namespace | uniq -}}
{{- $places = append $places (dict "super" "main" "namespace" .) -}}
{{- end -}}
{{- $_ := set $config "discovery" $places -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}

{{/* `sublet dns` is told nothing of the pairs, so that no change to them restarts it. */}}
{{- define "sublet.dnsConfig" -}}
{{- $config := include "sublet.config" . | fromYaml -}}
{{- toYaml (dict "version" 1 "listen" $config.listen "supers" (dict "main" (pick $config.supers.main "namespace" "dns"))) -}}
{{- end -}}
