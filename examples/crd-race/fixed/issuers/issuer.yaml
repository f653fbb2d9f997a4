apiVersion: certs.example/v1
kind: Issuer
metadata:
  name: internal
spec:
  selfSigned: {}
