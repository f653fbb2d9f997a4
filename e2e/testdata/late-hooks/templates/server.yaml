apiVersion: v1
kind: ServiceAccount
metadata: {name: server}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: server}
rules: [{apiGroups: [batch], resources: [jobs], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: server}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: server}
subjects: [{kind: ServiceAccount, name: server, namespace: {{ .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  selector:
    matchLabels: {app: server}
  template:
    metadata:
      labels: {app: server}
    spec:
      serviceAccountName: server
      {{- include "gateway.pod" . | nindent 6 }}
      initContainers:
        - name: wait-for-migration
          args: [kubectl, wait, --for=condition=complete, job/db-migrate]
          {{- include "gateway.container" . | nindent 10 }}
        - name: wait-for-schema
          args: [gateway, wait]
          {{- include "gateway.container" . | nindent 10 }}
      containers:
        - name: server
          args: [gateway, start, "--listen=:8000", "--drain=0s"]
          {{- include "gateway.container" . | nindent 10 }}
          volumeMounts: [{name: keys, mountPath: /keys}]
      volumes: [{name: keys, secret: {secretName: signing-keys}}]
