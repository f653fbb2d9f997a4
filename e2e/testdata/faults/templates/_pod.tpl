{{- define "restricted" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  seccompProfile: {type: RuntimeDefault}
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end }}
