owners:
  steps:
    - create: replicationcontrollers/first
      with:
        spec: {replicas: 2, template: {metadata: {labels: {app: owned}}, spec: &spec {containers: [{name: app}]}}}
    - {get: replicationcontrollers/first, has: {status: {readyReplicas: 2}}}
    - get: pods
      keep: {one: /items/0/metadata/name, other: /items/1/metadata/name, container: /items/0/status/containerStatuses/0/containerID}

    # Orphans run on.
    - {delete: replicationcontrollers/first, with: {propagationPolicy: Orphan}}
    - gone: replicationcontrollers/first
    - get: pods
      has: {items: {$count: 2, $each: {metadata: {ownerReferences: null, deletionTimestamp: null}}}}
      lasts: 2

    # Their next owner waits for the one that it owns alone, and leaves the one that it shares.
    - create: replicationcontrollers/second
      with: {spec: {replicas: 2, template: {metadata: {labels: {app: owned}}, spec: *spec}}}
    - {get: pods, has: {items: {$count: 2, $each: {metadata: {ownerReferences: [{name: second}]}}}}}
    - {create: configmaps/keeper, keep: {keeper: /metadata/uid}}
    - patch: pods/<one>
      with: {metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: keeper, uid: <keeper>}]}}
    - {patch: pods/<other>, with: {metadata: {finalizers: [lab.test/hold]}}}
    - {delete: replicationcontrollers/second, with: {propagationPolicy: Foreground}}
    - {get: pods/<other>, has: {metadata: {deletionGracePeriodSeconds: 0}}}
    - {get: replicationcontrollers/second, has: {metadata: {finalizers: [foregroundDeletion]}}, lasts: 2}
    - {merge: pods/<other>, with: {metadata: {finalizers: null}}}
    - gone: replicationcontrollers/second
    - get: pods
      has:
        items:
          - metadata: {name: <one>, ownerReferences: [{name: keeper}], deletionTimestamp: null}
            status: {containerStatuses: [{containerID: <container>, ready: true}]}
    - {delete: configmaps/keeper, with: {propagationPolicy: Background}}
    - gone: pods/<one>

circle:
  steps:
    - {create: pods/one, with: {spec: *spec}, keep: {one: /metadata/uid}}
    - create: pods/two
      with:
        metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: one, uid: <one>, blockOwnerDeletion: true}]}
        spec: *spec
      keep: {two: /metadata/uid}
    - patch: pods/one
      with: {metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: two, uid: <two>, blockOwnerDeletion: true}]}}
    - ready: one
    - {delete: pods/one, with: {propagationPolicy: Foreground}}
    - {get: pods, has: {items: []}}

emptied:
  steps:
    - {create: pods/web, with: {spec: *spec}}
    - {create: services/web, with: &service {spec: {ports: [{port: 80}]}}}
    - ready: web
    - delete: /namespaces/<namespace>
    - gone: /namespaces/<namespace>
    # A namesake starts empty, and runs pods.
    - create: /namespaces/<namespace>
    - get: serviceaccounts/default
    - {get: pods, has: {items: []}}
    - {get: services, has: {items: []}}
    - {create: services/web, with: *service}
    - {create: pods/web, with: {spec: *spec}}
    - ready: web

pods-first:
  needs: ordered deletion of namespaces
  steps:
    - create: configmaps/settings
    - {create: pods/held, with: {metadata: {finalizers: [lab.test/hold]}, spec: *spec}}
    - ready: held
    - delete: /namespaces/<namespace>
    - {get: pods/held, has: {metadata: {deletionTimestamp: "*"}, status: {phase: {$not: Running}}}}
    - {get: configmaps/settings, has: {metadata: {deletionTimestamp: null}}, lasts: 2}
    - {merge: pods/held, with: {metadata: {finalizers: null}}}
    - gone: /namespaces/<namespace>
