probes:
  steps:
    # The startup probes keep a slow machine from failing a liveness probe.
    - create: pods/healthy
      with:
        spec:
          containers:
            - name: http
              script: touch /tmp/well; httpd -f -p 8080 -h /tmp
              startupProbe: &http {httpGet: {port: 8080, path: /well}, periodSeconds: 2, timeoutSeconds: 30, failureThreshold: 100}
              livenessProbe: {<<: *http, failureThreshold: 1}
            - name: exec
              script: touch /tmp/well; sleep 9999
              startupProbe: &exec {exec: {command: [cat, /tmp/well]}, periodSeconds: 2, timeoutSeconds: 30, failureThreshold: 100}
              livenessProbe: {<<: *exec, failureThreshold: 1}
            - name: tcp
              script: httpd -f -p 8081
              startupProbe: &tcp {tcpSocket: {port: 8081}, periodSeconds: 2, timeoutSeconds: 30, failureThreshold: 100}
              livenessProbe: {<<: *tcp, failureThreshold: 1}
            - name: grpc
              image: <tools>
              # It serves gRPC's health check.
              script: >
                etcd --data-dir /tmp/etcd --unsafe-no-fsync
                --listen-client-urls http://0.0.0.0:2379 --advertise-client-urls http://127.0.0.1:2379
                --listen-peer-urls http://127.0.0.1:2380 --initial-advertise-peer-urls http://127.0.0.1:2380
                --initial-cluster default=http://127.0.0.1:2380
              startupProbe: &grpc {grpc: {port: 2379}, periodSeconds: 2, timeoutSeconds: 30, failureThreshold: 100}
              livenessProbe: {<<: *grpc, failureThreshold: 1}
    - create: pods/unready
      with:
        spec:
          containers:
            - {name: failing, readinessProbe: {tcpSocket: {port: 1}, periodSeconds: 2}}
            - {name: delayed, readinessProbe: {exec: {command: ["true"]}, periodSeconds: 1, initialDelaySeconds: 3600}}
            - {name: no-grpc, livenessProbe: {grpc: {port: 1}, periodSeconds: 2, failureThreshold: 1}}
    - ready: healthy
    - {ready: healthy, has: {status: {containerStatuses: {$count: 4, $each: {restartCount: 0}}}}, lasts: 5}
    - {shell: healthy/http, with: rm /tmp/well}
    - {shell: healthy/exec, with: rm /tmp/well}
    - ready: healthy
      has:
        status:
          containerStatuses:
            http: &restarted {restartCount: 1, lastState: {terminated: {finishedAt: "*"}}}
            exec: *restarted
            grpc: {restartCount: 0}
            tcp: {restartCount: 0}
    - {shell: healthy/http, with: rm /tmp/well}
    - {get: pods/healthy, has: {status: {containerStatuses: {http: {restartCount: 2}}}}}
    - get: pods/unready
      has:
        status:
          phase: Running
          conditions: {Ready: {status: "False"}}
          containerStatuses:
            failing: &waits {ready: false, restartCount: 0, state: {running: {startedAt: "*"}}}
            delayed: *waits
            no-grpc: {restartCount: {$atLeast: 1}}
      lasts: 1

hooks:
  steps:
    - {create: pods/listener, with: {spec: {containers: [{name: app, script: "touch /tmp/start /tmp/stop; httpd -f -vv -h /tmp"}]}}}
    - {ready: listener, keep: {listener: /status/podIP}}
    - create: pods/hooked
      with:
        spec:
          containers:
            - name: app
              lifecycle:
                postStart: {exec: {command: [sh, -c, "until wget -qO- <listener>/start; do sleep 1; done"]}}
                preStop: {exec: {command: [wget, -qO-, <listener>/stop]}}
    - ready: hooked
    - {kubectl: logs listener, has: "*url:/start*"}
    - {kubectl: logs listener, has: {$not: "*url:/stop*"}}
    - {delete: pods/hooked, with: {gracePeriodSeconds: 45}, has: {metadata: {deletionGracePeriodSeconds: 45}}}
    - gone: pods/hooked
    - {kubectl: logs listener, has: "*url:/start*url:/stop*"}
