# One pod is the admission webhook, the conversion webhook and the aggregated API. Other tests share
# these clusters, so each webhook sees only objects with its label, and goes before the pod does. The
# label names the side, as super's webhooks also see the tenant's copies.
extensions:
  steps:
    - create: secrets/server
      with:
        stringData:
          tls.pem: <certificate>
          answer: |
            read -r _ path _
            while read -r name value && [ -n "$value" ]; do
              case $name in
                Content-Length:) body_length=${value%?} ;;
                X-Remote-User:) user=${value%?} ;;
              esac
            done
            body=$(head -c "${body_length:-0}")
            uid=$(echo "$body" | grep -o '"uid":"[^"]*"' | head -n 1)
            send() { printf 'HTTP/1.0 %s\r\nContent-Type: application/json\r\n\r\n%s' "${2:-200 OK}" "$1"; }
            review() { send "{\"apiVersion\":\"$1.k8s.io/v1\",\"kind\":\"$2Review\",\"response\":{$uid,$3}}"; }
            admit() { review admission Admission "$1"; }
            add() {
              patch=$(echo "[{\"op\":\"add\",\"path\":\"$1\",\"value\":$2}]" | base64 -w 0)
              admit "\"allowed\":true,\"patchType\":\"JSONPatch\",\"patch\":\"$patch\""
            }
            case ${path%%\?*} in
              /deny) admit '"allowed":false,"status":{"message":"<side> says no"}' ;;
              /slow) sleep 20 ;;
              /data) add /data '{"added":"<side>","unknown":"too"}' ;;
              /init) add /spec/initContainers '[{"name":"added","image":"<busybox>","command":["true"]}]' ;;
              /convert)
                to=$(echo "$body" | sed 's|.*"desiredAPIVersion":"[^/]*/\([^"]*\)".*|\1|')
                objects=$(echo "$body" | sed "s|.*\"objects\":||; s|},\"response\":.*||; s|lab.test/v[12]|lab.test/$to|g; s|\"in-v[12]\"|\"in-$to\"|g")
                review apiextensions Conversion "\"result\":{\"status\":\"Success\"},\"convertedObjects\":$objects" ;;
              /apis/served.lab.test/v1)
                send '{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"served.lab.test/v1","resources":
                  [{"name":"greetings","singularName":"greeting","kind":"Greeting","namespaced":false,"verbs":["get"]}]}' ;;
              /apis/served.lab.test/v1/greetings/*) send "{\"from\":\"<side>\",\"to\":\"$user\"}" ;;
              *) send '{}' '404 Not Found' ;;
            esac
    - create: pods/server
      with:
        metadata: {labels: {app: server}}
        spec:
          containers:
            - name: app
              image: <tools>
              script: socat OPENSSL-LISTEN:8443,fork,backlog=64,cert=/server/tls.pem,verify=0 'EXEC:sh /server/answer'
              volumeMounts: [{name: server, mountPath: /server}]
          volumes: [{name: server, secret: {secretName: server}}]
    - create: services/server
      with: {spec: {selector: {app: server}, ports: [{port: 7443, targetPort: 8443}]}}
    - ready: server

    # Validation
    - create: admissionregistration.k8s.io:/validatingwebhookconfigurations/extensions
      with:
        webhooks:
          - name: deny.lab.test
            <<: &webhook {admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 30}
            clientConfig: &deny {caBundle: <ca>, service: {namespace: <namespace>, name: server, port: 7443, path: /deny}}
            objectSelector: {matchLabels: {extensions: deny-<side>}}
            matchConditions: [{name: spared, expression: "request.name != 'spared'"}]
            rules: &everything [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: ["*"]}]
          - name: attach.lab.test
            <<: *webhook
            clientConfig: *deny
            namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: <namespace>}}
            rules: [{apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/attach]}]
          - name: slow.lab.test
            <<: *webhook
            clientConfig: {caBundle: <ca>, service: {namespace: <namespace>, name: server, port: 7443, path: /slow}}
            objectSelector: {matchLabels: {extensions: slow-<side>}}
            timeoutSeconds: 1
            rules: *everything
          - name: absent.lab.test
            <<: *webhook
            clientConfig: {caBundle: <ca>, service: {namespace: <namespace>, name: absent}}
            objectSelector: {matchLabels: {extensions: absent-<side>}}
            rules: *everything
    - post: configmaps?dryRun=All
      with: {metadata: &denied {name: denied, labels: {extensions: deny-<side>}}}
      refused: &says-no "*<side> says no*"
    - {post: pods, with: {metadata: *denied, spec: {containers: [{name: app}]}}, refused: *says-no}
    - {create: configmaps/spared, with: {metadata: *denied}}
    - {kubectl: attach server, refused: *says-no}
    - {shell: server, with: echo allowed, has: allowed}
    - {create: configmaps/absent, with: {metadata: {labels: {extensions: absent-<side>}}}, refused: "*failed calling webhook*absent*"}
    - {create: configmaps/slow, with: &slow {metadata: {labels: {extensions: slow-<side>}}}, refused: "*failed calling webhook*timeout=1s*"}
    - patch: admissionregistration.k8s.io:/validatingwebhookconfigurations/extensions
      with: {webhooks: [{name: slow.lab.test, failurePolicy: Ignore}]}
    - {create: configmaps/slow, with: *slow, has: {kind: ConfigMap}}

    # Mutation
    - create: admissionregistration.k8s.io:/mutatingwebhookconfigurations/extensions
      with:
        webhooks:
          - name: data.lab.test
            <<: *webhook
            clientConfig: {caBundle: <ca>, service: {namespace: <namespace>, name: server, port: 7443, path: /data}}
            objectSelector: {matchLabels: {extensions: data-<side>}}
            rules: *everything
          - name: init.lab.test
            <<: *webhook
            clientConfig: {caBundle: <ca>, service: {namespace: <namespace>, name: server, port: 7443, path: /init}}
            objectSelector: {matchLabels: {extensions: init-<side>}}
            rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    - post: configmaps?dryRun=All
      with: {metadata: {name: mutated, labels: {extensions: data-<side>}}}
      has: {data: {added: <side>}}
    - create: pods/mutated
      with: {metadata: {labels: {extensions: init-<side>}}, spec: {containers: [{name: app}]}}
    - ready: mutated
      has:
        spec: {initContainers: [{name: added, terminationMessagePolicy: File}]}
        status: {initContainerStatuses: [{name: added, state: {terminated: {exitCode: 0}}}]}

    # Custom resources, with conversion
    - {post: "apiextensions.k8s.io:/customresourcedefinitions", refused: *says-no, with: {
        metadata: {name: denials.lab.test, labels: {extensions: deny-<side>}},
        spec: {group: lab.test, scope: Cluster, names: {kind: Denial, plural: denials},
          versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}}
    - create: apiextensions.k8s.io:/customresourcedefinitions/shapes.lab.test
      with:
        spec:
          group: lab.test
          scope: Cluster
          names: {kind: Shape, plural: shapes}
          versions:
            - name: v1
              served: true
              storage: true
              schema: &schema
                openAPIV3Schema:
                  type: object
                  properties: {form: {type: string}, data: {type: object, properties: {added: {type: string}}}}
            - {name: v2, served: true, storage: false, schema: *schema}
          conversion:
            strategy: Webhook
            webhook:
              conversionReviewVersions: [v1]
              clientConfig: {caBundle: <ca>, service: {namespace: <namespace>, name: server, port: 7443, path: /convert}}
    - create: lab.test:/shapes/first
      with: {apiVersion: lab.test/v1, kind: Shape, form: in-v1, metadata: {labels: {extensions: data-<side>}}}
      has: {data: {added: <side>, unknown: null}}
    - {get: /apis/lab.test/v2/shapes/first, has: {apiVersion: lab.test/v2, form: in-v2}}
    - merge: apiextensions.k8s.io:/customresourcedefinitions/shapes.lab.test
      with:
        spec:
          versions:
            - {name: v1, served: true, storage: false, schema: *schema}
            - {name: v2, served: true, storage: true, schema: *schema}
    - {create: /apis/lab.test/v2/shapes/second, with: {apiVersion: lab.test/v2, kind: Shape, form: in-v2}, has: {form: in-v2}}
    - {get: "lab.test:/shapes", has: {items: [{form: in-v1}, {form: in-v1}]}}
    - {get: /apis/lab.test/v2/shapes, has: {items: [{form: in-v2}, {form: in-v2}]}}
    - {post: "lab.test:/shapes", with: {apiVersion: lab.test/v1, kind: Shape, metadata: *denied}, refused: *says-no}
    - {merge: "lab.test:/shapes/second", with: {metadata: {labels: {extensions: deny-<side>}}}, refused: *says-no}
    - delete: admissionregistration.k8s.io:/mutatingwebhookconfigurations/extensions
    - delete: admissionregistration.k8s.io:/validatingwebhookconfigurations/extensions
    - {post: "configmaps?dryRun=All", with: {metadata: *denied}, has: {kind: ConfigMap}}
    - delete: apiextensions.k8s.io:/customresourcedefinitions/shapes.lab.test
    - gone: apiextensions.k8s.io:/customresourcedefinitions/shapes.lab.test

    # Aggregation
    - create: apiregistration.k8s.io:/apiservices/v1.served.lab.test
      with:
        spec:
          group: served.lab.test
          version: v1
          groupPriorityMinimum: 100
          versionPriority: 100
          caBundle: <ca>
          service: {namespace: <namespace>, name: server, port: 7443}
    - get: apiregistration.k8s.io:/apiservices/v1.served.lab.test
      has: {status: {conditions: {Available: {status: "True"}}}}
    - {get: "served.lab.test:/greetings/hello", has: {from: <side>, to: admin}}
    - delete: apiregistration.k8s.io:/apiservices/v1.served.lab.test
    - gone: served.lab.test:/greetings/hello
