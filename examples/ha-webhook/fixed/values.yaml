image: example.com/standin:1

# Whether the application makes its own certificate. See self-filling.yaml.
selfFilling: false

slipway:
  image:
    repository: example.com/slipway
    tag: "1"
  config:
    ca:
      secret: tenants-ca
    certificates:
      - secret: tenants-tls
        services: ["tenants-{{ .Release.Namespace }}"]
    caBundles:
      - ValidatingWebhookConfiguration/tenants-{{ .Release.Namespace }}
    workloads:
      - Deployment/tenants-{{ .Release.Namespace }}
