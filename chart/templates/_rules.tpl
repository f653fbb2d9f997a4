{{/*
Finds what a config needs, as internal/rights/walk.go does; a property test holds the two together.
These take a "walk": the tables, the config, the mode, the release's namespace, and what is granted so far.
*/}}
{{- define "slipway.rules" -}}
{{- include "slipway.rules.certificates" . -}}
{{- range .config.waitFor }}{{ include "slipway.grantOn" (list $ "awaited" .) }}{{ end -}}
{{- range .config.databases -}}
  {{- with .connection }}{{ include "slipway.rules.connection" (list $ .) }}{{ end -}}
  {{- if .commands }}{{ include "slipway.rules.commands" (list $ .name .commands) }}{{ end -}}
{{- end -}}
{{- include "slipway.rules.tasks" . -}}
{{- include "slipway.rules.objects" . -}}
{{- include "slipway.rules.workloads" . -}}
{{- if .config.hold }}{{ include "slipway.rules.hold" . }}{{ end -}}
{{- include "slipway.rules.verify" . -}}
{{- with .config.report -}}
  {{- include "slipway.grant" (list $ "report" (print "ConfigMap/" .configMap) "") -}}
  {{- if .events }}{{ include "slipway.grant" (list $ "eventTrail" "Event" "") }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "slipway.rules.certificates" -}}
{{- range .config.secrets -}}
  {{- include "slipway.grant" (list $ "generated" (print "Secret/" .secret) .namespace) -}}
  {{- include "slipway.grant" (list $ "readers" "Pod" .namespace) -}}
{{- end -}}
{{- range append (.config.certificates | default list) .config.ca | compact -}}
  {{- include "slipway.grant" (list $ "stored" (print "Secret/" .secret) .namespace) -}}
{{- end -}}
{{- range .config.caBundles -}}
  {{- $target := ternary (dict "ref" .) . (kindIs "string" .) -}}
  {{- if include "slipway.isConfigMap" $target -}}
    {{- include "slipway.grantOn" (list $ "stored" $target) -}}
  {{- else -}}
    {{- include "slipway.grantOn" (list $ "bundle" $target) -}}
    {{- if not $target.optional }}{{ include "slipway.grantOn" (list $ "awaitedBundle" $target) }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Takes the walk and a connection. */}}
{{- define "slipway.rules.connection" -}}
{{- $connection := last . -}}
{{- range concat (values $connection) (values ($connection.tls | default dict)) -}}
  {{- if kindIs "map" . -}}
    {{- if .secret }}{{ include "slipway.grant" (list (first $) "credential" (print "Secret/" .secret) .namespace) }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Takes the walk, a database's name and its commands. */}}
{{- define "slipway.rules.commands" -}}
{{- $walk := first . -}}
{{- $database := index . 1 -}}
{{- $commands := last . -}}
{{- $prepare := eq $walk.mode "prepare" -}}
{{- if not (and $commands.from $prepare) -}}
  {{- $name := print "slipway-" $database -}}
  {{- with $commands.from -}}
    {{- include "slipway.rules.child" (list $walk . $database) -}}
    {{- $name = include "slipway.childName" (list . $database) -}}
  {{- end -}}
  {{- $finishes := and $commands.finish (not $prepare) -}}
  {{- with $commands.status -}}
    {{- include "slipway.grant" (list $walk "record" (print "ConfigMap/" ($commands.record | default $name)) "") -}}
    {{- range .states }}{{ $finishes = or $finishes (eq .needs "finishFirst") }}{{ end -}}
  {{- end -}}
  {{- if $finishes -}}
    {{- range $walk.config.workloads -}}
      {{- include "slipway.grant" (list $walk "oldPods" "Pod" (ternary dict . (kindIs "string" .)).namespace) -}}
      {{- if not $commands.from }}{{ include "slipway.grant" (list $walk "ownPod" "Pod" "") }}{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "slipway.rules.tasks" -}}
{{- range .config.tasks -}}
  {{- if .from }}{{ include "slipway.rules.child" (list $ .from (print "task-" .name)) }}{{ end -}}
  {{- if .template -}}
    {{- include "slipway.grant" (list $ "podTemplate" (print "PodTemplate/" .template) "") -}}
    {{- include "slipway.grant" (list $ "templateJob" (print "Job/" .template) "") -}}
    {{- range list "Pod" "Event" }}{{ include "slipway.grant" (list $ "templatePods" . "") }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- with .config.taskRecord }}{{ include "slipway.grant" (list $ "taskRecord" (print "ConfigMap/" .configMap) "") }}{{ end -}}
{{- end }}

