{{- if has .Values.fault (list "needs-later-object" "job-immutable") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: setup
---
apiVersion: batch/v1
kind: Job
metadata:
  name: setup
  {{- if eq .Values.fault "needs-later-object" }}
  annotations:
    helm.sh/hook: pre-install
  {{- end }}
spec:
  template:
    spec:
      serviceAccountName: setup
      restartPolicy: Never
      containers:
        - name: setup
          image: example.com/busybox:1
          command: [sh, -c, "echo first"]
          {{- include "restricted" . | nindent 10 }}
{{- end }}
