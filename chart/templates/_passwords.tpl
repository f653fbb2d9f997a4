{{/* Refuses a config that spells out a secret, as `slipway validate` does. Takes the config. */}}
{{- define "slipway.checkPasswords" -}}
{{- $inConnection := `://[^/:@]*:(.+)@|^[^/:@\s]*:([^/]+)@|^[^/:@\s]*:(/?[^/].*)@(?:\w*\(|/)|(?i:^|[?&;\s-])(?i:ssl|pg)?(?i:password|passwd|pwd)\s*=\s*('(?:\\.|[^'])+'|"[^"]+"|[^&;\s]+)` -}}
{{- $inText := `://[^/:@\s]*:(?:%[0-9A-Fa-f]|[^$%{<*"'\x60\\/@&;\s])[^/\s]*@|\w:(?:%[0-9A-Fa-f]|[^$%{<*"'\x60\\/@&;\s])\S*@(?:tcp[46]?|unix)?\(|(?i:[?&;]|--|\bPG|\b(?:host|user|dbname)=\S+\s+)(?i:password)=['"]?(?:%[0-9A-Fa-f]|[^$%{<*"'\x60\\/@&;\s])` -}}
{{- $reference := "use {secret: NAME, key: KEY}, {file: PATH} or {env: NAME}" -}}
{{- $variable := "have the command read it from a variable that a Secret fills" -}}

{{- range $i, $db := .databases -}}
  {{- $connection := $db.connection | default dict -}}
  {{- $tls := $connection.tls | default dict -}}
  {{- range $field, $value := dict "password" $connection.password "tls.key" $tls.key -}}
    {{- if not (kindIs "map" $value) -}}
      {{- include "slipway.refuseLiteral" (list (printf "databases[%d].connection.%s" $i $field) $value "." $reference) -}}
    {{- end -}}
  {{- end -}}
  {{- range $field, $value := $connection -}}
    {{- include "slipway.refuseLiteral" (list (printf "databases[%d].connection.%s" $i $field) $value $inConnection $reference) -}}
  {{- end -}}
  {{- include "slipway.refuseLiteral" (list (printf "databases[%d].commands" $i) $db.commands $inText $variable) -}}
{{- end -}}

{{- range $i, $task := .tasks -}}
  {{- include "slipway.refuseLiteral" (list (printf "tasks[%d].run" $i) $task.run $inText $variable) -}}
{{- end -}}

{{- range $i, $object := .objects -}}
  {{- $manifest := $object.manifest | default dict -}}
  {{- $path := printf "objects[%d].manifest" $i -}}
  {{- if eq (print $manifest.apiVersion "/" $manifest.kind | lower) "v1/secret" -}}
    {{- $data := or $manifest.data $manifest.stringData | empty | ternary "" "data" -}}
    {{- include "slipway.refuseLiteral" (list $path $data "." "put the Secret in your chart, or have secrets generate it") -}}
  {{- end -}}
  {{- include "slipway.refuseLiteral" (list $path $manifest $inText "have the object refer to a Secret") -}}
{{- end -}}
{{- end }}

{{/* Fails if any text in a value matches a pattern. Takes a path, the value, the pattern and the fix. */}}
{{- define "slipway.refuseLiteral" -}}
{{- $value := index . 1 -}}
{{- if or (kindIs "map" $value) (kindIs "slice" $value) -}}
  {{- range $value }}{{ include "slipway.refuseLiteral" (list (first $) . (index $ 2) (last $)) }}{{ end -}}
{{- else if and (not (kindIs "invalid" $value)) (regexMatch (index . 2) (toString $value)) -}}
  {{- fail (printf "config.%s has a literal password, key or Secret, which would be stored in a ConfigMap: %s" (first .) (last .)) -}}
{{- end -}}
{{- end }}
