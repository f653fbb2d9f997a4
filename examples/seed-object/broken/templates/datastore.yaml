apiVersion: stores.example.com/v1
kind: DataStore
metadata:
  name: primary
spec:
  driver: etcd
