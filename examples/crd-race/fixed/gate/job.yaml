apiVersion: v1
kind: ConfigMap
metadata:
  name: certs-gate
data:
  slipway.yaml: |
    apiVersion: slipway/v1
    waitFor:
      - CustomResourceDefinition/issuers.certs.example
    verify:
      mode: required
      targets:
        - ValidatingWebhookConfiguration/certs
---
apiVersion: batch/v1
kind: Job
metadata:
  name: certs-gate
  annotations:
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  backoffLimit: 1
  template:
    metadata:
      labels: {app.kubernetes.io/name: slipway}
    spec:
      serviceAccountName: certs-gate
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: slipway
          image: example.com/slipway:1
          args: [run, -f, /etc/slipway/slipway.yaml]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/slipway}
      volumes:
        - name: config
          configMap: {name: certs-gate}
