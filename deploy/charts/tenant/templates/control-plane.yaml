{{- $name := include "tenant.name" . }}
{{- $external := .Values.etcd.external | default dict }}
{{- include "tenant.checkSkew" . }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "tenant.metadata" (list . "-roles") | nindent 2 }}
data:
  roles.yaml: | {{- include "tenant.roles" . | nindent 4 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "tenant.metadata" (list . "") | nindent 2 }}
spec:
  serviceName: {{ $name | quote }}
  {{- with include "tenant.replicas" . }}
  replicas: {{ . }}
  {{- end }}
  # So that an upgrade replaces a pod that a bad flag keeps from starting.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "tenant.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "tenant.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        checksum/roles: {{ include "tenant.roles" . | sha256sum | quote }}
        {{- merge (deepCopy (.Values.podAnnotations | default dict)) (dict "kubectl.kubernetes.io/default-container" "api-server") | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "tenant.podSpec" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      # They start in this order, and stop in the reverse.
      initContainers:
        {{- if not $external.endpoints }}
        {{- include "tenant.etcd" . | trim | nindent 8 }}
        {{- end }}
        - name: api-server
          restartPolicy: Always
          image: {{ include "tenant.image" (list . "kube-apiserver") }}
          command:
            - kube-apiserver
            {{- if $external.endpoints }}
            - --etcd-servers={{ join "," $external.endpoints }}
            - {{ print "--etcd-prefix=" ($external.prefix | default (printf "/%s/%s" .Release.Namespace $name)) | quote }}
            {{- if $external.secret }}
            - --etcd-cafile=/etcd/ca.crt
            - --etcd-certfile=/etcd/tls.crt
            - --etcd-keyfile=/etcd/tls.key
            {{- end }}
            {{- else }}
            - --etcd-servers=http://127.0.0.1:2379
            {{- end }}
            - {{ print "--advertise-address=" (.Values.service.clusterIP | default "$(POD_IP)") | quote }}
            - --service-cluster-ip-range={{ include "tenant.serviceRange" . }}
            - --tls-cert-file=/keys/server.crt
            - --tls-private-key-file=/keys/server.key
            - --client-ca-file=/keys/ca.crt
            - --token-auth-file=/keys/tokens.csv
            - --authorization-mode=RBAC
            - --allow-privileged
            - --profiling=false
            - --shutdown-watch-termination-grace-period=2s
            - --service-account-issuer=https://kubernetes.default.svc.cluster.local
            - --service-account-jwks-uri=https://kubernetes.default.svc.cluster.local/openid/v1/jwks
            - --service-account-key-file=/keys/signer.key
            - --service-account-signing-key-file=/keys/signer.key
            - --kubelet-client-certificate=/keys/kubelet-client.crt
            - --kubelet-client-key=/keys/kubelet-client.key
            - --enable-aggregator-routing
            - --proxy-client-cert-file=/keys/front-client.crt
            - --proxy-client-key-file=/keys/front-client.key
            - --requestheader-client-ca-file=/keys/front-ca.crt
            - --requestheader-allowed-names=front-proxy-client
            - --requestheader-username-headers=X-Remote-User
            - --requestheader-group-headers=X-Remote-Group
            - --requestheader-extra-headers-prefix=X-Remote-Extra-
            {{- range .Values.apiServer.flags }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {{ include "tenant.goTuning" . }}
          ports:
            - {name: https, containerPort: 6443}
          startupProbe:
            httpGet: {scheme: HTTPS, port: 6443, path: /readyz}
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 300
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 6443, path: /readyz}
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {scheme: HTTPS, port: 6443, path: "/livez?exclude=etcd"}
            timeoutSeconds: 10
            failureThreshold: 8
          resources: {{ toJson .Values.apiServer.resources }}
          # The stock binary has this as a file capability, and cannot be started without it.
          securityContext: {{ include "tenant.confined" (list . "NET_BIND_SERVICE") }}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            {{- if $external.secret }}
            - {name: etcd-client, mountPath: /etcd, readOnly: true}
            {{- end }}
            {{- range .Values.apiServer.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
        - name: roles
          image: {{ include "tenant.image" (list . "kubectl") }}
          command:
            - kubectl
            - auth
            - reconcile
            - --kubeconfig=/keys/admin.kubeconfig
            - --filename=/roles/roles.yaml
            - --remove-extra-permissions
          resources: {{ toJson .Values.controllerManager.resources }}
          securityContext: {{ include "tenant.confined" (list .) }}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: roles, mountPath: /roles, readOnly: true}
      containers:
        - name: controller-manager
          image: {{ include "tenant.image" (list . "kube-controller-manager") }}
          command:
            - kube-controller-manager
            - --kubeconfig=/keys/controllers.kubeconfig
            - --use-service-account-credentials
            - --leader-elect=false
            - --secure-port=0
            - --controllers=*,-nodelifecycle
            - --root-ca-file=/keys/ca.crt
            - --service-account-private-key-file=/keys/signer.key
            - --cluster-signing-cert-file=/keys/ca.crt
            - --cluster-signing-key-file=/keys/ca.key
            # It insists on a folder that exists or that it can make.
            - --flex-volume-plugin-dir=/flex
            {{- range .Values.controllerManager.flags }}
            - {{ quote . }}
            {{- end }}
          env: [{{ include "tenant.goTuning" . }}]
          resources: {{ toJson .Values.controllerManager.resources }}
          securityContext: {{ include "tenant.confined" (list .) }}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: flex, mountPath: /flex, readOnly: true}
            {{- range .Values.controllerManager.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
        {{- if (.Values.scheduler).enabled }}
        - name: scheduler
          image: {{ include "tenant.image" (list . "kube-scheduler") }}
          command:
            - kube-scheduler
            - --kubeconfig=/keys/scheduler.kubeconfig
            - --leader-elect=false
            - --secure-port=0
            {{- range .Values.scheduler.flags }}
            - {{ quote . }}
            {{- end }}
          env: [{{ include "tenant.goTuning" . }}]
          resources: {{ toJson (.Values.scheduler.resources | default dict) }}
          securityContext: {{ include "tenant.confined" (list .) }}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            {{- range .Values.scheduler.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
        {{- end }}
        {{- if (.Values.backup).enabled }}
        {{- include "tenant.backup" . | nindent 8 }}
        {{- end }}
      volumes:
        - name: keys
          secret: {secretName: {{ $name }}-keys, defaultMode: 288}
        - name: roles
          configMap: {name: {{ $name }}-roles}
        - name: flex
          emptyDir: {}
        {{- with include "tenant.backupClaim" . }}
        - name: backups
          persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- end }}
        {{- if (.Values.restore).from }}
        - name: staged
          emptyDir: {}
        {{- end }}
        {{- with $external.secret }}
        - name: etcd-client
          secret: {secretName: {{ quote . }}, defaultMode: 288}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
  {{- if not $external.endpoints }}
  {{- if and (include "tenant.purger" .) .Values.purge.deleteVolumes }}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
  {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.etcd.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.etcd.storage | quote }}}
  {{- end }}
