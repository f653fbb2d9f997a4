# Values for an application whose own certificate handling cannot be turned off.
# Slipway issues nothing: it waits for the Secret, restarts the replicas and verifies them.
selfFilling: true

slipway:
  config:
    ca: null
    certificates: []
    caBundles: []
    waitFor:
      - ref: Secret/tenants-tls
        keys: [tls.crt, tls.key]
    workloads:
      - ref: Deployment/tenants-{{ .Release.Namespace }}
        secrets: [tenants-tls]
    verify:
      # Without this, a run that issued nothing would leave the rollout to the installer.
      mode: required
      targets:
        - ValidatingWebhookConfiguration/tenants-{{ .Release.Namespace }}
