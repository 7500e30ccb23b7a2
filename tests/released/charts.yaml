# Version 0.1.0's charts, in the namespace `home`. Together the cases set every value.

# The defaults.
- chart: sublet
  release: sublet
  values: {}
  renders:
    ConfigMap/sublet:
      data:
        sublet.yaml:
          - listen: 0.0.0.0:8080
            leaseName: sublet
            gateway: {address: "sublet-gateway.home.svc:10250"}
            discovery: [{namespace: tenants}, {namespace: home}]
            supers:
              main:
                namespace: home
                dns: {service: sublet-dns, pauseImage: "registry.k8s.io/pause:3.10"}
    Deployment/sublet:
      spec:
        replicas: 2
        selector:
          matchLabels:
            app.kubernetes.io/name: sublet
            app.kubernetes.io/instance: sublet
            app.kubernetes.io/component: syncer
        template:
          spec:
            containers:
              - {imagePullPolicy: IfNotPresent, args: [--log-level=info, --log-format=text]}
    Deployment/sublet-dns:
      spec:
        replicas: 2
        selector:
          matchLabels:
            app.kubernetes.io/name: sublet
            app.kubernetes.io/instance: sublet
            app.kubernetes.io/component: dns
    Service/sublet: {spec: {ports: [{name: http, port: 8080}]}}
    Service/sublet-gateway: {spec: {type: ClusterIP, ports: [{port: 10250}]}}
    Service/sublet-dns:
      metadata: {annotations: {helm.sh/resource-policy: keep}}
      spec:
        ports: [{port: 53, protocol: UDP}, {name: dns-tcp, port: 53}, {name: http, port: 8080}]
    ServiceAccount/sublet: {}
    ServiceAccount/sublet-dns: {}
    ClusterRole/home:sublet: {}
    ClusterRole/home:sublet-dns: {}
    Role/sublet: {}
    PodDisruptionBudget/sublet: {}
    PodDisruptionBudget/sublet-dns: {}
  omits: [ServiceMonitor/sublet, PrometheusRule/sublet, ConfigMap/sublet-dashboard]

# Everything on, and changed.
- chart: sublet
  release: blue
  values:
    global: {from: a parent chart}
    image: {repository: registry.example/sublet, tag: own, pullPolicy: Always}
    imagePullSecrets: [{name: pull}]
    replicas: 3
    resources: {requests: {cpu: 1}, limits: {memory: 1Gi}, claims: [{name: device}]}
    config: {shards: 8, supers: {main: {qps: 100}}}
    secrets: [acme]
    discovery: {enabled: true, namespaces: [customers]}
    gateway:
      enabled: true
      address: gateway.example
      tlsSecret: gateway-tls
      service: {type: LoadBalancer, port: 443, annotations: {balancer: internal}}
    dns:
      enabled: true
      replicas: 4
      upstreams: [192.0.2.1]
      pauseImage: mirror.example/pause:3.10
      resources: {limits: {memory: 2Gi}}
    rbac:
      create: true
      adoptVolumes: true
      extraRules: [{apiGroups: [example.test], resources: [widgets], verbs: [get]}]
    ipv6: true
    log: {level: debug, format: json}
    monitoring: {serviceMonitor: true, rules: true, dashboard: true, labels: {reader: prometheus}}
    nodeSelector: {pool: system}
    tolerations: [{key: system}]
    affinity: {podAntiAffinity: {}}
    priorityClassName: high
    podAnnotations: {note: given}
    podLabels: {team: platform}
  renders:
    ConfigMap/sublet-blue:
      data:
        sublet.yaml:
          - listen: "[::]:8080"
            leaseName: sublet-blue
            shards: 8
            gateway: {address: "gateway.example:443", tls: {certificate: <text>, key: <text>}}
            discovery: [{namespace: customers}]
            supers:
              main:
                qps: 100
                dns: {upstreams: [192.0.2.1], pauseImage: "mirror.example/pause:3.10"}
    Deployment/sublet-blue:
      spec:
        replicas: 3
        template:
          metadata: &podMetadata {labels: {team: platform}, annotations: {note: given}}
          spec:
            <<: &placement
              imagePullSecrets: [{name: pull}]
              nodeSelector: {pool: system}
              tolerations: [{key: system}]
              affinity: {podAntiAffinity: {}}
              priorityClassName: high
            containers:
              - image: registry.example/sublet:own
                imagePullPolicy: Always
                args: [--log-level=debug, --log-format=json]
                resources: {requests: {cpu: 1}, limits: {memory: 1Gi}, claims: [{name: device}]}
                volumeMounts: [{mountPath: /secrets/acme}]
            volumes: [{secret: {secretName: acme}}, {secret: {secretName: gateway-tls}}]
    Deployment/sublet-blue-dns:
      spec:
        replicas: 4
        template:
          metadata: *podMetadata
          spec:
            <<: *placement
            containers: [{image: "registry.example/sublet:own", resources: {limits: {memory: 2Gi}}}]
    Service/sublet-blue-gateway:
      metadata: {annotations: {balancer: internal}}
      spec: {type: LoadBalancer, ports: [{port: 443}]}
    ClusterRole/home:sublet-blue:
      rules:
        - {resources: [widgets], verbs: [get]}
        - {resources: [persistentvolumes], verbs: [patch]}
    ServiceMonitor/sublet-blue: &monitored {metadata: {labels: {reader: prometheus}}}
    PrometheusRule/sublet-blue: *monitored
    ConfigMap/sublet-blue-dashboard: *monitored

