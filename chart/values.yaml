image:
  # Required. No image is published: build one with `make image` and push it to your registry.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  # Used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The Slipway config; apiVersion may be left out. Names and references may hold
# templates such as "{{ .Release.Name }}-tls". Commands and manifests are never templated.
config: {}

# sync, prepare or renew.
mode: sync
# More flags for `slipway run`, such as --output=json.
extraArgs: []
# What the Job's name ends in. With revision, every Helm upgrade reruns it. With digest, only
# one that changes it does, so `helm diff` is quiet. Argo CD needs revision.
jobName: revision

preInstall:
  # Adds a Helm pre-install and pre-upgrade hook, so that the certificates exist before any pod.
  enabled: false
  # Databases to migrate in that hook. Name only those that exist before the release does.
  databases: []

# With config.ca or config.hold, a CronJob renews certificates, and repairs what was lost between syncs.
renewal:
  # Its cron schedule. By default, every ten minutes.
  schedule: ""
  # Leaves it out, unless there is a schedule. Set it when something else reruns Slipway.
  external: false

report:
  # Keeps the last outcome in the ConfigMap NAME-report, unless config.report names another.
  enabled: true

# The files at /migrations. Set at most one of files, configMap, volume and image.
migrations:
  # File name to text, up to 1 MiB in all.
  files: {}
  # The name of a ConfigMap of yours.
  configMap: ""
  # Any volume source, such as {persistentVolumeClaim: {claimName: migrations}}.
  volume: {}
  # An image to copy imagePath from. It needs `cp`.
  image: ""
  imagePath: /migrations

app:
  # Runs the Job inside this image, for commands without `from`. Its code shares Slipway's token.
  image: ""
  # Any text that changes with each release of the application, such as "{{ .Values.global.image }}".
  # A change reruns the Job under every installer, and gives the hold a new key.
  release: ""

# The init container that the template slipway.hold writes. A change here restarts the held workloads.
holdContainer:
  # By default, the Job's image. Pin one, so that a new Slipway restarts nothing.
  image: ""
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  resources:
    requests: {cpu: 10m, memory: 32Mi}

# Containers that run beside Slipway and end with it, such as a database proxy. They start before initContainers.
# Both are left out of the Jobs that reach no database, and get securityContext unless they have their own.
sidecars: []
initContainers: []

rbac:
  # Derives Roles and a ClusterRole from the config.
  create: true
  # More rules, in the release's namespace and cluster-wide.
  extraRules: []
  extraClusterRules: []

serviceAccount:
  create: true
  # By default, the release's full name.
  name: ""
  annotations: {}

# A run retries what can be retried, so a second pod would only double the wait for a failure.
# An evicted pod is replaced, and does not count.
backoffLimit: 0

# No UID is fixed, so that OpenShift can assign one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# No limit, since commands may run inside the Job.
resources:
  requests: {cpu: 50m, memory: 64Mi}

# A mesh's sidecar would keep the Job from completing.
podLabels:
  sidecar.istio.io/inject: "false"
  kuma.io/sidecar-injection: disabled
podAnnotations:
  linkerd.io/inject: disabled
  consul.hashicorp.com/connect-inject: "false"

# On every object. A sync wave set here moves the Job together with what it needs.
labels: {}
annotations: {}

env: []
envFrom: []
volumes: []
volumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

nameOverride: ""
fullnameOverride: ""
