{{- $name := include "tenant.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tenant.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "tenant.selector" . | nindent 4 }}
  # There is no other pod to send a request to, and an administrator must get in to mend what keeps this one unready.
  publishNotReadyAddresses: true
  ports:
    - {name: https, port: 443, targetPort: 6443}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-roles
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tenant.labels" . | nindent 4 }}
data:
  roles.yaml: | {{- include "tenant.roles" . | nindent 4 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tenant.labels" . | nindent 4 }}
spec:
  serviceName: {{ $name | quote }}
  replicas: 1
  # So that an upgrade replaces a pod that a bad flag keeps from starting.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "tenant.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tenant.selector" . | nindent 8 }}
      annotations:
        checksum/roles: {{ include "tenant.roles" . | sha256sum | quote }}
        kubectl.kubernetes.io/default-container: api-server
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      # They start in this order, and stop in the reverse.
      initContainers:
        - name: etcd
          restartPolicy: Always
          image: {{ printf "%s/etcd:%s" .Values.kubernetes.registry .Values.etcd.version | quote }}
          command:
            - etcd
            - --data-dir=/data/etcd
            - --listen-client-urls=http://127.0.0.1:2379
            - --advertise-client-urls=http://127.0.0.1:2379
            - --listen-peer-urls=http://127.0.0.1:2380
          resources: {{ toJson .Values.etcd.resources }}
          securityContext: {{- include "tenant.confined" list | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
        - name: api-server
          restartPolicy: Always
          image: {{ include "tenant.image" (list . "kube-apiserver") }}
          command:
            - kube-apiserver
            - --etcd-servers=http://127.0.0.1:2379
            - --advertise-address=$(POD_IP)
            - --service-cluster-ip-range={{ .Values.kubernetes.serviceRange }}
            - --tls-cert-file=/keys/server.crt
            - --tls-private-key-file=/keys/server.key
            - --client-ca-file=/keys/ca.crt
            - --token-auth-file=/keys/tokens.csv
            - --authorization-mode=RBAC
            - --allow-privileged
            - --profiling=false
            - --shutdown-watch-termination-grace-period=2s
            - --service-account-issuer=https://kubernetes.default.svc.cluster.local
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
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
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
          securityContext: {{- include "tenant.confined" (list "NET_BIND_SERVICE") | nindent 12 }}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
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
          securityContext: {{- include "tenant.confined" list | nindent 12 }}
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
          resources: {{ toJson .Values.controllerManager.resources }}
          securityContext: {{- include "tenant.confined" list | nindent 12 }}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: flex, mountPath: /flex, readOnly: true}
      volumes:
        - name: keys
          secret: {secretName: {{ $name }}-keys, defaultMode: 288}
        - name: roles
          configMap: {name: {{ $name }}-roles}
        - name: flex
          emptyDir: {}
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
