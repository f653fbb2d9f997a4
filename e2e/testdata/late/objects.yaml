apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NAMESPACE}
webhooks:
  - name: guard.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: converter, namespace: $NAMESPACE, path: /validate}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: $NAMESPACE}
    objectSelector:
      matchLabels: {example.com/guarded: "true"}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: $NAMESPACE}
webhooks:
  - name: guard.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: api, namespace: $NAMESPACE, path: /validate}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: $NAMESPACE}
    objectSelector:
      matchLabels: {example.com/guarded: "true"}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.$NAMESPACE.example.com}
spec:
  group: $NAMESPACE.example.com
  names: {kind: Cart, plural: carts}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {name: converter, namespace: $NAMESPACE, path: /convert}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.api.$NAMESPACE.example.com}
spec:
  group: api.$NAMESPACE.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: api, namespace: $NAMESPACE}
---
apiVersion: v1
kind: Secret
metadata: {name: license}
stringData: {license.json: "{}"}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: converter}
spec:
  selector:
    matchLabels: {app: converter}
  template:
    metadata:
      labels: {app: converter}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: converter
          image: example.com/standin:1
          args: [webhook, --drain=0]
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1, timeoutSeconds: 5}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: tls}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: api}
spec:
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: api
          image: example.com/standin:1
          args: [webhook, --drain=0]
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1, timeoutSeconds: 5}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: tls}}]
