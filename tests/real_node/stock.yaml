# nginx, which looks its upstream up through kube-dns.
apiVersion: v1
kind: ConfigMap
metadata: {name: proxy}
data:
  passwd: "root:x:0:0::/:/bin/sh\n"
  group: "root:x:0:\n"
  nginx.conf: |
    daemon off;
    master_process off;
    user root;
    pid /tmp/pid;
    error_log stderr;
    events {}
    http {
      access_log off;
      client_body_temp_path /tmp; proxy_temp_path /tmp; fastcgi_temp_path /tmp; uwsgi_temp_path /tmp; scgi_temp_path /tmp;
      resolver kube-dns.kube-system.svc.cluster.local ipv6=off;
      server {
        listen 80;
        location / { set $upstream web.default.svc.cluster.local; proxy_pass http://$upstream; }
      }
    }
---
apiVersion: v1
kind: Pod
metadata: {name: proxy, labels: {app: proxy}}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: nginx
      image: lab.test/nginx:1
      command: [nginx, -e, stderr, -c, /config/nginx.conf]
      readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 2, timeoutSeconds: 10}
      volumeMounts:
        - {name: config, mountPath: /config}
        - {name: config, mountPath: /etc/passwd, subPath: passwd}
        - {name: config, mountPath: /etc/group, subPath: group}
  volumes: [{name: config, configMap: {name: proxy}}]
---
apiVersion: v1
kind: Service
metadata: {name: proxy}
spec: {type: NodePort, selector: {app: proxy}, ports: [{port: 80}]}
---
# An init container makes the Secret that the main one reads.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: redis}
rules: [{apiGroups: [""], resources: [secrets], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: redis}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: redis}
subjects: [{kind: ServiceAccount, name: default}]
---
apiVersion: v1
kind: Pod
metadata: {name: redis}
spec:
  terminationGracePeriodSeconds: 1
  initContainers:
    - name: secret-init
      image: KUBECTL
      command: [kubectl, create, secret, generic, redis, --from-literal=auth=made-here]
  containers:
    - name: app
      image: KUBECTL
      command: [sh, -c, "echo $PASSWORD; sleep 9999"]
      env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: redis, key: auth}}}]
---
# It reaches its API server with no name server at all.
apiVersion: v1
kind: Pod
metadata: {name: nameless}
spec:
  dnsPolicy: Default
  restartPolicy: OnFailure
  containers: [{name: app, image: KUBECTL, command: [kubectl, auth, whoami]}]
---
# Prometheus, with jobs like those of its community's chart.
apiVersion: v1
kind: ServiceAccount
metadata: {name: prometheus}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: prometheus}
rules:
  - {apiGroups: [""], resources: [nodes, nodes/metrics, services, pods, endpoints], verbs: [get, list, watch]}
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: prometheus}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: prometheus}
subjects: [{kind: ServiceAccount, name: prometheus, namespace: stock}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prometheus}
data:
  prometheus.yml: |
    global: {scrape_interval: 10s}
    scrape_configs:
      - job_name: nodes
        scheme: https
        tls_config: {insecure_skip_verify: true}
        bearer_token_file: &token /var/run/secrets/kubernetes.io/serviceaccount/token
        kubernetes_sd_configs: [{role: node}]
      - {job_name: cadvisor, metrics_path: /metrics/cadvisor, scheme: https, tls_config: {insecure_skip_verify: true}, bearer_token_file: *token, kubernetes_sd_configs: [{role: node}]}
      - {job_name: probes, metrics_path: /metrics/probes, scheme: https, tls_config: {insecure_skip_verify: true}, bearer_token_file: *token, kubernetes_sd_configs: [{role: node}]}
      - {job_name: resource, metrics_path: /metrics/resource, scheme: https, tls_config: {insecure_skip_verify: true}, bearer_token_file: *token, kubernetes_sd_configs: [{role: node}]}
      - job_name: api-server
        scheme: https
        tls_config: {ca_file: &ca /var/run/secrets/kubernetes.io/serviceaccount/ca.crt, server_name: kubernetes}
        bearer_token_file: *token
        kubernetes_sd_configs: &endpoints [{role: endpoints, namespaces: {names: [default]}}]
        relabel_configs: &api [{source_labels: [__meta_kubernetes_service_name], regex: kubernetes, action: keep}]
        metric_relabel_configs: [{action: drop}]
      - {job_name: api-server-by-address, scheme: https, tls_config: {ca_file: *ca}, bearer_token_file: *token, kubernetes_sd_configs: *endpoints, relabel_configs: *api, metric_relabel_configs: [{action: drop}]}
---
apiVersion: v1
kind: Pod
metadata: {name: prometheus, labels: {app: prometheus}}
spec:
  serviceAccountName: prometheus
  terminationGracePeriodSeconds: 1
  containers:
    - name: prometheus
      image: lab.test/prometheus:1
      command: [prometheus, --config.file=/config/prometheus.yml, --storage.tsdb.path=/tmp/data]
      volumeMounts: [{name: config, mountPath: /config}]
  volumes: [{name: config, configMap: {name: prometheus}}]
---
apiVersion: v1
kind: Service
metadata: {name: prometheus}
spec: {selector: {app: prometheus}, ports: [{port: 9090}]}
