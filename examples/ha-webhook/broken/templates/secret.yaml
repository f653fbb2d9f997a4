apiVersion: v1
kind: Secret
metadata:
  name: tenants-tls
type: Opaque
data:
