apiVersion: v1
kind: Service
metadata:
  name: tenants-{{ .Release.Namespace }}
spec:
  selector: {app: tenants}
  ports:
    - {port: 443, targetPort: 8443}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: tenants-{{ .Release.Namespace }}
webhooks:
  - name: tenants.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: {name: tenants-{{ .Release.Namespace }}, namespace: {{ .Release.Namespace }}, path: /validate}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace }}}
    objectSelector:
      matchLabels: {example.com/guarded: "true"}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE]
