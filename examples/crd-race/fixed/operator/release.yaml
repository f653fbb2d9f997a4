apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: certs
spec:
  interval: 10m
  chart:
    spec:
      sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
      chart: ./examples/crd-race/certs
  values:
    installCRDs: true
