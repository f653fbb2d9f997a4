apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: operator-{{ .Release.Namespace }}
webhooks:
  - name: datastores.stores.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: {name: operator, namespace: {{ .Release.Namespace }}, path: /validate}
    rules:
      - apiGroups: [stores.example.com]
        apiVersions: [v1]
        resources: [datastores]
        operations: [CREATE, UPDATE]
