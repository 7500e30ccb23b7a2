endpoints:
  steps:
    - create: services/web
      with: {spec: {selector: {app: web}, ports: [{name: a, port: 80, targetPort: a}, {name: b, port: 81, targetPort: b}]}}
      keep: {web: /spec/clusterIP}
    - {get: &slices "discovery.k8s.io:endpointslices?labelSelector=kubernetes.io/service-name=web", has: {items: [{endpoints: {$count: 0}}]}}
    # Each pod has one of the two named ports.
    - create: pods/one
      with:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: app
              script: &serve hostname >/tmp/index.html; httpd -p 8080 -h /tmp; httpd -f -p 8081 -h /tmp
              ports: [{name: a, containerPort: 8080}]
    - create: pods/two
      with: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, script: *serve, ports: [{name: b, containerPort: 8081}]}]}}
    - {create: pods/client, with: {spec: {containers: [{name: app}]}}}
    - {ready: one, keep: {one: /status/podIP, uid: /metadata/uid}}
    - {ready: two, keep: {two: /status/podIP}}
    - ready: client
    - get: *slices
      has:
        items:
          $some:
            ports: [{name: a, port: 8080}]
            endpoints: [{addresses: [<one>], nodeName: <node>, conditions: {ready: true}, targetRef: {namespace: <namespace>, uid: <uid>}}]
    - {get: endpoints/web, has: {subsets: {$count: 2, $some: {addresses: [{ip: <two>}], ports: [{port: 8081}]}}}}
    - {shell: client, with: "timeout 10 wget -qO- <web>:80 <web>:81 | xargs", has: one two}

    # A Service with no selector, and a slice for each port.
    - {create: services/manual, with: {spec: {ports: [{name: a, port: 80}, {name: b, port: 81}]}}, keep: {manual: /spec/clusterIP}}
    - create: discovery.k8s.io:endpointslices/a
      with:
        <<: &manual {metadata: {labels: {kubernetes.io/service-name: manual}}, addressType: IPv4}
        endpoints: [{addresses: [<one>]}]
        ports: [{name: a, port: 8080}]
    - create: discovery.k8s.io:endpointslices/b
      with: {<<: *manual, endpoints: [{addresses: [<one>]}], ports: [{name: b, port: 8081}]}
    - {shell: client, with: &both "timeout 10 wget -qO- <manual>:80 <manual>:81 | xargs", has: one one}
    - {merge: "discovery.k8s.io:endpointslices/b", with: {endpoints: [{addresses: [<two>]}]}}
    - {shell: client, with: *both, has: one two}

    # A pod leaves by its label or by its end, and the slices go with their Service.
    - {merge: pods/one, with: {metadata: {labels: null}}}
    - {get: endpoints/web, has: {subsets: [{addresses: [{ip: <two>}]}]}}
    - {shell: client, with: "{ timeout 10 wget -qO- <web>:80 || echo failed; timeout 10 wget -qO- <web>:81; } | xargs", has: failed two}
    - delete: pods/two
    - {get: endpoints/web, has: {subsets: null}}
    - delete: services/web
    - {get: *slices, has: {items: []}}
    - gone: endpoints/web
