apiVersion: v1
kind: ServiceAccount
metadata: {name: gateway}
---
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec:
  selector: {app: gateway}
  ports: [{port: 80, targetPort: 8000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      {{- include "gateway.pod" . | nindent 6 }}
      initContainers:
        - name: wait-for-schema
          args: [gateway, wait]
          {{- include "gateway.container" . | nindent 10 }}
      containers:
        - name: proxy
          args: [gateway, start, "--listen=:8000", "--drain={{ .Values.drain }}"]
          {{- include "gateway.container" . | nindent 10 }}
          readinessProbe:
            httpGet: {port: 8000}
            periodSeconds: 1
