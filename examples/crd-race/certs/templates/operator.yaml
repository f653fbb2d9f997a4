apiVersion: v1
kind: Service
metadata:
  name: certs
spec:
  selector: {app: certs}
  ports:
    - {port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: certs
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: certs}
  template:
    metadata:
      labels: {app: certs}
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: certs
          image: {{ .Values.image }}
          args: [webhook]
          readinessProbe:
            tcpSocket: {port: 8443}
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: certs-tls}
