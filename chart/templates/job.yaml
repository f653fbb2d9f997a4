{{- $run := dict "root" . }}
{{- include "slipway.load" $run }}
{{- include "slipway.check" $run }}
{{- /* The CronJob shares the ServiceAccount. */}}
{{- if $run.schedule }}{{ $_ := set $run "modes" (list $run.mode "renew") }}{{ end }}
{{- include "slipway.support" $run }}
---
apiVersion: batch/v1
kind: Job
{{- /* A Job cannot be changed. Helm makes a new one for each revision; Argo CD and Flux replace it. */}}
{{- $replace := dict
  "argocd.argoproj.io/hook" "Sync"
  "argocd.argoproj.io/hook-delete-policy" "BeforeHookCreation"
  "kustomize.toolkit.fluxcd.io/force" "enabled"
}}
{{ include "slipway.metadata" (list $run (include "slipway.jobName" $run) .Release.Namespace $replace) }}
spec: {{- include "slipway.jobSpec" $run | nindent 2 }}
