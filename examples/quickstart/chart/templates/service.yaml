apiVersion: v1
kind: Service
metadata:
  name: shop-webhook
  namespace: {{ .Release.Namespace }}
spec:
  selector: {app: shop}
  ports:
    - {port: 443, targetPort: 8443}
