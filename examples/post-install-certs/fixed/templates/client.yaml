apiVersion: v1
kind: Service
metadata: {name: client}
spec:
  selector: {app: client}
  ports: [{port: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: client}
spec:
  selector:
    matchLabels: {app: client}
  template:
    metadata:
      labels: {app: client}
    spec:
      {{- include "identity.podSecurity" . | nindent 6 }}
      containers:
        - name: client
          image: example.com/standin:1
          args: [mtls-client, "--server=$(SERVER_URL)"]
          env: [{name: SERVER_URL, value: "https://server:8443"}]
          {{- include "identity.containerSecurity" . | nindent 10 }}
          readinessProbe:
            tcpSocket: {port: 8443}
            periodSeconds: 1
          volumeMounts: [{name: tls, mountPath: /tls, readOnly: true}]
      volumes: [{name: tls, secret: {secretName: grpc-client-tls}}]
