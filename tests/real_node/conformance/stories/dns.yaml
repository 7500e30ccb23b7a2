names:
  steps:
    - {create: services/plain, with: {spec: {selector: {app: web}, ports: &ports [{name: http, port: 80}]}}, keep: {plain: /spec/clusterIP}}
    - {create: services/headless, with: {spec: {clusterIP: None, selector: {app: web}, ports: *ports}}}
    - {create: services/alias, with: {spec: {type: ExternalName, externalName: one.example.test}}}
    - create: pods/web
      with:
        metadata: {labels: {app: web}}
        spec:
          hostname: host
          subdomain: headless
          containers: &serving [{name: app, image: <tools>, script: "hostname >/tmp/index.html; httpd -f -h /tmp"}]
    - {ready: web, keep: {web: /status/podIP}}
    - shell: web
      with: |
        ask() { nslookup -type=$1 $2 | sed -n '3,$ { s/^Address: //p; s/.* = //p; }' | sed 's/\.$//'; }
        domain=<namespace>.svc.cluster.local
        ask a plain.$domain
        ask a headless.$domain
        ask a host.headless.$domain
        ask a $(echo <web> | tr . -).<namespace>.pod.cluster.local
        ask srv _http._tcp.plain.$domain | cut -d ' ' -f 3-
        ask srv _http._tcp.headless.$domain | cut -d ' ' -f 3-
        ask ptr $(echo <plain> | awk -F . -v OFS=. '{ print $4, $3, $2, $1 }').in-addr.arpa
      has: |-
        <plain>
        <web>
        <web>
        <web>
        80 plain.<namespace>.svc.cluster.local
        80 host.headless.<namespace>.svc.cluster.local
        plain.<namespace>.svc.cluster.local
    # Partial names, by the search path.
    - shell: web
      with: for name in headless headless.<namespace> headless.<namespace>.svc host.headless; do timeout 10 wget -qO- $name; done | xargs
      has: host host host host
    # The same question over TCP. The answer ends with the address.
    - shell: web
      with: |
        server=$(sed -n 's/^nameserver //p' /etc/resolv.conf)
        printf '\0\57\0\1\1\0\0\1\0\0\0\0\0\0\5plain\5names\3svc\7cluster\5local\0\0\1\0\1' |
          socat -t 2 - TCP:$server:53,shut-none | tail -c 4 | od -An -tu1 | xargs | tr ' ' .
      has: <plain>
    # The cluster's own name leads to this cluster's API server.
    - {get: /api/v1/namespaces/default/endpoints/kubernetes, keep: {port: /subsets/0/ports/0/port}}
    - shell: web
      with: |
        account=/var/run/secrets/kubernetes.io/serviceaccount
        printf 'GET /api HTTP/1.0\r\nAuthorization: Bearer %s\r\n\r\n' $(cat $account/token) |
          socat -t 5 - OPENSSL:kubernetes.default.svc.cluster.local:443,cafile=$account/ca.crt,shut-none
      has: '*200 OK*"<node-address>:<port>"*'
    # An ExternalName follows its edits, and then becomes an address.
    - {shell: web, with: &alias nslookup -type=cname alias.<namespace>.svc.cluster.local, has: "*= one.example.test*"}
    - {merge: services/alias, with: {spec: {externalName: two.example.test}}}
    - {shell: web, with: *alias, has: "*= two.example.test*"}
    - {merge: services/alias, with: {spec: {type: ClusterIP, externalName: null, ports: *ports}}, keep: {alias: /spec/clusterIP}}
    - {shell: web, with: nslookup -type=a alias.<namespace>.svc.cluster.local, has: "*Address: <alias>"}

own-name:
  steps:
    # There is no Service for its subdomain.
    - {create: pods/web, with: {spec: {hostname: host, subdomain: nowhere, containers: *serving}}}
    - ready: web
    - {shell: web, with: "timeout 10 wget -qO- host host.nowhere.<namespace>.svc.cluster.local | xargs", has: host host}

own-resolver:
  steps:
    - create: pods/asker
      with:
        spec:
          dnsPolicy: None
          dnsConfig: {nameservers: [127.0.0.1], searches: [own.test], options: [{name: ndots, value: "2"}]}
          containers: [{name: app, image: <tools>, script: "socat -u UDP-RECV:53 CREATE:/tmp/queries"}]
    - ready: asker
    - {shell: asker, with: sort /etc/resolv.conf, has: "nameserver 127.0.0.1\noptions ndots:2\nsearch own.test"}
    - {shell: asker, with: "timeout 1 wget -q wanted; tr -cs a-z . </tmp/queries", has: "*wanted.own.test*"}
