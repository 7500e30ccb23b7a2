# The account for which `sublet connect` issues the administrator's tokens. Apply it in a tenant.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sublet-admin
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: sublet-admin}
---
# Deleting that account ends all its tokens, and `sublet connect` then makes it again.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sublet-connect
  namespace: kube-system
rules:
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sublet-connect
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sublet-connect}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: sublet}
