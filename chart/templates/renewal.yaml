{{- $run := dict "root" . }}
{{- include "slipway.load" $run }}
{{- if $run.schedule }}
{{- $_ := set $run "mode" "renew" }}
{{- /* With a hold, it may have to finish a migration whose run was killed. */}}
{{- if not $run.config.hold }}{{ include "slipway.withoutDatabases" $run }}{{ end }}
{{- /*
Argo CD calls a CronJob whose last Job failed Degraded, and fails the sync that would mend it.
So each sync makes it anew, which also ends a run that is under way.
*/}}
{{- $options := list (get $run.annotations "argocd.argoproj.io/sync-options") "Force=true,Replace=true" | compact | join "," }}
{{- $_ = set $run "annotations" (merge (dict "argocd.argoproj.io/sync-options" $options) $run.annotations) }}
apiVersion: batch/v1
kind: CronJob
{{ include "slipway.metadata" (list $run (print $run.name "-renew") .Release.Namespace (dict "argocd.argoproj.io/ignore-healthcheck" "true")) }}
spec:
  schedule: {{ quote $run.schedule }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      {{- /* A run ends by its own timeout. This ends one whose pod never starts, which would block all later ones. */}}
      activeDeadlineSeconds: {{ include "slipway.timeoutSeconds" $run | add 120 }}
      {{- include "slipway.jobSpec" $run | nindent 6 }}
{{- end }}