{{/* Takes the walk, `from` and the end of the child's name. */}}
{{- define "slipway.rules.child" -}}
{{- $walk := first . -}}
{{- $from := ternary (dict "ref" (index . 1)) (index . 1) (kindIs "string" (index . 1)) -}}
{{- include "slipway.grantOn" (list $walk "source" $from) -}}
{{- include "slipway.grant" (list $walk "childJob" (print "Job/" (include "slipway.childName" (rest .))) $from.namespace) -}}
{{- include "slipway.grant" (list $walk "childPods" "Pod" $from.namespace) -}}
{{- include "slipway.grant" (list $walk "childLogs" "PodLog" $from.namespace) -}}
{{- include "slipway.grant" (list $walk "childEvents" "Event" $from.namespace) -}}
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

{{- define "slipway.rules.objects" -}}
{{- range $object := .config.objects -}}
  {{- $metadata := .manifest.metadata | default dict -}}
  {{- $name := required "a manifest in config.objects has no metadata.name" $metadata.name -}}
  {{- $namespace := .namespace | default $metadata.namespace -}}
  {{- include "slipway.grant" (list $ "object" (print .resource "/" $name) $namespace) -}}
  {{- range .bypassWebhooks -}}
    {{- include "slipway.grantOn" (list $ "bypassed" .) -}}
    {{- include "slipway.grant" (list $ "dryRun" $object.resource $namespace) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "slipway.rules.workloads" -}}
{{- range .config.workloads -}}
  {{- $entry := ternary (dict "ref" .) . (kindIs "string" .) -}}
  {{- if $entry.kind -}}
    {{- include "slipway.grant" (list $ "selected" $entry.kind $entry.namespace) -}}
  {{- else -}}
    {{- include "slipway.grantOn" (list $ "workload" $entry) -}}
  {{- end -}}
  {{- include "slipway.grant" (list $ "workloadPods" "Pod" $entry.namespace) -}}
  {{- range $entry.secrets -}}
    {{- include "slipway.grant" (list $ "workloadSecret" (print "Secret/" .) $entry.namespace) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "slipway.rules.hold" -}}
{{- include "slipway.grant" (list . "hold" (print "ConfigMap/" .config.hold.configMap) "") -}}
{{- include "slipway.grant" (list . "keyUsers" "Pod" "") -}}
{{- include "slipway.grant" (list . "keyUsers" "ReplicaSet" "") -}}
{{- range .config.workloads -}}
  {{- $entry := ternary (dict "ref" .) . (kindIs "string" .) -}}
  {{- include "slipway.grant" (list $ "heldPods" "Pod" $entry.namespace) -}}
  {{- if include "slipway.canBeHeld" (list $ $entry) -}}
    {{- include "slipway.grant" (list $ "stoppedPods" "Pod" "") -}}
    {{- if ne (toString $.config.hold.wake) "false" }}{{ include "slipway.grant" (list $ "wokenPods" "Pod" "") }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Whether a hold is for a workload, as Config.CanBeHeld tells. Takes the walk and the long form of its entry. */}}
{{- define "slipway.canBeHeld" -}}
{{- $walk := first . -}}
{{- $entry := last . -}}
{{- $usesDatabase := and $walk.config.databases (not (and (kindIs "slice" $entry.databases) (empty $entry.databases))) -}}
{{- if and (or $usesDatabase $entry.held) (eq ($entry.namespace | default $walk.home) $walk.home) (not (include "slipway.isAwaited" .)) }}true{{ end -}}
{{- end }}

{{- define "slipway.rules.verify" -}}
{{- $verify := .config.verify | default dict -}}
{{- $namespaces := list -}}
{{- if ne (toString $verify.mode) "disabled" -}}
  {{- range $verify.targets | default .config.caBundles -}}
    {{- $target := ternary (dict "ref" .) . (kindIs "string" .) -}}
    {{- if not (include "slipway.isConfigMap" $target) -}}
      {{- include "slipway.grantOn" (list $ "verified" $target) -}}
      {{- $namespaces = append $namespaces $target.namespace -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if $namespaces -}}
  {{- range .config.certificates }}{{ $namespaces = append $namespaces .namespace }}{{ end -}}
  {{- range append $namespaces "" | uniq -}}
    {{- include "slipway.grant" (list $ "verified" "Service" .) -}}
    {{- include "slipway.grant" (list $ "endpoints" "EndpointSlice" .) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Whether waitFor names a workload. Takes the walk and the long form of its entry. */}}
{{- define "slipway.isAwaited" -}}
{{- $walk := first . -}}
{{- $entry := last . -}}
{{- range $walk.config.waitFor -}}
  {{- $wait := ternary (dict "ref" .) . (kindIs "string" .) -}}
  {{- if and $entry.ref $wait.ref -}}
    {{- $sameKind := eq (include "slipway.kind" (list $walk $wait.ref)) (include "slipway.kind" (list $walk $entry.ref)) -}}
    {{- $sameNamespace := eq ($wait.namespace | default $walk.home) ($entry.namespace | default $walk.home) -}}
    {{- if and $sameKind $sameNamespace (eq (base $wait.ref) (base $entry.ref)) }}true{{ end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "slipway.isConfigMap" -}}
{{- if regexMatch "(?i)^configmap(s\\.?)?/" (toString .ref) }}true{{ end -}}
{{- end }}
