# A tenant for Sublet. It has no add-ons: super's kube-proxy and Sublet's DNS and gateway take their places.
apiVersion: kamaji.clastix.io/v1alpha1
kind: TenantControlPlane
metadata:
  name: acme
  namespace: tenants
spec:
  kubernetes:
    version: v1.34.3
    kubelet:
      preferredAddressTypes: [Hostname, InternalIP]
  controlPlane:
    deployment:
      replicas: 2
      extraArgs:
        apiServer: [--enable-aggregator-routing=true]
        controllerManager: ["--controllers=*,-nodelifecycle", --allocate-node-cidrs=false]
    service:
      serviceType: ClusterIP
      # Pods call kubernetes.default.svc on this port.
      additionalPorts:
        - {name: https, port: 443, targetPort: 6443}
  networkProfile:
    port: 6443
