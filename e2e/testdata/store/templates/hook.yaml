{{- if not .Values.slipway.enabled }}
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: before-hook-creation}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      {{- include "store.pod" . | nindent 6 }}
          args: [store, migrate]
{{- end }}
