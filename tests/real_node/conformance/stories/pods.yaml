pod-life:
  steps:
    - create: pods/web
      with:
        metadata: {labels: {app: web}}
        spec:
          initContainers: &two-steps [{name: first, command: ["true"]}, {name: second, command: ["true"]}]
          containers: [{name: app, script: echo started; sleep 9999}]
    - ready: web
      has:
        spec: {nodeName: <node>}
        status:
          initContainerStatuses: &both-done [{name: first, ready: true}, {name: second, state: {terminated: {exitCode: 0}}}]
          conditions: {Initialized: {status: "True"}, PodScheduled: {status: "True"}}
    - {websocket: "pods/web/log?container=app", with: binary.k8s.io, has: "*started*"}
    - {websocket: "pods/web/exec?container=app&command=echo&command=heard&stdout=1", with: channel.k8s.io, has: "*heard*"}

    # A condition is the writer's for a moment, and then the node's again.
    - patch: pods/web/status
      with: {status: {message: by hand, reason: Trying, conditions: [{type: Ready, status: "False"}]}}
      has: {status: {message: by hand, reason: Trying, conditions: {Ready: {status: "False"}}}}
    - ready: web
    # A condition that is not the node's stays.
    - {patch: pods/web/status, with: {status: {conditions: [{type: lab.test/Checked, status: "True"}]}}}

    - patch: pods/web/ephemeralcontainers
      with: {spec: {ephemeralContainers: [{name: debug, image: <busybox>, command: &debug [sh, -c, "trap exit TERM; echo debugging; sleep 9999 & wait"]}]}}
    - {get: pods/web, has: {status: {ephemeralContainerStatuses: [{state: {running: {startedAt: "*"}}}]}}}
    - {kubectl: logs web --container=debug, has: debugging}
    - {patch: pods/web/ephemeralcontainers, with: {spec: {ephemeralContainers: [{name: more, image: <busybox>, command: *debug}]}}}
    - get: pods/web
      has:
        status:
          ephemeralContainerStatuses: {$count: 2, $each: {state: {running: {startedAt: "*"}}}}
          conditions: {lab.test/Checked: {status: "True"}}

    - {merge: pods/web, with: {metadata: {labels: {app: edited}}, spec: {activeDeadlineSeconds: 1}}}
    - {get: "pods?labelSelector=app=edited", has: {items: [{status: {phase: Failed, reason: DeadlineExceeded}}]}}
    - delete: pods?labelSelector=app=edited
    - gone: pods/web

pod-starts:
  steps:
    - {create: pods/done, with: {spec: {restartPolicy: Never, initContainers: *two-steps, containers: [{name: app, command: ["true"]}]}}}
    - create: pods/failed
      with:
        spec:
          restartPolicy: Never
          <<: &broken
            initContainers: [{name: first, command: ["false"]}, {name: second, command: ["true"]}]
            containers: [{name: app}]
    - {create: pods/retried, with: {spec: *broken}}
    - {create: pods/nowhere, with: {spec: {nodeSelector: {lab.test/absent: "true"}, containers: [{name: app}]}}}
    - {get: pods/done, has: {status: {phase: Succeeded, initContainerStatuses: *both-done}}}
    - get: pods/failed
      has:
        status:
          phase: Failed
          initContainerStatuses: [{state: {terminated: {exitCode: 1}}}, &waiting {state: {waiting: {reason: PodInitializing}}}]
          containerStatuses: [*waiting]
          conditions: &uninitialised {Initialized: {status: "False", message: "containers with incomplete status: [first second]"}}
    - get: pods/retried
      has:
        status:
          phase: Pending
          initContainerStatuses: [{restartCount: {$atLeast: 1}, lastState: {terminated: {exitCode: 1}}}, *waiting]
          containerStatuses: [*waiting]
          conditions: *uninitialised
    - get: pods/nowhere
      has: {spec: {nodeName: null}, status: {phase: Pending, conditions: {PodScheduled: {status: "False", reason: Unschedulable}}}}
    - get: events?fieldSelector=involvedObject.name=nowhere,reason=FailedScheduling
      has: {items: {$some: {type: Warning, message: "*didn't match Pod's node affinity/selector*"}}}
    - delete: pods
    - {get: pods, has: {items: []}}

token:
  steps:
    - create: serviceaccounts/caller
    - create: pods/caller
      with:
        spec:
          serviceAccountName: caller
          automountServiceAccountToken: false
          containers: [{name: app, volumeMounts: [{name: token, mountPath: /token}]}]
          volumes: [{name: token, projected: {sources: [{serviceAccountToken: {path: vault, audience: vault, expirationSeconds: 3600}}]}}]
    - {ready: caller, keep: {uid: /metadata/uid}}
    - {shell: caller, with: "[ ! -e /var/run/secrets ] && cat /token/vault", keep: {token: ""}}
    - post: authentication.k8s.io:/tokenreviews
      with: {spec: {token: <token>, audiences: [vault]}}
      has: {status: {user: {username: "system:serviceaccount:<namespace>:caller", extra: {authentication.kubernetes.io/pod-uid: [<uid>]}}}}
    - {post: "authentication.k8s.io:/tokenreviews", with: {spec: {token: <token>}}, has: {status: {error: "*audiences*"}}}
