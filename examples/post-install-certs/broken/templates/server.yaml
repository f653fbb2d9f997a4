apiVersion: v1
kind: Service
metadata: {name: server}
spec:
  selector: {app: server}
  ports: [{port: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  selector:
    matchLabels: {app: server}
  template:
    metadata:
      labels: {app: server}
    spec:
      {{- include "identity.podSecurity" . | nindent 6 }}
      containers:
        - name: server
          image: example.com/standin:1
          args: [mtls-server]
          {{- include "identity.containerSecurity" . | nindent 10 }}
          readinessProbe:
            tcpSocket: {port: 8443}
            periodSeconds: 1
          volumeMounts: [{name: tls, mountPath: /tls, readOnly: true}]
      volumes: [{name: tls, secret: {secretName: grpc-server-tls}}]
