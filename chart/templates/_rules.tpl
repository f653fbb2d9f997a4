{{/* What each section of a config needs. These take a dict of grants, config and mode. */}}
{{- define "slipway.rules" -}}
{{- include "slipway.rules.certificates" . -}}
{{- include "slipway.rules.workloads" . -}}
{{- if ne .mode "prepare" -}}
  {{- include "slipway.rules.verify" . -}}
{{- end -}}
{{- if ne .mode "renew" -}}
  {{- range .config.waitFor }}{{ include "slipway.grantOn" (list $.grants "get watch" .) }}{{ end -}}
  {{- include "slipway.rules.connections" . -}}
  {{- include "slipway.rules.commands" . -}}
  {{- include "slipway.rules.objects" . -}}
{{- end -}}
{{- end }}

{{- define "slipway.rules.certificates" -}}
{{- range concat (.config.secrets | default list) (list .config.ca) (.config.certificates | default list) | compact -}}
  {{- include "slipway.grant" (list $.grants "get create patch" (print "Secret/" .secret) .namespace) -}}
{{- end -}}
{{- range .config.caBundles -}}
  {{- $target := ternary (dict "ref" .) . (kindIs "string" .) -}}
  {{- $verbs := "get patch" -}}
  {{- if include "slipway.isConfigMap" $target -}}
    {{- $verbs = "get create patch" -}}
  {{- else if and (eq $.mode "sync") (not $target.optional) -}}
    {{- $verbs = "get watch patch" -}}
  {{- end -}}
  {{- include "slipway.grantOn" (list $.grants $verbs $target) -}}
{{- end -}}
{{- end }}

{{- define "slipway.rules.workloads" -}}
{{- $awaited := ne .mode "prepare" -}}
{{- range .config.workloads -}}
  {{- $workload := ternary (dict "ref" .) . (kindIs "string" .) -}}
  {{- if $workload.kind -}}
    {{- include "slipway.grant" (list $.grants (ternary "get list watch patch" "list patch" $awaited) $workload.kind $workload.namespace) -}}
  {{- else -}}
    {{- include "slipway.grantOn" (list $.grants (ternary "get watch patch" "get patch" $awaited) $workload) -}}
  {{- end -}}
  {{- if $awaited -}}
    {{- include "slipway.grant" (list $.grants "list" "Pod" $workload.namespace) -}}
  {{- end -}}
  {{- range $workload.secrets -}}
    {{- include "slipway.grant" (list $.grants "get" (print "Secret/" .) $workload.namespace) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Only a target's own object says which Services are behind it, so those cannot be named. */}}
{{- define "slipway.rules.verify" -}}
{{- $verify := .config.verify | default dict -}}
{{- $namespaces := list -}}
{{- if ne (toString $verify.mode) "disabled" -}}
  {{- range $verify.targets | default .config.caBundles -}}
    {{- $target := ternary (dict "ref" .) . (kindIs "string" .) -}}
    {{- if not (include "slipway.isConfigMap" $target) -}}
      {{- include "slipway.grantOn" (list $.grants "get" $target) -}}
      {{- $namespaces = append $namespaces $target.namespace -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if $namespaces -}}
  {{- range .config.certificates }}{{ $namespaces = append $namespaces .namespace }}{{ end -}}
  {{- range append $namespaces "" | uniq -}}
    {{- include "slipway.grant" (list $.grants "get" "Service" .) -}}
    {{- include "slipway.grant" (list $.grants "list" "EndpointSlice" .) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "slipway.rules.connections" -}}
{{- range .config.databases -}}
  {{- $connection := .connection | default dict -}}
  {{- range concat (values $connection) (values ($connection.tls | default dict)) -}}
    {{- if kindIs "map" . -}}
      {{- if .secret }}{{ include "slipway.grant" (list $.grants "get" (print "Secret/" .secret) .namespace) }}{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "slipway.rules.objects" -}}
{{- range .config.objects -}}
  {{- $metadata := .manifest.metadata | default dict -}}
  {{- $name := required "a manifest in config.objects has no metadata.name" $metadata.name -}}
  {{- $namespace := .namespace | default $metadata.namespace -}}
  {{- include "slipway.grant" (list $.grants "get create patch" (print .resource "/" $name) $namespace) -}}
  {{- if .bypassWebhooks -}}
    {{- /* The create is replayed as a dry-run POST, which resourceNames cannot limit. */ -}}
    {{- include "slipway.grant" (list $.grants "create" .resource $namespace) -}}
    {{- range .bypassWebhooks }}{{ include "slipway.grantOn" (list $.grants "get patch" .) }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "slipway.isConfigMap" -}}
{{- if regexMatch "(?i)^configmaps?/" (toString .ref) }}true{{ end -}}
{{- end }}
