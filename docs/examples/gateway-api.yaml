# For a pair, a profile or the defaults. Super's Gateways are in its namespace `gateways`.
customResources:
  - group: gateway.networking.k8s.io
    kind: HTTPRoute
    references:
      - {path: spec.parentRefs.*.namespace, kind: Namespace, shared: [gateways]}
      # A route with no host names takes all of its Gateway's.
      - {path: spec.hostnames.*, kind: Hostname, required: true}
      - {path: spec.rules.*.backendRefs.*.name, kind: Service}
      - {path: spec.rules.*.backendRefs.*.namespace, kind: Namespace}
      - {path: spec.rules.*.filters.*.requestMirror.backendRef.name, kind: Service}
      - {path: spec.rules.*.filters.*.requestMirror.backendRef.namespace, kind: Namespace}
      - {path: spec.rules.*.backendRefs.*.filters.*.requestMirror, kind: Forbidden}
