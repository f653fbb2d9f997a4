apiVersion: v1
kind: Service
metadata: {name: converter}
spec:
  selector: {app: converter}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: v1
kind: Service
metadata: {name: api}
spec:
  selector: {app: api}
  ports: [{port: 443, targetPort: 8443}]
