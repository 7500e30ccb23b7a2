{{- $restores := (.Values.restore).from }}
{{- if and (.Values.etcd.external).endpoints (or (.Values.backup).enabled $restores) }}
{{- fail "backup and restore are for the chart's own etcd; expected neither with etcd.external, which has its own" }}
{{- end }}
{{- if and (include "tenant.backupClaim" .) (not (.Values.backup).existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "tenant.metadata" (list . "-backups") | nindent 2 }}
    app.kubernetes.io/component: backups
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  accessModes: [ReadWriteOnce]
  {{- with (.Values.backup).storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ (.Values.backup).storage | default "10Gi" | quote }}}
{{- end }}
