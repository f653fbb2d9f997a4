apiVersion: v1
kind: ServiceAccount
metadata:
  name: tenants
{{- if .Values.selfFilling }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tenants
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [tenants-tls], verbs: [get, update]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tenants
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenants}
subjects:
  - {kind: ServiceAccount, name: tenants, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenants-{{ .Release.Namespace }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [tenants-{{ .Release.Namespace }}]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tenants-{{ .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenants-{{ .Release.Namespace }}}
subjects:
  - {kind: ServiceAccount, name: tenants, namespace: {{ .Release.Namespace }}}
{{- end }}
