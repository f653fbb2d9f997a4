apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: shop-{{ .Release.Namespace }}
webhooks:
  - name: carts.shop.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    # No caBundle key, not even an empty one: the installer would restore it on every sync.
    clientConfig:
      service: {name: shop-webhook, namespace: {{ .Release.Namespace }}, path: /validate}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace }}}
    objectSelector:
      matchLabels: {example.com/guarded: "true"}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE]
