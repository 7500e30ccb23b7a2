# The release's name is the name of the tenant's Service, and of its pair in Sublet.

# One of the `profiles` in Sublet's config.
profile: ""
# Stops syncing for this tenant. Its pods run on.
paused: false

kubernetes:
  # Has kube-apiserver, kube-controller-manager, kubectl and etcd.
  registry: registry.k8s.io
  # Left empty: the chart's appVersion.
  version: ""
  # It cannot be changed later.
  serviceRange: 10.96.0.0/16
imagePullSecrets: []

etcd:
  version: 3.6.5-0
  storage: 4Gi
  # Left empty: the default class.
  storageClass: ""
  resources:
    requests: {cpu: 50m, memory: 128Mi}
apiServer:
  flags: []
  resources:
    requests: {cpu: 100m, memory: 384Mi}
controllerManager:
  flags: []
  resources:
    requests: {cpu: 50m, memory: 96Mi}

service:
  type: ClusterIP
  annotations: {}
  # Names and IP addresses under which users reach the Service's port 443. The admin's kubeconfig names the first.
  hosts: []

# RBAC rules that Sublet needs in this tenant besides the built-in ones, as for custom resources.
subletRules: []

nodeSelector: {}
tolerations: []
priorityClassName: ""
