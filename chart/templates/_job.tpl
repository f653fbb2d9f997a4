{{/* A Job's spec. Takes a run. */}}
{{- define "slipway.jobSpec" -}}
{{- $values := .values -}}
backoffLimit: {{ int $values.backoffLimit }}
{{- /* No rule fails the Job early: Helm 3 sees failure only through backoffLimit. */}}
podFailurePolicy:
  rules:
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
template:
  metadata:
    {{- /* No instance label, which an application's Service may select on. */}}
    labels: {{- merge (dict "app.kubernetes.io/name" "slipway") ($values.podLabels | default dict) | toYaml | nindent 6 }}
    {{- $digest := list .config .migrations.files $values.app.release | compact | toJson | sha256sum }}
    annotations: {{- merge (dict "slipway/config-digest" $digest) ($values.podAnnotations | default dict) | toYaml | nindent 6 }}
  spec:
    restartPolicy: Never
    serviceAccountName: {{ quote .serviceAccount }}
    automountServiceAccountToken: true
    {{- with $values.podSecurityContext }}
    securityContext: {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- range $key, $value := pick $values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
    {{- if $value }}{{ dict $key $value | toYaml | nindent 4 }}{{ end }}
    {{- end }}
    {{- with include "slipway.initContainers" . }}
    initContainers: {{- trim . | nindent 6 }}
    {{- end }}
    containers: {{- include "slipway.container" . | nindent 6 }}
    volumes:
      - {name: slipway-config, configMap: {name: {{ quote .name }}}}
      {{- with include "slipway.migrationsVolume" . }}
      - name: slipway-migrations {{- nindent 8 . }}
      {{- end }}
      {{- if .appImage }}
      - {name: slipway-bin, emptyDir: {}}
      - {name: slipway-tmp, emptyDir: {}}
      {{- end }}
      {{- with $values.volumes }}{{ toYaml . | nindent 6 }}{{ end }}
{{- end }}

{{- define "slipway.container" -}}
- name: slipway
  image: {{ .appImage | default (include "slipway.image" .) | quote }}
  {{- if .appImage }}
  command: [/slipway-bin/slipway]
  {{- end }}
  {{- $args := list "run" "-f" "/etc/slipway/slipway.yaml" "--mode" .mode "--termination-log" "/dev/termination-log" }}
  {{- /* These are not in the config, because the next release overwrites its ConfigMap. */}}
  {{- if .holdKey }}{{ $args = concat $args (list "--hold-key" .holdKey) }}{{ end }}
  {{- if .digest }}{{ $args = concat $args (list "--release" (printf "%s=%s" .name .digest)) }}{{ end }}
  args: {{ concat $args (.values.extraArgs | default list) | toJson }}
  {{- include "slipway.containerSettings" . | nindent 2 }}
  {{- $env := list }}
  {{- if (.config.report | default dict).events }}
    {{- /* So that a failure's Event shows in `kubectl describe job`. */}}
    {{- range $name, $label := dict "SLIPWAY_JOB" "job-name" "SLIPWAY_JOB_UID" "controller-uid" }}
      {{- $field := dict "fieldPath" (printf "metadata.labels['batch.kubernetes.io/%s']" $label) }}
      {{- $env = append $env (dict "name" $name "valueFrom" (dict "fieldRef" $field)) }}
    {{- end }}
  {{- end }}
  {{- range $key, $value := dict "env" (concat $env (.values.env | default list)) "envFrom" .values.envFrom }}
  {{- if $value }}{{ dict $key $value | toYaml | nindent 2 }}{{ end }}
  {{- end }}
  volumeMounts:
    - {name: slipway-config, mountPath: /etc/slipway, readOnly: true}
    {{- if include "slipway.migrationsVolume" . }}
    - {name: slipway-migrations, mountPath: /migrations, readOnly: true}
    {{- end }}
    {{- if .appImage }}
    - {name: slipway-bin, mountPath: /slipway-bin, readOnly: true}
    {{- $paths := list }}
    {{- range .values.volumeMounts }}{{ $paths = append $paths (clean .mountPath) }}{{ end }}
    {{- if not (has "/tmp" $paths) }}
    - {name: slipway-tmp, mountPath: /tmp}
    {{- end }}
    {{- end }}
    {{- with .values.volumeMounts }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}

{{- define "slipway.initContainers" -}}
{{- if .appImage }}
- name: copy-slipway
  image: {{ include "slipway.image" . | quote }}
  args: [copy-to, /slipway-bin]
  {{- include "slipway.containerSettings" . | nindent 2 }}
  volumeMounts: [{name: slipway-bin, mountPath: /slipway-bin}]
{{- end }}
{{- if .migrations.image }}
- name: copy-migrations
  image: {{ quote .migrations.image }}
  command: [cp, -RL, {{ printf "%s/." (clean .migrations.imagePath) | quote }}, /slipway-migrations]
  {{- include "slipway.containerSettings" . | nindent 2 }}
  volumeMounts: [{name: slipway-migrations, mountPath: /slipway-migrations}]
{{- end }}
{{- $own := list }}
{{- range .values.sidecars }}{{ $own = append $own (merge (dict "restartPolicy" "Always") .) }}{{ end }}
{{- range concat $own (.values.initContainers | default list) }}
  {{- if and $.values.securityContext (not (hasKey . "securityContext")) }}{{ $_ := set . "securityContext" $.values.securityContext }}{{ end }}
  {{- list . | toYaml | nindent 0 }}
{{- end }}
{{- end }}

{{- define "slipway.containerSettings" -}}
imagePullPolicy: {{ .values.image.pullPolicy }}
{{- range $key, $value := pick .values "securityContext" "resources" }}
{{- if $value }}{{ dict $key $value | toYaml | nindent 0 }}{{ end }}
{{- end }}
{{- end }}

{{- define "slipway.migrationsVolume" -}}
{{- if or .migrations.files .migrations.configMap -}}
configMap: {name: {{ .migrations.configMap | default (print .name "-migrations") | quote }}}
{{- else if .migrations.volume -}}
{{ toYaml .migrations.volume }}
{{- else if .migrations.image -}}
emptyDir: {}
{{- end -}}
{{- end }}

{{- define "slipway.image" -}}
{{- $image := .values.image -}}
{{- required "set image.repository to where you pushed the image that `make image` builds" $image.repository -}}
{{- if $image.digest -}}
@{{ $image.digest }}
{{- else -}}
{{- /* toJson keeps a numeric tag out of exponent notation. */ -}}
:{{ $image.tag | default .root.Chart.AppVersion | toJson | trimAll "\"" }}
{{- end -}}
{{- end }}
