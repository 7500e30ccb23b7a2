# All that `sublet dns` needs in a super cluster. Change the subject to the one in your kubeconfig.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sublet-dns
rules:
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sublet-dns
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sublet-dns}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: sublet-dns}
