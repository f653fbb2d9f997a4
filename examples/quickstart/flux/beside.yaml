# The Job is applied with the application. Whatever needs the webhook depends on both.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./examples/quickstart/flux/rendered/app
  interval: 10m
  prune: true
  wait: true
  timeout: 5m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop-consumer
  namespace: flux-system
spec:
  dependsOn: [{name: shop}]
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./examples/quickstart/flux/consumer
  interval: 10m
  prune: true
  targetNamespace: shop
