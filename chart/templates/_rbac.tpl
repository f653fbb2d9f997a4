{{/* A Role for each namespace that a run touches, and a ClusterRole for the rest. Takes a run. */}}
{{- define "slipway.rbac" -}}
{{- $home := .root.Release.Namespace -}}
{{- $grants := dict "home" $home "scopes" (dict $home dict "" dict) -}}
{{- range .modes | default (list .mode) -}}
  {{- include "slipway.rules" (dict "grants" $grants "config" $.config "mode" .) -}}
{{- end -}}
{{- $extra := dict $home .values.rbac.extraRules "" .values.rbac.extraClusterRules -}}
{{- range $namespace, $resources := $grants.scopes }}
{{- if or $resources (get $extra $namespace) }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- /* Outside its own namespace, a release's name alone may be taken. */}}
{{- $name := ternary $.name (printf "%s.%s" $.name $home) (eq $namespace $home) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "slipway.metadata" (list $ $name $namespace dict) }}
rules:
  {{- range $resource, $names := $resources }}{{ include "slipway.policyRules" (list $resource $names) }}{{ end }}
  {{- with get $extra $namespace }}{{ toYaml . | nindent 2 }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "slipway.metadata" (list $ $name $namespace dict) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $.serviceAccount }}, namespace: {{ quote $home }}}
{{- end }}
{{- end }}
{{- end }}

{{/* One rule for each set of names that share their verbs. Takes plural.group and a map from name to verbs. */}}
{{- define "slipway.policyRules" -}}
{{- $resource := splitn "." 2 (first .) -}}
{{- $forAll := get (last .) "" | default list -}}
{{- $rules := dict -}}
{{- range $name, $verbs := omit (last .) "" -}}
  {{- range $forAll }}{{ $verbs = without $verbs . }}{{ end -}}
  {{- with $verbs | sortAlpha | join ", " -}}
    {{- $_ := set $rules . (append (get $rules . | default list) $name) -}}
  {{- end -}}
{{- end -}}
{{- with $forAll }}{{ $_ := set $rules (sortAlpha . | join ", ") list }}{{ end -}}
{{- range $verbs, $names := $rules }}
  - apiGroups: [{{ quote $resource._1 }}]
    resources: [{{ quote $resource._0 }}]
    {{- with $names }}
    resourceNames: {{ toJson . }}
    {{- end }}
    verbs: [{{ $verbs }}]
{{- end }}
{{- end }}

{{/*
Records a grant. Takes the grants, the verbs, a reference and a namespace (empty for the release's).
The reference is Kind/name or plural.group/name, or only the kind to mean every name.
*/}}
{{- define "slipway.grant" -}}
{{- $grants := first . -}}
{{- $ref := splitn "/" 2 (index . 2) -}}
{{- $namespace := index . 3 | default "" -}}
{{- $resource := include "slipway.resource" $ref._0 | splitList " " -}}
{{- if eq (last $resource) "cluster" -}}
  {{- $namespace = "" -}}
{{- else if eq (last $resource) "namespaced" -}}
  {{- $namespace = $namespace | default $grants.home -}}
{{- end -}}
{{- $names := $grants.scopes -}}
{{- range list $namespace (first $resource) -}}
  {{- if not (hasKey $names .) }}{{ $_ := set $names . dict }}{{ end -}}
  {{- $names = get $names . -}}
{{- end -}}
{{- $name := $ref._1 | default "" -}}
{{- $_ := set $names $name (concat (get $names $name | default list) (splitList " " (index . 1)) | uniq) -}}
{{- end }}

{{/* Records a grant on a config's reference, short or long. Takes the grants, the verbs and the reference. */}}
{{- define "slipway.grantOn" -}}
{{- $target := last . -}}
{{- if kindIs "string" $target }}{{ $target = dict "ref" $target }}{{ end -}}
{{- include "slipway.grant" (list (first .) (index . 1) (required "a reference in config has no ref" $target.ref) $target.namespace) -}}
{{- end }}

{{/* Turns a kind into "plural.group scope". A custom resource's scope is unknown. */}}
{{- define "slipway.resource" -}}
{{- $builtIn := dict
  "configmap" "configmaps. namespaced"
  "persistentvolumeclaim" "persistentvolumeclaims. namespaced"
  "pod" "pods. namespaced"
  "podlog" "pods/log. namespaced"
  "event" "events. namespaced"
  "secret" "secrets. namespaced"
  "service" "services. namespaced"
  "serviceaccount" "serviceaccounts. namespaced"
  "daemonset" "daemonsets.apps namespaced"
  "deployment" "deployments.apps namespaced"
  "statefulset" "statefulsets.apps namespaced"
  "cronjob" "cronjobs.batch namespaced"
  "job" "jobs.batch namespaced"
  "endpointslice" "endpointslices.discovery.k8s.io namespaced"
  "ingress" "ingresses.networking.k8s.io namespaced"
  "namespace" "namespaces. cluster"
  "apiservice" "apiservices.apiregistration.k8s.io cluster"
  "customresourcedefinition" "customresourcedefinitions.apiextensions.k8s.io cluster"
  "mutatingwebhookconfiguration" "mutatingwebhookconfigurations.admissionregistration.k8s.io cluster"
  "validatingwebhookconfiguration" "validatingwebhookconfigurations.admissionregistration.k8s.io cluster"
-}}
{{- $kind := lower . -}}
{{- $found := get $builtIn $kind -}}
{{- if not $found -}}
  {{- range $builtIn -}}
    {{- if or (hasPrefix (print $kind " ") .) (eq $kind (splitList "." . | first)) }}{{ $found = . }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- if not (or $found (contains "." $kind)) -}}
  {{- fail (printf "%q in config is not a built-in kind: check its spelling, or write plural.group, as in clusters.postgresql.cnpg.io" .) -}}
{{- end -}}
{{- $found | default (print $kind " unknown") -}}
{{- end }}
