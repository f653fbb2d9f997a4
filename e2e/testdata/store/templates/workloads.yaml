{{- range $name, $kind := .Values.workloads }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  selector: {app: {{ $name }}}
  ports: [{port: 8443}]
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata: {name: {{ $name }}}
spec:
  replicas: 2
  {{- if eq $kind "StatefulSet" }}
  serviceName: {{ $name }}
  {{- else if $.Values.recreate }}
  strategy: {type: Recreate}
  {{- else }}
  strategy: {rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}}
  {{- end }}
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata: {labels: {app: {{ $name }}}}
    spec:
      {{- if $.Values.held }}
      initContainers:
        {{- include "slipway.hold" $ | nindent 8 }}
      {{- end }}
      {{- include "store.pod" $ | nindent 6 }}
          # The drain outlasts the withdrawal of an endpoint, even on a busy node.
          args: [store, serve, --drain=4s, --cert-dir={{ if $.Values.tls }}/tls{{ end }}]
          readinessProbe: {tcpSocket: {port: {{ $.Values.global.probed }}}, periodSeconds: 1, timeoutSeconds: 10}
      {{- if $.Values.tls }}
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: store-tls}}]
      {{- end }}
{{- end }}
