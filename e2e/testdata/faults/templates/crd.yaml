{{- if eq .Values.fault "resource-before-crd" }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: things.{{ .Release.Namespace }}.example.com
spec:
  group: {{ .Release.Namespace }}.example.com
  scope: Namespaced
  names: {kind: Thing, plural: things}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: {{ .Release.Namespace }}.example.com/v1
kind: Thing
metadata:
  name: first
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
{{- end }}
