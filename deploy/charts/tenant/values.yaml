# The release's name is the name of the tenant's Service, and of its pair in Sublet.

# One of the `profiles` in Sublet's config.
profile: ""
# Stops syncing for this tenant. Its pods run on.
paused: false

sleep:
  # Such as 15m. Its control plane then stops when it has been idle so long. Sublet's chart needs `door.enabled`.
  after: ""

# Sublet's own release. Its image makes this tenant's keys and backups.
sublet:
  # Left empty: the image of that release's Deployment. `helm template` cannot look, so set it there.
  image: ""
  namespace: sublet-system
  # Of its Deployment, Service and account.
  name: sublet

kubernetes:
  # Has kube-apiserver, kube-controller-manager, kube-scheduler, kubectl and etcd.
  registry: registry.k8s.io
  # Left empty: the chart's appVersion. Change it by one minor version at a time.
  version: ""
  # It cannot be changed later. With `ipv6`, this default becomes fd00:10:96::/108.
  serviceRange: 10.96.0.0/16
imagePullSecrets: []
# Set it if pods' first address is an IPv6 one.
ipv6: false

# A Secret with ca.crt and ca.key, and if you like front-ca.crt, front-ca.key, signer.key and admin.token.
existingSecret: ""
keys:
  # Of each certificate that is issued. It is renewed in the last third of that.
  validity: 8760h
  # When that is looked at. Left empty: once a day, at a time that follows from the name, which needs 168h or more.
  schedule: ""

etcd:
  version: 3.6.5-0
  flags: []
  storage: 4Gi
  # Left empty: the default class.
  storageClass: ""
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  # In place of the pod's own etcd. It cannot be changed later.
  external:
    endpoints: []
    # A Secret with ca.crt, tls.crt and tls.key.
    secret: ""
    # Left empty: /NAMESPACE/NAME.
    prefix: ""
apiServer:
  flags: []
  # Of `volumes`.
  volumeMounts: []
  resources:
    requests: {cpu: 100m, memory: 384Mi}
controllerManager:
  flags: []
  volumeMounts: []
  resources:
    requests: {cpu: 50m, memory: 96Mi}
# With it, the tenant's own scheduler places its pods: the pair gets `scheduler: tenant`.
scheduler:
  enabled: false
  flags: []
  volumeMounts: []
  resources:
    requests: {cpu: 20m, memory: 64Mi}
# More volumes of the pod, as for an audit policy, encryption keys or an OIDC provider's CA.
volumes: []

service:
  type: ClusterIP
  annotations: {}
  # Its address, if you choose it. The API server then advertises that, and its certificate names it.
  clusterIP: ""
  # 0 lets super choose.
  nodePort: 0
  # Names and IP addresses under which users reach the Service. Their kubeconfigs name the first.
  hosts: []
  # The port in those kubeconfigs. 0 is the node port of a NodePort Service, and otherwise 443.
  outsidePort: 0
# Leads the names in `service.hosts` to the Service, with TLS unopened.
passthrough:
  ingress:
    # It makes an Ingress of this class.
    className: ""
    # Besides those for ingress-nginx, HAProxy and OpenShift's router.
    annotations: {}
  # With any, it makes a TLSRoute of the Gateway API.
  parentRefs: []

# Snapshots of etcd, with the keys.
backup:
  enabled: false
  every: 24h
  keep: 7
  # Of the claim NAME-backups, which outlives the release.
  storage: 10Gi
  storageClass: ""
  # In place of that claim. Each tenant needs its own.
  existingClaim: ""
restore:
  # A backup's name. It is restored once, however long this stays.
  from: ""
  # Raise it to restore the same one again.
  attempt: 1

purge:
  # `helm uninstall` then removes the tenant's pods and other copies from super.
  onUninstall: false
  # And its volumes, and etcd's claim.
  deleteVolumes: false

# Keep other tenants' pods from this API server, and it from the cloud's metadata address.
networkPolicy:
  enabled: true
  # More NetworkPolicy peers that may call it, such as the nodes. With `service.hosts` or another type, anyone may.
  from: []
  # Only if the pair's key does not follow from its name.
  pairKey: ""

# RBAC rules that Sublet needs in this tenant besides the built-in ones, as for custom resources.
subletRules: []

nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
# Leaves user and group IDs to OpenShift. Helm finds that out by itself, and `helm template` does not.
openShift: false
# Merged over the chart's own, which meet the `restricted` Pod Security level.
podSecurityContext: {}
securityContext: {}
