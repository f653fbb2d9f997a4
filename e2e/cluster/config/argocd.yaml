apiVersion: v1
kind: Namespace
metadata:
  name: argocd
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  namespace: argocd
  labels: {app.kubernetes.io/part-of: argocd}
data:
  # Argo CD's own manifests also leave out the objects that change all the time.
  resource.exclusions: |
    - apiGroups: ["", events.k8s.io, discovery.k8s.io, coordination.k8s.io]
      kinds: [Event, Endpoints, EndpointSlice, Lease]
  # The built-in check says Degraded until a CRD is Established, which fails a sync that happens to look just then.
  resource.customizations.health.apiextensions.k8s.io_CustomResourceDefinition: |
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      if condition.type == "Established" and condition.status == "True" then
        return {status = "Healthy"}
      end
    end
    return {status = "Progressing"}
---
apiVersion: v1
kind: Secret
metadata:
  name: argocd-secret
  namespace: argocd
  labels: {app.kubernetes.io/part-of: argocd}
stringData:
  server.secretkey: unused-without-an-api-server
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: default
  namespace: argocd
spec:
  sourceRepos: ["*"]
  destinations: [{server: "*", namespace: "*"}]
  clusterResourceWhitelist: [{group: "*", kind: "*"}]
