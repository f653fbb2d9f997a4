{{/* What commands and tasks with `from` need. Takes a dict of grants, config and mode. */}}
{{- define "slipway.rules.commands" -}}
{{- $owners := .config.tasks | default list -}}
{{- range .config.databases }}{{ $owners = append $owners (.commands | default dict) }}{{ end -}}
{{- range $owners -}}
  {{- with .from -}}
    {{- $from := ternary (dict "ref" .) . (kindIs "string" .) -}}
    {{- include "slipway.grantOn" (list $.grants "get watch" $from) -}}
    {{- include "slipway.grant" (list $.grants "get create patch delete" "Job" $from.namespace) -}}
    {{- include "slipway.grant" (list $.grants "list" "Pod" $from.namespace) -}}
    {{- include "slipway.grant" (list $.grants "get" "PodLog" $from.namespace) -}}
  {{- end -}}
{{- end -}}
{{- end }}
