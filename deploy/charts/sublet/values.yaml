image:
  repository: sublet
  # Left empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One is active and the others stand by, unless `config.shards` is above 1.
replicas: 2
# For 100 tenants with 10,000 pods. See docs/performance.md.
resources:
  requests: {cpu: 100m, memory: 128Mi}

# Sublet's config file. The chart adds `version`, `listen`, `leaseName`, this cluster as the super `main`, and what the
# keys below stand for. What is written here wins.
config: {}

# Secrets of this namespace to mount, each at /secrets/NAME: kubeconfigs for `config.pairs`, and CAs.
secrets: []

# Tenants are added by kubeconfig Secrets with the label tenancy.x-k8s.io/pair.
discovery:
  enabled: true
  # Besides Sublet's own. Whoever can write a Secret in one of them can run pods here, under any profile.
  namespaces: [tenants]

# True addresses, logs, exec, port-forward and metrics in tenants.
gateway:
  enabled: true
  # Where tenants' API servers reach the Service, as HOST or HOST:PORT. Left empty: its name in this cluster.
  address: ""
  # A Secret of the type kubernetes.io/tls. Left empty: Sublet makes its own certificates.
  tlsSecret: ""
  service:
    type: ClusterIP
    # Kubernetes 1.29 refuses a LoadBalancer on this one.
    port: 10250
    annotations: {}

# Cluster DNS for tenants' pods.
dns:
  enabled: true
  replicas: 2
  # Left empty: this cluster's own DNS.
  upstreams: []
  # Runs first in some of the tenants' pods, so that they have DNS from the start. Every node must be able to pull it.
  pauseImage: registry.k8s.io/pause:3.10
  resources:
    requests: {cpu: 50m, memory: 64Mi}

# Lets tenants sleep. It stands before those that have `sleep.after`, and wakes them.
door:
  enabled: false
  replicas: 2
  # A tenant's Service can lead only to a door in its own namespace. Left empty: `discovery.namespaces`, or Sublet's own.
  # One in Sublet's own namespace serves all pairs, those of `config.pairs` too.
  namespaces: []
  # What may be scaled there besides StatefulSets, such as tenantcontrolplanes.kamaji.clastix.io.
  workloads: []
  # One address for every name in `sleep.hosts`.
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: {cpu: 20m, memory: 64Mi}

rbac:
  create: true
  # What only `sublet adopt --volume` needs: to edit this cluster's PersistentVolumes.
  adoptVolumes: false
  extraRules: []

# On Kubernetes 1.30 and later: confine Sublet's writes to its own namespace and to tenants' copies.
admissionPolicy:
  enabled: true

# Keep tenants' pods from the routes on port 8080.
networkPolicy:
  enabled: true
  # NetworkPolicy peers that may call them besides the pods of other namespaces, such as a Prometheus outside.
  routesFrom: []

# Listen on IPv6 as well. Set it if pods' first address is one.
ipv6: false
# Leaves user and group IDs to OpenShift. Helm finds that out by itself, and `helm template` does not.
openShift: false

log:
  level: info
  format: text

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  rules: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # Added to all three, for their readers' selectors.
  labels: {}

# For all pods. Replicas are spread over nodes where that is possible.
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
