apiVersion: v1
kind: Namespace
metadata:
  name: gpuyard
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpuyard, namespace: gpuyard}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: gpuyard
  namespace: gpuyard
  annotations: {kubernetes.io/service-account.name: gpuyard}
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpuyard, namespace: gpuyard}
rules:
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: ['']
  resources: [pods]
  verbs: [get, create, patch, delete]
- apiGroups: ['']
  resources: [pods/log]
  verbs: [get]
- apiGroups: ['']
  resources: [pods/exec]
  verbs: [get, create]
- apiGroups: ['']
  resources: [pods/portforward]
  verbs: [get, create]
- apiGroups: ['']
  resources: [events]
  verbs: [list, watch]
- apiGroups: ['']
  resources: [resourcequotas]
  verbs: [list, watch]
- apiGroups: ['']
  resources: [configmaps]
  verbs: [list, create, patch, delete]
- apiGroups: ['']
  resources: [secrets]
  verbs: [create]
- apiGroups: ['']
  resources: [services]
  verbs: [create]
- apiGroups: ['']
  resources: [persistentvolumeclaims]
  verbs: [get, create]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpuyard, namespace: gpuyard}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpuyard}
subjects:
- {kind: ServiceAccount, name: gpuyard, namespace: gpuyard}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: 'gpuyard:gpuyard'}
rules:
- apiGroups: ['']
  resources: [nodes]
  verbs: [get, list, watch]
- apiGroups: ['']
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: 'gpuyard:gpuyard'}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'gpuyard:gpuyard'}
subjects:
- {kind: ServiceAccount, name: gpuyard, namespace: gpuyard}
