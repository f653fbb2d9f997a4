{{/*
The other templates take a "run": a dict that describes one way of running Slipway.
Templates cannot return values, so this one fills in a dict that holds only "root".
*/}}
{{- define "slipway.load" -}}
{{- $values := deepCopy (omit .root.Values "global") -}}
{{- $names := pick $values "config" "image" "imagePullSecrets" "app" "migrations" "preInstall" "rbac" "serviceAccount" "env" "envFrom" "volumes" "sidecars" "initContainers" "holdContainer" -}}
{{- include "slipway.resolve" (list .root $names) -}}
{{- $name := include "slipway.fullname" .root -}}
{{- $_ := set . "values" $values -}}
{{- $_ = set . "config" (merge ($values.config | default dict) (dict "apiVersion" "slipway/v1")) -}}
{{- $_ = set . "migrations" $values.migrations -}}
{{- $_ = set . "appImage" $values.app.image -}}
{{- $_ = set . "name" $name -}}
{{- $_ = set . "serviceAccount" ($values.serviceAccount.name | default $name) -}}
{{- $_ = set . "mode" $values.mode -}}
{{- $_ = set . "annotations" ($values.annotations | default dict) -}}
{{- if and $values.report.enabled (not .config.report) }}{{ $_ = set .config "report" (dict "configMap" (print $name "-report")) }}{{ end -}}
{{- $_ = set . "schedule" $values.renewal.schedule -}}
{{- if and (or .config.ca .config.hold) (not $values.renewal.external) }}{{ $_ = set . "schedule" (.schedule | default "*/10 * * * *") }}{{ end -}}
{{- if eq (toString .config.hold) "true" }}{{ fail "config.hold is true, but a hold needs a name: write config.hold: {configMap: NAME}" }}{{ end -}}
{{- if .config.hold }}{{ $_ = set . "holdKey" (include "slipway.holdKey" .) }}{{ end -}}
{{- /* Taken before the Job's arguments hold it. */ -}}
{{- $_ = set . "digest" (include "slipway.jobSpec" . | sha256sum | trunc 16) -}}
{{- end }}

{{/* Turns a run into one that reaches no database. */}}
{{- define "slipway.withoutDatabases" -}}
{{- $_ := set . "migrations" dict -}}
{{- $_ = set . "appImage" "" -}}
{{- $_ = set . "holdKey" "" -}}
{{- $_ = set . "values" (omit .values "sidecars" "initContainers") -}}
{{- end }}

{{/* How long a run may take, rounded up. Takes a run. */}}
{{- define "slipway.timeoutSeconds" -}}
{{- $flag := regexFind "--timeout[= ][^ ]+" (.values.extraArgs | default list | join " ") -}}
{{- $units := dict "y" 31536000 "d" 86400 "h" 3600 "m" 60 "s" 1 -}}
{{- $seconds := 0.0 -}}
{{- range regexFindAll "[0-9.]+[a-z]+" ($flag | default .config.timeout | default "10m" | toString | lower) -1 -}}
  {{- $seconds = addf $seconds (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .) | default 0)) -}}
{{- end -}}
{{- ceil $seconds | int64 -}}
{{- end }}

{{/* Passes each string under a map through tpl, in place, except commands, manifests, SQL and variables' values. */}}
{{- define "slipway.resolve" -}}
{{- $root := first . -}}
{{- $map := last . -}}
{{- range $key, $value := omit $map "run" "init" "upgrade" "finish" "command" "args" "states" "manifest" "files" "value" "annotations" -}}
  {{- if kindIs "map" $value -}}
    {{- include "slipway.resolve" (list $root $value) -}}
  {{- else if kindIs "slice" $value -}}
    {{- $items := list -}}
    {{- range $value -}}
      {{- $box := dict "item" . -}}
      {{- include "slipway.resolve" (list $root $box) -}}
      {{- $items = append $items $box.item -}}
    {{- end -}}
    {{- $_ := set $map $key $items -}}
  {{- else if contains "{{" (toString $value) -}}
    {{- $_ := set $map $key (tpl $value $root) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* At most 46 characters, because a CronJob's name may have 52. A digest keeps long names apart. */}}
{{- define "slipway.fullname" -}}
{{- $chart := .Values.nameOverride | default .Chart.Name -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name $chart) (contains $chart .Release.Name) -}}
{{- $name = tpl (.Values.fullnameOverride | default $name) . | lower | replace "." "-" | replace "_" "-" -}}
{{- if gt (len $name) 46 -}}
  {{- $name = printf "%s-%s" (trunc 37 $name | trimSuffix "-") (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "slipway.jobName" -}}
{{ .name }}-{{ ternary .digest (print "r" .root.Release.Revision) (eq (toString .values.jobName) "digest") }}
{{- end }}

{{/* Takes a run, a name, a namespace (empty if cluster-wide) and the object's own annotations. */}}
{{- define "slipway.metadata" -}}
{{- $run := first . -}}
{{- $release := $run.root.Release -}}
{{- $labels := dict "app.kubernetes.io/name" "slipway" "app.kubernetes.io/instance" $release.Name "app.kubernetes.io/managed-by" $release.Service -}}
metadata:
  name: {{ index . 1 | quote }}
  {{- with index . 2 }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- merge dict ($run.values.labels | default dict) $labels | toYaml | nindent 4 }}
  {{- with merge dict $run.annotations (index . 3 | default dict) }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
