# A gate only reads.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: certs-gate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: certs-gate
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [issuers.certs.example]
    verbs: [get, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [certs]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: certs-gate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: certs-gate}
subjects:
  - {kind: ServiceAccount, name: certs-gate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: certs-gate
rules:
  - {apiGroups: [""], resources: [services], resourceNames: [certs], verbs: [get]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: certs-gate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: certs-gate}
subjects:
  - {kind: ServiceAccount, name: certs-gate}
