apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: operator
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./examples/crd-race/fixed/operator
  interval: 10m
  prune: true
  targetNamespace: certs
---
# Ready once its Job has seen the CRD Established and the webhook answer.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: gate
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./examples/crd-race/fixed/gate
  interval: 10m
  prune: true
  targetNamespace: certs
  wait: true
  timeout: 10m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: issuers
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./examples/crd-race/fixed/issuers
  interval: 10m
  prune: true
  targetNamespace: certs
  dependsOn: [{name: gate}]
