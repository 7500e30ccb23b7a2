variables:
  steps:
    - {create: configmaps/settings, with: {data: {colour: red}}}
    - {create: secrets/settings, with: {stringData: {word: hush}}}
    - {create: services/front-door, with: {spec: {ports: [{name: http, port: 8765}]}}, keep: {door: /spec/clusterIP}}
    - create: pods/reader
      with:
        spec:
          hostAliases: [{ip: 203.0.113.9, hostnames: [first, second]}]
          containers:
            - name: app
              resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {cpu: 1250m, memory: 64Mi}}
              envFrom:
                - configMapRef: {name: settings}
                - {configMapRef: {name: settings}, prefix: c_}
                - secretRef: {name: settings}
                - {secretRef: {name: settings}, prefix: s_}
              env:
                - {name: KEY, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}
                - {name: SECRET, valueFrom: {secretKeyRef: {name: settings, key: word}}}
                - {name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                - {name: SPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
                - {name: UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
                - {name: ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}
                - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
                - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
                - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
                - {name: HOST_IPS, valueFrom: {fieldRef: {fieldPath: status.hostIPs}}}
                - {name: CPU, valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}}
                - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: requests.memory, divisor: 1Mi}}}
                - &max-cpu {name: MAX_CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
                - &max-memory {name: MAX_MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Ki}}}
                - {name: COMPOSED, value: $(KEY)/$(SPACE)/$(word)/$(ABSENT)/$$(KEY)}
            - {name: unlimited, env: [*max-cpu, *max-memory]}
    - ready: reader
      has: {status: {hostIP: <node-address>, hostIPs: [{ip: <node-address>}], qosClass: Burstable}}
      keep: {uid: /metadata/uid, address: /status/podIP}
    - shell: reader/app
      with: |
        echo $colour $c_colour $word $s_word $KEY $SECRET $COMPOSED
        echo $NAME $SPACE $UID $ACCOUNT $NODE $POD_IP $HOST_IP $HOST_IPS
        echo $CPU $MEMORY $MAX_CPU $MAX_MEMORY
        grep 203.0.113.9 /etc/hosts | xargs
      has: |-
        red red hush hush red hush red/<namespace>/hush/$(ABSENT)/$(KEY)
        reader <namespace> <uid> default <node> <address> <node-address> <node-address>
        10 32 2 65536
        203.0.113.9 first second
    - {get: /nodes/<node>, keep: {cpu: /status/allocatable/cpu, memory: /status/allocatable/memory}}
    - {shell: reader/unlimited, with: "echo $MAX_CPU ${MAX_MEMORY}Ki", has: <cpu> <memory>}
    # A kubelet may learn of a Service after a pod that was made later, so this pod comes last.
    - {create: pods/linked, with: {spec: {containers: [{name: app}]}}}
    - ready: linked
    - shell: linked
      with: env | grep ^FRONT_DOOR_ | sort
      has: |-
        FRONT_DOOR_PORT=tcp://<door>:8765
        FRONT_DOOR_PORT_8765_TCP=tcp://<door>:8765
        FRONT_DOOR_PORT_8765_TCP_ADDR=<door>
        FRONT_DOOR_PORT_8765_TCP_PORT=8765
        FRONT_DOOR_PORT_8765_TCP_PROTO=tcp
        FRONT_DOOR_SERVICE_HOST=<door>
        FRONT_DOOR_SERVICE_PORT=8765
        FRONT_DOOR_SERVICE_PORT_HTTP=8765

odd-variables:
  needs: any printable name for a variable
  steps:
    - {create: configmaps/settings, with: {data: {1st: red}}}
    - {create: secrets/settings, with: {stringData: {2nd: hush}}}
    - create: pods/reader
      with:
        spec:
          restartPolicy: Never
          containers:
            - name: app
              command: [env]
              envFrom: [{configMapRef: {name: settings}, prefix: "9 @"}, {secretRef: {name: settings}, prefix: "-!"}]
    - {get: pods/reader, has: {status: {phase: Succeeded}}}
    - {kubectl: logs reader, has: "*9 @1st=red*"}
    - {kubectl: logs reader, has: "*-!2nd=hush*"}

# Each container says what it found in its termination message.
endings:
  steps:
    - create: pods/many
      with:
        spec:
          restartPolicy: Never
          securityContext: {runAsUser: 1001, runAsGroup: 2002, sysctls: [{name: net.ipv4.ip_local_port_range, value: 40000 50000}]}
          containers:
            - {name: args, args: [sh, -c, "echo -n $0 >/dev/termination-log", $(WORD)], env: &word [{name: WORD, value: expanded}]}
            # This image has an entry point.
            - {name: command, image: "registry.k8s.io/pause:3.10", command: [sh, -c, "echo -n $(WORD) >/dev/termination-log"], env: *word}
            - {name: both, command: [sh, -c], args: ["echo -n $(id -u):$(id -g) $(cat /proc/sys/net/ipv4/ip_local_port_range) >/dev/termination-log"]}
            - name: own-user
              script: echo -n $(id -u):$(id -g) $(grep NoNewPrivs /proc/self/status) >/tmp/last-words
              terminationMessagePath: /tmp/last-words
              securityContext: {runAsUser: 65534, runAsGroup: 3003, allowPrivilegeEscalation: false}
            - name: read-only
              script: touch /file 2>&1; exit 3
              terminationMessagePolicy: FallbackToLogsOnError
              securityContext: {runAsUser: 0, readOnlyRootFilesystem: true}
            - name: writable
              script: touch /file && echo unheard
              terminationMessagePolicy: FallbackToLogsOnError
              securityContext: {runAsUser: 0, readOnlyRootFilesystem: false}
            - name: unprivileged
              script: echo unheard; ip link set lo down 2>/dev/termination-log; true
              terminationMessagePolicy: FallbackToLogsOnError
              securityContext: {runAsUser: 0, privileged: false}
    - get: pods/many
      has:
        status:
          phase: Failed
          containerStatuses:
            $count: 7
            args: {state: {terminated: {reason: Completed, message: expanded}}}
            command: {state: {terminated: {message: expanded}}}
            both: {state: {terminated: {message: "1001:2002 40000 50000"}}}
            own-user: {state: {terminated: {message: "65534:3003 NoNewPrivs: 1"}}}
            read-only: {state: {terminated: {reason: Error, exitCode: 3, message: "*Read-only file system*"}}}
            writable: {state: {terminated: {exitCode: 0, message: null}}}
            unprivileged: {state: {terminated: {message: "*Operation not permitted*"}}}
    - {kubectl: logs many --container=writable, has: unheard}

sub-path-variables:
  steps:
    - create: pods/writer
      with:
        metadata: {annotations: {folder: /absolute}}
        spec:
          containers:
            - name: app
              env:
                - {name: SPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
                - {name: FOLDER, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['folder']"}}}
              volumeMounts: [{name: data, mountPath: /part, subPathExpr: $(FOLDER)/$(SPACE)}, {name: data, mountPath: /whole}]
          volumes: [{name: data, emptyDir: {}}]
    - get: pods/writer
      has: {status: {containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError, message: "*absolute path*"}}}]}}
    - {merge: pods/writer, with: {metadata: {annotations: {folder: ..}}}}
    - {get: pods/writer, has: {status: {containerStatuses: [{state: {waiting: {message: "*must not contain '..'*"}}}]}}}
    - {merge: pods/writer, with: {metadata: {annotations: {folder: mended}}}}
    - ready: writer
    - {shell: writer, with: "echo written >/part/file; cat /whole/mended/<namespace>/file", has: written}
