{{/*
The init container that holds a pod until the schema is ready. In a parent chart's pod template:

  initContainers:
    {{- include "slipway.hold" . | nindent 8 }}

Under an alias, pass .Subcharts.ALIAS. Either way it reads the subchart's own values, as the Job does.
*/}}
{{- define "slipway.hold" -}}
{{- $root := (.Subcharts | default dict).slipway | default . -}}
{{- if not (hasKey ($root.Values | default dict) "holdContainer") -}}
  {{- fail "slipway.hold cannot see Slipway's values: pass it $ from the parent chart, or $.Subcharts.ALIAS if the dependency has an alias. Another subchart must name config.hold.key itself: see docs/hold.md" -}}
{{- end -}}
{{- $run := dict "root" $root -}}
{{- include "slipway.load" $run -}}
{{- include "slipway.checkHold" $run -}}
{{- $container := $run.values.holdContainer -}}
- name: slipway-hold
  image: {{ $container.image | default (include "slipway.image" $run) | quote }}
  imagePullPolicy: {{ $run.values.image.pullPolicy }}
  args: [version]
  env:
    - name: SLIPWAY_HOLD
      valueFrom:
        configMapKeyRef: {name: {{ quote $run.config.hold.configMap }}, key: {{ quote $run.holdKey }}}
  {{- range $key, $value := pick $container "securityContext" "resources" }}
  {{- if $value }}{{ dict $key $value | toYaml | nindent 2 }}{{ end }}
  {{- end }}
{{- end }}

{{/*
The key that this release's pods wait for. Takes a run.
A new key restarts every held workload, so neither the chart's version nor a default may go into it.
*/}}
{{- define "slipway.holdKey" -}}
{{- if .config.hold.key -}}
  {{- $key := .config.hold.key -}}
  {{- if or (not (regexMatch "^[-._a-zA-Z0-9]{1,253}$" $key)) (eq $key ".") (hasPrefix ".." $key) -}}
    {{- fail (printf "config.hold.key %q is not a valid ConfigMap key: use letters, digits, '-', '_' and '.', or put the text in app.release and let the chart make the key" $key) -}}
  {{- end -}}
  {{- $key -}}
{{- else -}}
  {{- $inputs := dict -}}
  {{- range $name, $value := dict
    "databases" .config.databases "tasks" .config.tasks "release" .values.app.release "appImage" .appImage
    "files" .migrations.files "configMap" .migrations.configMap "volume" .migrations.volume "image" .migrations.image
    "taskRelease" (.config.taskRecord | default dict).release
  -}}
    {{- if $value }}{{ $_ := set $inputs $name $value }}{{ end -}}
  {{- end -}}
  {{- if .migrations.image }}{{ $_ := set $inputs "imagePath" (clean .migrations.imagePath) }}{{ end -}}
  {{- toJson $inputs | sha256sum | trunc 16 -}}
{{- end -}}
{{- end }}

{{/* Refuses a hold that would not hold, or would restart pods for nothing. Takes a run. */}}
{{- define "slipway.checkHold" -}}
{{- if not .config.hold -}}
  {{- fail "slipway.hold is used, but Slipway's config has no hold: add config.hold: {configMap: NAME}" -}}
{{- end -}}
{{- if not (or .config.databases .config.tasks) -}}
  {{- fail "slipway.hold is used, but Slipway's config has no database to wait for, and no task: add config.databases" -}}
{{- end -}}

{{- if not (or .config.hold.key .values.app.release (.config.taskRecord | default dict).release) -}}
  {{- if not .config.databases -}}
    {{- fail "the hold's key would never change: set app.release or config.taskRecord.release to text that changes with each release" -}}
  {{- end -}}
  {{- range .config.databases -}}
    {{- $source := "" -}}
    {{- if (.commands | default dict).from -}}
      {{- $source = "an image" -}}
    {{- else if and (not .commands) (or $.migrations.configMap $.migrations.volume) -}}
      {{- $source = "a ConfigMap or volume" -}}
    {{- else if not (or $.migrations.files $.migrations.image $.appImage) -}}
      {{- $source = "a place" -}}
    {{- end -}}
    {{- if $source -}}
      {{- fail (printf "the hold's key would never change, since the migrations of database/%s come from %s that the chart cannot see: set app.release to text that changes with each release, such as \"{{ .Values.global.image }}\", and check that it is not empty" .name $source) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- if not (or .values.holdContainer.image .values.image.tag .values.image.digest) -}}
  {{- fail "the hold's image would follow the chart's version, so upgrading the chart would restart your pods: set holdContainer.image, or image.tag" -}}
{{- end -}}
{{- end }}
