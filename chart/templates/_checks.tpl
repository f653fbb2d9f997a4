{{/* Refuses values that the schema cannot. Takes a run. */}}
{{- define "slipway.check" -}}
{{- include "slipway.checkPasswords" .config -}}
{{- $sources := list -}}
{{- range list "files" "configMap" "volume" "image" -}}
  {{- if get $.migrations . }}{{ $sources = append $sources (print "migrations." .) }}{{ end -}}
{{- end -}}
{{- if gt (len $sources) 1 -}}
  {{- fail (printf "%s are all mounted at /migrations: keep one" (join " and " $sources)) -}}
{{- end -}}

{{- $size := 0 -}}
{{- range $name, $text := .migrations.files }}{{ $size = add $size (len $name) (len $text) }}{{ end -}}
{{- if gt $size 1048576 -}}
  {{- fail "migrations.files is over the 1 MiB that a ConfigMap holds: use migrations.image or migrations.volume" -}}
{{- end -}}

{{- $databases := list -}}
{{- range .config.databases }}{{ $databases = append $databases .name }}{{ end -}}
{{- range .values.preInstall.databases -}}
  {{- if not (has . $databases) -}}
    {{- fail (printf "preInstall.databases names %q, but config.databases has only %v" . $databases) -}}
  {{- end -}}
{{- end -}}

{{- range .config.databases -}}
  {{- if and (has .name ($.values.preInstall.databases | default list)) (.commands | default dict).from -}}
    {{- fail (printf "preInstall.databases names %q, whose commands use from, but the hook runs before that workload is applied: leave it to the main Job, or use app.image" .name) -}}
  {{- end -}}
{{- end -}}

{{- if and .config.databases (eq .mode "sync") (not (kindIs "bool" .config.hold)) (not .config.hold) -}}
  {{- $walk := merge (include "slipway.tables" . | fromYaml) (dict "home" .root.Release.Namespace "config" .config) -}}
  {{- range .config.workloads -}}
    {{- $entry := ternary (dict "ref" .) . (kindIs "string" .) -}}
    {{- if include "slipway.canBeHeld" (list $walk $entry) -}}
      {{- fail (printf "%s uses a database, and its new pods would start before the migrations: add config.hold and the template slipway.hold, as docs/hold.md shows; or decline that with config.hold: false" ($entry.ref | default $entry.kind)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- if not (or .values.serviceAccount.create .values.serviceAccount.name) -}}
  {{- fail "serviceAccount.create is false: set serviceAccount.name to the ServiceAccount to use" -}}
{{- end -}}
{{- end }}
