apiVersion: apps/v1
kind: Deployment
metadata:
  name: miniflux
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ .Values.replicas }}
  # All new pods wait beside the old ones, and take over together.
  strategy: {rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}}
  selector:
    matchLabels: {app: miniflux}
  template:
    metadata:
      labels: {app: miniflux}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        {{- include "slipway.hold" . | nindent 8 }}
      containers:
        - name: miniflux
          image: {{ .Values.global.image }}
          env:
            - {name: LISTEN_ADDR, value: "0.0.0.0:8080"}
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: miniflux, key: database-url}
          readinessProbe:
            httpGet: {path: /healthcheck, port: 8080}
            periodSeconds: 1
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: miniflux
  namespace: {{ .Release.Namespace }}
spec:
  selector: {app: miniflux}
  ports:
    - {port: 80, targetPort: 8080}