# Everything off.
- chart: sublet
  release: sublet
  values:
    image: {pullPolicy: Never, tag: ""}
    replicas: 0
    discovery: {enabled: false}
    gateway: {enabled: false}
    dns: {enabled: false}
    rbac: {create: false}
    log: {level: "off"}
  renders:
    Deployment/sublet:
      spec:
        replicas: 0
        template: {spec: {containers: [{imagePullPolicy: Never, args: [--log-level=off]}]}}
  omits: [Deployment/sublet-dns, Service/sublet-gateway, "ClusterRole/home:sublet", Role/sublet]

# The remaining choices.
- chart: sublet
  release: sublet
  values:
    gateway: {address: "gateway.example:8443", service: {type: NodePort}}
    log: {level: warn}
  renders:
    ConfigMap/sublet: {data: {sublet.yaml: [{gateway: {address: "gateway.example:8443"}}]}}
    Service/sublet-gateway: {spec: {type: NodePort}}
- chart: sublet
  release: sublet
  values: {gateway: {address: "2001:db8::1"}, log: {level: error}}
  renders:
    ConfigMap/sublet: {data: {sublet.yaml: [{gateway: {address: "[2001:db8::1]:10250"}}]}}

# A tenant with the defaults. Its data and its keys are found by these names.
- chart: tenant
  release: acme
  values: {}
  renders:
    StatefulSet/acme:
      spec:
        serviceName: acme
        podManagementPolicy: Parallel
        selector:
          matchLabels: {app.kubernetes.io/name: sublet-tenant, app.kubernetes.io/instance: acme}
        volumeClaimTemplates:
          - {metadata: {name: data}, spec: {resources: {requests: {storage: 4Gi}}}}
        template:
          spec:
            initContainers:
              - {command: [--data-dir=/data/etcd], volumeMounts: [{name: data, mountPath: /data}]}
              - {command: [--service-cluster-ip-range=10.96.0.0/16]}
    Service/acme: {spec: {type: ClusterIP, ports: [{port: 443}]}}
    # Their data and acme-keys are made in the cluster, which tests/deploy/keys.rs holds to this release.
    Secret/acme-admin: {}
    Secret/acme-sublet: {metadata: {labels: {tenancy.x-k8s.io/pair: acme}}}

# A tenant with everything changed.
- chart: tenant
  release: acme
  values:
    global: {from: a parent chart}
    profile: gold
    paused: true
    kubernetes:
      registry: mirror.example
      version: v1.33.1
      serviceRange: 10.97.0.0/16,fd00::/108
    imagePullSecrets: [{name: pull}]
    etcd: {version: 3.5.21-0, storage: 8G, storageClass: fast, resources: {limits: {memory: 1Gi}}}
    apiServer: {flags: [--v=2], resources: {limits: {memory: 2Gi}}}
    controllerManager: {flags: [--v=3], resources: {limits: {memory: 3Gi}}}
    service:
      type: LoadBalancer
      annotations: {balancer: internal}
      hosts: [acme.example, 192.0.2.10, "2001:db8::1"]
    subletRules: [{apiGroups: [example.test], resources: [widgets], verbs: [get]}]
    nodeSelector: {pool: system}
    tolerations: [{key: system}]
    priorityClassName: high
  renders:
    StatefulSet/acme:
      spec:
        volumeClaimTemplates:
          - spec: {storageClassName: fast, resources: {requests: {storage: 8G}}}
        template:
          spec:
            imagePullSecrets: [{name: pull}]
            nodeSelector: {pool: system}
            tolerations: [{key: system}]
            priorityClassName: high
            initContainers:
              - {image: "mirror.example/etcd:3.5.21-0", resources: {limits: {memory: 1Gi}}}
              - image: mirror.example/kube-apiserver:v1.33.1
                command: [--v=2, "--service-cluster-ip-range=10.97.0.0/16,fd00::/108"]
                resources: {limits: {memory: 2Gi}}
            containers:
              - image: mirror.example/kube-controller-manager:v1.33.1
                command: [--v=3]
                resources: {limits: {memory: 3Gi}}
    Service/acme: {metadata: {annotations: {balancer: internal}}, spec: {type: LoadBalancer}}
    ConfigMap/acme-roles: {data: {roles.yaml: [{rules: [{resources: [widgets], verbs: [get]}]}]}}
    CronJob/acme-keys:
      spec: {jobTemplate: {spec: {template: {spec: {containers: [{args: [--host=acme.example]}]}}}}}
    Secret/acme-sublet:
      metadata: {labels: {tenancy.x-k8s.io/profile: gold, tenancy.x-k8s.io/paused: "true"}}
- chart: tenant
  release: acme
  values: {service: {type: NodePort}}
  renders:
    Service/acme: {spec: {type: NodePort}}
