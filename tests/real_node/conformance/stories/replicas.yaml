deployment:
  steps:
    - create: apps:deployments/web
      with:
        spec:
          revisionHistoryLimit: 0
          strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
          selector: &selector {matchLabels: {app: web}}
          template: &template {metadata: {labels: {app: web}}, spec: {containers: [{name: app}]}}
    - {get: "apps:deployments/web", has: {status: {availableReplicas: 1}}}
    # A release that cannot start stalls, and the old one takes its share of the scaling.
    - patch: apps:deployments/web
      with: {spec: {template: {spec: {containers: [{name: app, image: "lab.test/absent:1", imagePullPolicy: Never}]}}}}
    - get: pods
      has: {items: {$count: 2, $some: {status: {containerStatuses: [{state: {waiting: {reason: ErrImageNeverPull}}}]}}}}
    - {merge: "apps:deployments/web/scale", with: {spec: {replicas: 3}}}
    - {get: "apps:deployments/web", has: {status: {replicas: 4, updatedReplicas: 2, availableReplicas: 2}}}
    # The next overtakes it, and no old ReplicaSet is kept.
    - {merge: "apps:deployments/web/scale", with: {spec: {replicas: 1}}}
    - {patch: "apps:deployments/web", with: {spec: {template: {spec: {containers: [{name: app, image: <tools>}]}}}}}
    - {get: "apps:replicasets", has: {items: [{status: {availableReplicas: 1}}]}}
    - {get: pods, has: {items: [{status: {containerStatuses: [{image: <tools>, ready: true}]}}]}}
    - {get: "apps:deployments/web", has: {status: {conditions: {Progressing: {reason: NewReplicaSetAvailable}}}}}
    - delete: apps:deployments
    - {get: pods, has: {items: []}}

recreate:
  steps:
    - create: apps:deployments/web
      with:
        spec:
          strategy: {type: Recreate}
          selector: *selector
          template:
            metadata: {labels: {app: web}}
            spec:
              terminationGracePeriodSeconds: 600
              containers: [{name: app, command: [sh, -c, "until [ -e /tmp/stop ]; do sleep 1; done"]}]
    - {get: pods, has: {items: [{status: {phase: Running}}]}, keep: {old: /items/0/metadata/name}}
    - {patch: "apps:deployments/web", with: {spec: {template: {spec: {containers: [{name: app, command: null}]}}}}}
    # The new pod waits for as long as the old one takes to stop.
    - {get: pods, has: {items: [{metadata: {name: <old>, deletionTimestamp: "*"}}]}, lasts: 3}
    - {shell: <old>, with: "(sleep 2; touch /tmp/stop) >/dev/null 2>&1 &"}
    - {get: pods, has: {items: [{metadata: {name: {$not: <old>}}, status: {phase: Running}}]}}

replica-set:
  steps:
    - create: pods/stray
      with: &serving
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: app, script: 'echo "{\"host\": \"$(hostname)\"}" >/tmp/index.html; httpd -f -h /tmp'}]
    - ready: stray
    - {create: "apps:replicasets/web", with: {spec: {selector: *selector, template: *serving}}}
    - {get: pods, has: {items: [{metadata: {name: stray, ownerReferences: [{kind: ReplicaSet}]}}]}}
    - {merge: "apps:replicasets/web/scale", with: {spec: {replicas: 2}}}
    - {get: "apps:replicasets/web", has: {status: {readyReplicas: 2}}}
    - {get: pods, keep: {made: /items/1/metadata/name}}
    - {get: pods/stray/proxy/, has: {host: stray}}
    - {get: pods/<made>/proxy/, has: {host: <made>}}
    # A pod that is released runs on, and a ReplicationController takes it up.
    - {merge: pods/stray, with: {metadata: {labels: {app: other}}}}
    - {get: pods/stray, has: {metadata: {ownerReferences: null}}}
    - {get: "pods?labelSelector=app=web", has: {items: {$count: 2}}}
    - delete: apps:replicasets
    - create: replicationcontrollers/other
      with: {spec: {template: {<<: *template, metadata: {labels: {app: other}}}}}
    - get: pods
      has: {items: [{metadata: {name: stray, ownerReferences: [{name: other}]}, status: {containerStatuses: [{restartCount: 0, ready: true}]}}]}
