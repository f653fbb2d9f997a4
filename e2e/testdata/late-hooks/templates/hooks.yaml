{{- $support := "{helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded}" }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: keys, annotations: {{ $support }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: keys, annotations: {{ $support }}}
rules: [{apiGroups: [""], resources: [secrets], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: keys, annotations: {{ $support }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: keys}
subjects: [{kind: ServiceAccount, name: keys, namespace: {{ .Release.Namespace }}}]
---
# It makes a Secret that the pods mount, and fails if it is run again.
apiVersion: batch/v1
kind: Job
metadata:
  name: keys
  annotations: {helm.sh/hook: post-install, helm.sh/hook-weight: "1", helm.sh/hook-delete-policy: hook-succeeded}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: keys
      {{- include "gateway.pod" . | nindent 6 }}
      containers:
        - name: keys
          args: [kubectl, create, secret, generic, signing-keys]
          {{- include "gateway.container" . | nindent 10 }}
---
# The pods wait for it by name. It needs the Secret, so it must keep its place after the Job above.
apiVersion: batch/v1
kind: Job
metadata:
  name: db-migrate
  annotations: {helm.sh/hook: "post-install, post-upgrade", helm.sh/hook-weight: "2"}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      {{- include "gateway.pod" . | nindent 6 }}
      initContainers:
        - name: bootstrap
          args: [gateway, migrations, bootstrap]
          {{- include "gateway.container" . | nindent 10 }}
      containers:
        - name: migrate
          args: [gateway, migrations, up]
          {{- include "gateway.container" . | nindent 10 }}
          volumeMounts: [{name: keys, mountPath: /keys}]
      volumes: [{name: keys, secret: {secretName: signing-keys}}]
---
# A workload that is a later hook. It exits if it starts before the migration.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: consumer
  annotations: {helm.sh/hook: "post-install, post-upgrade", helm.sh/hook-weight: "10"}
spec:
  selector:
    matchLabels: {app: consumer}
  template:
    metadata:
      labels: {app: consumer}
    spec:
      {{- include "gateway.pod" . | nindent 6 }}
      containers:
        - name: consumer
          args: [gateway, start, "--listen=:8000", "--drain=0s"]
          {{- include "gateway.container" . | nindent 10 }}
