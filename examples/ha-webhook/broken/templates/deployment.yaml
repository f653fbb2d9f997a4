apiVersion: apps/v1
kind: Deployment
metadata:
  name: tenants-{{ .Release.Namespace }}
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}
  selector:
    matchLabels: {app: tenants}
  template:
    metadata:
      labels: {app: tenants}
    spec:
      serviceAccountName: tenants
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tenants
          image: {{ .Values.image }}
          args:
            - self-filling
            - --name=tenants-{{ .Release.Namespace }}
            - --secret=tenants-tls
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          # This port answers whether or not the webhook's does.
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 2
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: tenants-tls}
