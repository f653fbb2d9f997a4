image: example.com/standin:1

slipway:
  image:
    repository: example.com/slipway
    tag: "1"
  config:
    ca:
      secret: operator-ca
    certificates:
      - secret: operator-tls
        services: [operator]
    caBundles:
      - ValidatingWebhookConfiguration/operator-{{ .Release.Namespace }}
    objects:
      - resource: datastores.stores.example.com
        manifest:
          apiVersion: stores.example.com/v1
          kind: DataStore
          metadata: {name: primary}
          spec: {driver: etcd}
        bypassWebhooks:
          - ValidatingWebhookConfiguration/operator-{{ .Release.Namespace }}
    workloads:
      - Deployment/operator
