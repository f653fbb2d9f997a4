{{- define "gateway.pod" -}}
terminationGracePeriodSeconds: 2
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "gateway.container" -}}
image: example.com/standin:{{ .Values.version }}
env:
  - {name: GATEWAY_VERSION, value: {{ quote .Values.version }}}
  - {name: PGHOST, value: postgres}
  - {name: PGDATABASE, valueFrom: {secretKeyRef: {name: postgres, key: dbname}}}
  - {name: PGUSER, valueFrom: {secretKeyRef: {name: postgres, key: username}}}
  - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: postgres, key: password}}}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end }}
