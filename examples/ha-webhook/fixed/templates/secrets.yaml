# Empty Secrets are filled in place. They have no data key, which the installer would restore.
apiVersion: v1
kind: Secret
metadata:
  name: tenants-tls
type: Opaque
{{- if not .Values.selfFilling }}
---
apiVersion: v1
kind: Secret
metadata:
  name: tenants-ca
type: Opaque
{{- end }}
