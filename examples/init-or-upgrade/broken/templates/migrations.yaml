{{- define "gateway.migration" -}}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      {{- include "gateway.pod" (first .) | nindent 6 }}
      containers:
        - name: migrations
          args: [gateway, migrations, {{ last . }}]
          {{- include "gateway.container" (first .) | nindent 10 }}
{{- end }}

{{- if .Release.IsInstall }}
---
# To Argo CD every sync is an install, so a new image tries to change this Job, and cannot.
apiVersion: batch/v1
kind: Job
metadata: {name: gateway-init-migrations}
{{ include "gateway.migration" (list . "bootstrap") }}
{{- end }}

{{- if .Values.upgradeHooks }}
---
# Argo CD runs this on the first sync too, before the ServiceAccount exists.
apiVersion: batch/v1
kind: Job
metadata:
  name: gateway-pre-upgrade-migrations
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: before-hook-creation}
{{ include "gateway.migration" (list . "up") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gateway-post-upgrade-migrations
  annotations: {helm.sh/hook: post-upgrade, helm.sh/hook-delete-policy: before-hook-creation}
{{ include "gateway.migration" (list . "finish") }}
{{- end }}
