# For a pair, a profile or the defaults. Super runs cert-manager, and has labelled the definitions
# of these two kinds, and the ClusterIssuers that tenants may see, tenancy.x-k8s.io/super.public=true.
customResources:
  - group: cert-manager.io
    kind: Certificate
    references:
      - {path: spec.dnsNames.*, kind: Hostname}
      - {path: spec.commonName, kind: Hostname}
      - {path: spec.issuerRef.name, kind: Forbidden, shared: [letsencrypt]}
      - {path: spec.keystores.*.passwordSecretRef.name, kind: Secret}
      # Each of these would put a name that no guard has seen into the certificate.
      - {path: spec.ipAddresses, kind: Forbidden}
      - {path: spec.uris, kind: Forbidden}
      - {path: spec.otherNames, kind: Forbidden}
      - {path: spec.emailAddresses, kind: Forbidden}
      - {path: spec.literalSubject, kind: Forbidden}
      - {path: spec.isCA, kind: Forbidden}
      # Its annotations could have a controller in super copy the Secret into other namespaces.
      - {path: spec.secretTemplate, kind: Forbidden}
    replies:
      - {path: spec.secretName, kind: Secret, annotation: cert-manager.io/certificate-name}
  - group: cert-manager.io
    kind: ClusterIssuer
    direction: up
