apiVersion: apps/v1
kind: Deployment
metadata:
  name: hook
  namespace: ops
spec:
  selector: {matchLabels: {app: hook}}
  template:
    metadata: {labels: {app: hook}}
    spec:
      containers:
        - name: manager
          image: example.com/hook:1
          ports: [{containerPort: 9443}]
          volumeMounts: [{name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs}]
      volumes: [{name: cert, secret: {secretName: hook-tls}}]
---
apiVersion: v1
kind: Service
metadata: {name: rel-hook, namespace: ops}
spec:
  selector: {app: hook}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self, namespace: ops}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: serving, namespace: ops}
spec:
  secretName: hook-tls
  dnsNames: [rel-hook.ops.svc, rel-hook.ops.svc.cluster.local]
  issuerRef: {kind: Issuer, name: self}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: hook
  annotations: {cert-manager.io/inject-ca-from: ops/serving}
webhooks:
  - name: widgets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: {name: rel-hook, namespace: ops, path: /validate}
    rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]
