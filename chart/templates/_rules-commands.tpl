{{/* What commands and tasks need. Takes a dict of grants, config and mode. */}}
{{- define "slipway.rules.commands" -}}
{{- $sync := eq .mode "sync" -}}
{{- range .config.tasks -}}
  {{- if and .from $sync }}{{ include "slipway.rules.child" (list $.grants .from (print "task-" .name)) }}{{ end -}}
{{- end -}}
{{- range $db := .config.databases -}}
  {{- /* A prepare run skips what has `from`. */ -}}
  {{- if and .commands (or $sync (not .commands.from)) -}}
    {{- $name := print "slipway-" .name -}}
    {{- with .commands.from -}}
      {{- include "slipway.rules.child" (list $.grants . $db.name) -}}
      {{- $name = include "slipway.childName" (list . $db.name) -}}
    {{- end -}}
    {{- $gated := and $sync .commands.finish -}}
    {{- with .commands.status -}}
      {{- include "slipway.grant" (list $.grants "get create patch" (print "ConfigMap/" ($db.commands.record | default $name)) "") -}}
      {{- range .states }}{{ $gated = or $gated (eq (lower .needs) "finishfirst") }}{{ end -}}
    {{- end -}}
    {{- /* Before finish, a run watches the workloads' old pods leave. Without `from`, it finds its image on its own pod. */ -}}
    {{- if $gated -}}
      {{- range $.config.workloads -}}
        {{- include "slipway.grant" (list $.grants "list watch" "Pod" (ternary dict . (kindIs "string" .)).namespace) -}}
        {{- if not $db.commands.from }}{{ include "slipway.grant" (list $.grants "list" "Pod" "") }}{{ end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* What one child Job needs. Takes the grants, `from` and the end of the child's name. */}}
{{- define "slipway.rules.child" -}}
{{- $grants := first . -}}
{{- $from := ternary (dict "ref" (index . 1)) (index . 1) (kindIs "string" (index . 1)) -}}
{{- include "slipway.grantOn" (list $grants "get watch" $from) -}}
{{- include "slipway.grant" (list $grants "get create patch delete" (print "Job/" (include "slipway.childName" (rest .))) $from.namespace) -}}
{{- /* A Job's pod has a random name, so these cannot be limited. */ -}}
{{- include "slipway.grant" (list $grants "list watch" "Pod" $from.namespace) -}}
{{- include "slipway.grant" (list $grants "get" "PodLog" $from.namespace) -}}
{{- include "slipway.grant" (list $grants "list" "Event" $from.namespace) -}}
{{- end }}

{{/* The same name as child.Name gives. Takes `from` and the end of the name. */}}
{{- define "slipway.childName" -}}
{{- $ref := first . -}}
{{- if kindIs "map" $ref }}{{ $ref = $ref.ref }}{{ end -}}
{{- $name := printf "%s-slipway-%s" (splitList "/" (toString $ref) | last) (last .) -}}
{{- if gt (len $name) 63 -}}
  {{- $name = printf "%s-%s" (regexReplaceAll "[-.]+$" (trunc 54 $name) "") (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end }}
