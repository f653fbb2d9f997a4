# Every kind of target, for the chart on its own. The test creates objects.yaml one object at a time.
image: {repository: example.com/slipway, tag: "1"}
config:
  secrets:
    - {secret: keys, generate: {session: {length: 50}}}
  ca: {secret: ca, keyAlgorithm: RSA-2048}
  certificates:
    - {secret: tls, services: [converter, api]}
  caBundles:
    - ValidatingWebhookConfiguration/{{ .Release.Namespace }}
    - MutatingWebhookConfiguration/{{ .Release.Namespace }}
    - CustomResourceDefinition/carts.{{ .Release.Namespace }}.example.com
    - APIService/v1.api.{{ .Release.Namespace }}.example.com
    - ConfigMap/trust
  waitFor:
    - {ref: Secret/license, keys: [license.json]}
  workloads:
    - StatefulSet/converter
    - DaemonSet/api
  verify: {mode: required}
