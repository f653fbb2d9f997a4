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

{{- if not (or .values.serviceAccount.create .values.serviceAccount.name) -}}
  {{- fail "serviceAccount.create is false: set serviceAccount.name to the ServiceAccount to use" -}}
{{- end -}}

{{- if not (or .values.renewal.schedule .values.renewal.external) -}}
  {{- range append (.config.certificates | default list) .config.ca | compact -}}
    {{- if and .validity (lt (include "slipway.years" .validity | float64) 5.0) -}}
      {{- fail (printf "Secret/%s has a validity of %s and nothing would renew it: set renewal.schedule (such as \"17 3 * * *\"), or a validity of 5y or more" .secret .validity) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* The number of years in a duration. */}}
{{- define "slipway.years" -}}
{{- $units := dict "y" 31536000 "d" 86400 "h" 3600 "m" 60 "s" 1 -}}
{{- $seconds := 0.0 -}}
{{- range regexFindAll "[0-9.]+[a-z]+" (toString . | lower) -1 -}}
  {{- $seconds = addf $seconds (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .) | default 0)) -}}
{{- end -}}
{{- divf $seconds $units.y -}}
{{- end }}
