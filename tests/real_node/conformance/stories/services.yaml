traffic:
  steps:
    - create: pods/one
      with: &backend
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: app
              image: <tools>
              script: |
                hostname >/tmp/index.html
                httpd -p 8080 -h /tmp
                socat UDP-RECVFROM:8080,fork SYSTEM:'read -r _; echo udp-$HOSTNAME'
    - {create: pods/two, with: *backend}
    - {create: pods/client, with: {spec: {containers: [{name: app, image: <tools>}]}}}
    - create: services/web
      with:
        spec:
          type: NodePort
          selector: {app: web}
          ports: &ports [{name: tcp, port: 80, targetPort: 8080}, {name: udp, port: 80, targetPort: 8080, protocol: UDP}]
      keep: {web: /spec/clusterIP, tcp: /spec/ports/0/nodePort, udp: /spec/ports/1/nodePort}
    - {ready: one, keep: {one: /status/podIP}}
    - ready: two
    - ready: client
    # `tcp ADDRESS` and `udp ADDRESS` print who answers.
    - shell: client
      with: |
        echo 'for _ in $(seq 12); do timeout 10 wget -qO- $1 || { echo failed; break; }; done | sort -u | xargs' >/bin/tcp
        echo 'echo hello | socat -t 1 - UDP:$1' >/bin/udp
        chmod +x /bin/tcp /bin/udp
    - {shell: client, with: "tcp <one>:8080; udp <one>:8080", has: "one\nudp-one"}
    - &spread {shell: client, with: "tcp <web>; tcp <node-address>:<tcp>", has: "one two\none two"}
    - {shell: client, with: "udp <web>:80; udp <node-address>:<udp>", has: "udp-*\nudp-*"}

    # Session affinity
    - {merge: services/web, with: {spec: {sessionAffinity: ClientIP}}}
    - shell: client
      with: for at in <web> <node-address>:<tcp>; do tcp $at | grep -cxE 'one|two'; done | xargs
      has: 1 1
      lasts: 1
    - {merge: services/web, with: {spec: {sessionAffinity: None, sessionAffinityConfig: null}}}
    - *spread

    # One protocol goes, and the other stays on the same port.
    - {merge: services/web, with: {spec: {ports: [{name: udp, port: 80, targetPort: 8080, protocol: UDP}]}}}
    - {shell: client, with: "tcp <web>; udp <web>:80", has: "failed\nudp-*"}

    # Changes of type, to and from ExternalName
    - {create: services/target, with: {spec: {selector: {app: web}, ports: *ports}}, keep: {target: /spec/clusterIP}}
    - &to-name
      merge: services/web
      with: {spec: {type: ExternalName, externalName: target.<namespace>.svc.cluster.local}}
      has: {spec: {clusterIP: null, ports: {$each: {nodePort: null}}}}
    - &is-name {shell: client, with: nslookup -type=a web.<namespace>.svc.cluster.local, has: "*canonical name = target.*<target>"}
    - {merge: services/web, with: {spec: {type: ClusterIP, externalName: null, ports: *ports}}, keep: {web: /spec/clusterIP}}
    - {shell: client, with: "tcp <web>; tcp web", has: "one two\none two"}
    - *to-name
    - *is-name
    - merge: services/web
      with: {spec: {type: NodePort, externalName: null}}
      keep: {web: /spec/clusterIP, tcp: /spec/ports/0/nodePort}
    - *spread
    - {get: "/services?fieldSelector=metadata.namespace=<namespace>", has: {items: {web: {spec: {clusterIP: <web>}}}}}
    - delete: services
    - {shell: client, with: "tcp <web>; tcp <node-address>:<tcp>", has: "failed\nfailed"}

service-status:
  steps:
    - {create: services/web, with: {spec: {type: LoadBalancer, loadBalancerClass: lab.test/own, ports: [{port: 80}]}}}
    - merge: services/web/status
      with: &status
        status:
          loadBalancer: {ingress: [{ip: 203.0.113.1}]}
          conditions: [{type: Checked, status: "True", reason: ByHand, message: "", lastTransitionTime: "2020-01-01T00:00:00Z"}]
    - {merge: services/web, with: {metadata: {labels: {edited: "true"}}}}
    - {get: services/web, has: *status, lasts: 2}
    - delete: services/web
    - gone: services/web

proxy:
  steps:
    - create: pods/web
      with:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: app
              script: |
                mkdir /tmp/cgi-bin
                cat >/tmp/cgi-bin/echo <<'END'
                #!/bin/sh
                cat >/dev/null
                printf 'Content-Type: application/json\r\n\r\n"%s %s %s"' $REQUEST_METHOD $PATH_INFO $QUERY_STRING
                END
                chmod +x /tmp/cgi-bin/echo
                httpd -f -p 8080 -h /tmp
              ports: [{name: http, containerPort: 8080}]
    - {create: services/web, with: {spec: {selector: {app: web}, ports: [{name: front, port: 80, targetPort: http}]}}}
    - ready: web
    - {get: "pods/web/proxy/cgi-bin/echo/a/b?c=d", has: GET /a/b c=d}
    - {post: "pods/http:web:8080/proxy/cgi-bin/echo/a?b", has: POST /a b}
    - {get: "services/web:front/proxy/cgi-bin/echo/a?b", has: GET /a b}
    - {merge: "services/http:web:80/proxy/cgi-bin/echo/a?b", has: PATCH /a b}
    - {delete: "services/web:front/proxy/cgi-bin/echo/a?b", has: DELETE /a b}
