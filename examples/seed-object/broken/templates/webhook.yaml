{{- $host := printf "operator.%s.svc" .Release.Namespace }}
{{- $pair := genSelfSignedCert $host nil (list $host) 365 }}
apiVersion: v1
kind: Secret
metadata:
  name: operator-tls
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $pair.Cert }}
  tls.key: {{ b64enc $pair.Key }}
---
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
      caBundle: {{ b64enc $pair.Cert }}
    rules:
      - apiGroups: [stores.example.com]
        apiVersions: [v1]
        resources: [datastores]
        operations: [CREATE, UPDATE]
