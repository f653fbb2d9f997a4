# Under Argo CD, a WaitForFirstConsumer claim is in an earlier wave than its pod.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: lazy
  annotations: {argocd.argoproj.io/sync-wave: '-2'}
provisioner: csi.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  annotations: {argocd.argoproj.io/sync-wave: '-1'}
spec: {storageClassName: lazy, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]
      containers:
        - name: web
          image: example.com/shop:2
          ports: [{containerPort: 8080}]
