# In an ordinary pair each story ends at its step `beyondBaseline`, with a Warning.
host-network:
  steps:
    - create: pods/host
      with: {spec: {hostNetwork: true, containers: [{name: app, image: <tools>}]}}
      beyondBaseline: hostNetwork
    - create: pods/web
      with:
        spec:
          containers:
            - name: app
              image: <tools>
              script: hostname >/tmp/index.html; httpd -h /tmp; socat UDP-RECVFROM:80,fork SYSTEM:'read -r _; echo udp'
    - {ready: web, keep: {web: /status/podIP}}
    - {ready: host, has: {status: {podIP: <node-address>}}}
    - {shell: host, with: "timeout 10 wget -qO- <web>; echo hello | socat -t 1 - UDP:<web>:80", has: "web\nudp"}
    - {shell: host, with: head -n 1 /etc/hosts, has: "# Kubernetes-managed hosts file (host network)."}

host-file:
  steps:
    - create: pods/hosts
      with:
        spec:
          containers:
            - {name: managed, volumeMounts: [{name: hosts, mountPath: /original, readOnly: true}]}
            - name: own
              volumeMounts: [{name: hosts, mountPath: /original, readOnly: true}, {name: hosts, mountPath: /etc/hosts, readOnly: true}]
          volumes: [{name: hosts, hostPath: {path: /etc/hosts, type: File}}]
      beyondBaseline: hostPath
    - ready: hosts
    - {shell: hosts/managed, with: &compare "cmp -s /etc/hosts /original && echo original || head -n 1 /etc/hosts", has: "# Kubernetes-managed hosts file."}
    - {shell: hosts/own, with: *compare, has: original}

host-hooks:
  steps:
    - create: pods/listener
      with:
        spec:
          containers:
            - name: app
              script: touch /tmp/start /tmp/stop; httpd -f -vv -h /tmp
              readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1, timeoutSeconds: 30}
    - {ready: listener, keep: {listener: /status/podIP}}
    - create: pods/hooked
      with:
        spec:
          containers:
            - name: app
              lifecycle:
                postStart: {httpGet: {host: <listener>, port: 80, path: /start}}
                preStop: {httpGet: {host: <listener>, port: 80, path: /stop}}
      beyondBaseline: a probe or a hook names the host
    - ready: hooked
    - {kubectl: logs listener, has: "*url:/start*"}
    - delete: pods/hooked
    - gone: pods/hooked
    - {kubectl: logs listener, has: "*url:/start*url:/stop*"}

# A folder of the node's tells a Job's later pod that there was an earlier one.
job-exit-code:
  steps:
    - create: batch:jobs/once
      with:
        spec:
          podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [42]}}]}
          template:
            spec:
              restartPolicy: Never
              containers: [{name: app, script: "[ -e /state/ran ] || { touch /state/ran; exit 42; }", volumeMounts: &state [{name: state, mountPath: /state}]}]
              volumes: &on-node [{name: state, hostPath: {path: /var/lib/stories/<side>/<namespace>, type: DirectoryOrCreate}}]
      beyondBaseline: hostPath
    - {get: "batch:jobs/once", has: {status: {failed: 1, succeeded: null, conditions: {Failed: {reason: PodFailurePolicy}}}}}

job-disruption:
  steps:
    - create: batch:jobs/once
      with:
        spec:
          backoffLimit: 0
          podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: app
                  command: [sh, -c, "trap 'exit 1' TERM; [ -e /state/ran ] && exit; touch /state/ran; sleep 9999 & wait $!"]
                  volumeMounts: *state
              volumes: *on-node
      beyondBaseline: hostPath
    - {get: pods, has: {items: [{status: {phase: Running}}]}, keep: {first: /items/0/metadata/name}}
    - {shell: <first>, with: ls /state, has: ran}
    - {post: pods/<first>/eviction, with: {apiVersion: policy/v1, kind: Eviction, metadata: {name: <first>}}}
    - {get: "batch:jobs/once", has: {status: {succeeded: 1, failed: null, conditions: {Complete: {status: "True"}}}}}
