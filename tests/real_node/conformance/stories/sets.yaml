stateful-order:
  steps:
    - create: apps:statefulsets/db
      with:
        spec:
          serviceName: db
          selector: &selector {matchLabels: {app: db}}
          template: &template
            metadata: {labels: {app: db}}
            spec:
              containers:
                - name: app
                  readinessProbe: {exec: {command: [test, "!", -e, /tmp/ill]}, periodSeconds: 2, timeoutSeconds: 30, failureThreshold: 1}
    - ready: db-0
    # Scaling halts, either way, while a pod is ill.
    - &fall-ill {shell: db-0, with: touch /tmp/ill}
    - &none-ready {get: "apps:statefulsets/db", has: {status: {availableReplicas: 0}}}
    - &scale-up {merge: "apps:statefulsets/db/scale", with: {spec: {replicas: 2}}}
    - {get: pods, has: {items: {$count: 1}}, lasts: 2}
    - {shell: db-0, with: rm /tmp/ill}
    - ready: db-1
    - *fall-ill
    - {shell: db-1, with: touch /tmp/ill}
    - *none-ready
    - &scale-down {merge: "apps:statefulsets/db/scale", with: {spec: {replicas: 0}}}
    - {get: pods, has: {items: {$count: 2, $each: {metadata: {deletionTimestamp: null}}}}, lasts: 2}
    # The last pod recovers, and goes. The first is then next in line, ill or not.
    - {shell: db-1, with: "(sleep 2; rm /tmp/ill) >/dev/null 2>&1 &"}
    - {get: pods, has: {items: []}}

stateful-burst:
  steps:
    - {create: "apps:statefulsets/db", with: {spec: {serviceName: db, podManagementPolicy: Parallel, selector: *selector, template: *template}}}
    - ready: db-0
    - *fall-ill
    - *none-ready
    - *scale-up
    - ready: db-1
    - *scale-down
    - {get: pods, has: {items: []}}

stateful-update:
  steps:
    - create: apps:statefulsets/db
      with:
        spec:
          serviceName: db
          replicas: 2
          updateStrategy: {rollingUpdate: {partition: 1}}
          selector: *selector
          template: &plain {metadata: {labels: {app: db}}, spec: {containers: [{name: app}]}}
    - {get: "apps:statefulsets/db", has: {status: {readyReplicas: 2}}, keep: {first: /status/currentRevision}}
    - {patch: "apps:statefulsets/db", with: &update {spec: {template: {spec: {containers: [{name: app, image: <tools>}]}}}}}
    - {ready: db-1, has: &new {status: {containerStatuses: [{image: <tools>}]}}}
    # A pod below the partition comes back as it was.
    - {delete: pods/db-0, keep: {deleted: /metadata/uid}}
    - {ready: db-0, has: {metadata: {uid: {$not: <deleted>}, labels: {controller-revision-hash: <first>}}}}
    - kubectl: rollout undo statefulset/db
    - {ready: db-1, has: {metadata: {labels: {controller-revision-hash: <first>}}, status: {containerStatuses: [{image: <busybox>}]}}}
    - delete: apps:statefulsets
    - {get: pods, has: {items: []}}

daemons:
  steps:
    # A tenant sees a node only while a pod that is no daemon needs it.
    - {create: pods/anchor, with: {spec: {containers: [{name: app}]}}}
    - ready: anchor
    - {create: "apps:daemonsets/agent", with: {spec: {selector: *selector, template: *plain}}}
    - &everywhere {get: "apps:daemonsets/agent", has: {status: {desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberReady: 1}}}
    - {get: "pods?labelSelector=app=db", has: {items: [{spec: {nodeName: <node>}}]}, keep: {first: /items/0/metadata/name}}
    # One that is reported as failed is replaced.
    - {merge: pods/<first>/status, with: {status: {phase: Failed}}}
    - {get: "pods?labelSelector=app=db", has: {items: [{metadata: {name: {$not: <first>}}, status: {phase: Running}}]}}
    - {patch: "apps:daemonsets/agent", with: *update}
    - {get: "pods?labelSelector=app=db", has: {items: [*new]}}
    - *everywhere
    - {get: "apps:controllerrevisions", has: {items: {$count: 2, $some: {revision: 2}}}}
    - delete: apps:daemonsets
    - {get: pods, has: {items: [{metadata: {name: anchor}}]}}

budget:
  steps:
    - {create: "policy:poddisruptionbudgets/db", with: {spec: {minAvailable: 1, selector: *selector}}}
    - {create: pods/db, with: *plain}
    - {get: "policy:poddisruptionbudgets/db", has: {status: {currentHealthy: 1, disruptionsAllowed: 0}}}
    - {post: pods/db/eviction, with: &eviction {apiVersion: policy/v1, kind: Eviction, metadata: {name: db}}, refused: "*429*disruption budget*"}
    - {merge: "policy:poddisruptionbudgets/db", with: {spec: {minAvailable: 0}}}
    - {get: "policy:poddisruptionbudgets/db", has: {status: {observedGeneration: 2, disruptionsAllowed: 1}}}
    - {post: pods/db/eviction, with: *eviction}
    - gone: pods/db
    - {get: "policy:poddisruptionbudgets/db", has: {status: {currentHealthy: 0, disruptedPods: null}}}
