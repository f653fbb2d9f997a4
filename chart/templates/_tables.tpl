{{/* Generated from internal/rights by `make schema`. Do not edit. */}}
{{- define "slipway.tables" -}}
verbs:
  generated: {sync: [get, create, patch], prepare: [get, create, patch], renew: [get]}
  readers: {sync: [list], prepare: [list], renew: []}
  stored: {sync: [get, create, patch], prepare: [get, create, patch], renew: [get, create, patch]}
  bundle: {sync: [get, patch], prepare: [get, patch], renew: [get, patch]}
  awaitedBundle: {sync: [watch], prepare: [], renew: []}
  awaited: {sync: [get, watch], prepare: [get, watch], renew: []}
  credential: {sync: [get], prepare: [get], renew: []}
  source: {sync: [get, watch], prepare: [], renew: []}
  childJob: {sync: [get, create, patch, delete], prepare: [], renew: []}
  childPods: {sync: [list, watch], prepare: [], renew: []}
  childLogs: {sync: [get], prepare: [], renew: []}
  childEvents: {sync: [list], prepare: [], renew: []}
  record: {sync: [get, create, patch], prepare: [get, create, patch], renew: []}
  oldPods: {sync: [list, watch], prepare: [list, watch], renew: []}
  ownPod: {sync: [list], prepare: [list], renew: []}
  podTemplate: {sync: [get], prepare: [], renew: []}
  templateJob: {sync: [get, create, patch, watch, delete], prepare: [], renew: []}
  templatePods: {sync: [list], prepare: [], renew: []}
  taskRecord: {sync: [get, create, patch], prepare: [], renew: []}
  object: {sync: [get, create, patch], prepare: [get, create, patch], renew: []}
  bypassed: {sync: [get, patch], prepare: [get, patch], renew: []}
  dryRun: {sync: [create], prepare: [], renew: []}
  workload: {sync: [get, patch, watch], prepare: [get, patch], renew: [get, patch, watch]}
  selected: {sync: [get, list, patch, watch], prepare: [list, patch], renew: [get, list, patch, watch]}
  workloadPods: {sync: [list], prepare: [], renew: [list]}
  workloadSecret: {sync: [get], prepare: [get], renew: [get]}
  hold: {sync: [get, create, patch], prepare: [get, create, patch], renew: [get, create, patch]}
  heldPods: {sync: [list], prepare: [list], renew: [list]}
  keyUsers: {sync: [list], prepare: [list], renew: [list]}
  stoppedPods: {sync: [delete], prepare: [], renew: []}
  wokenPods: {sync: [patch], prepare: [], renew: [patch]}
  verified: {sync: [get], prepare: [], renew: [get]}
  endpoints: {sync: [list], prepare: [], renew: [list]}
  report: {sync: [get, create, patch], prepare: [get, create, patch], renew: [get, create, patch]}
  eventTrail: {sync: [create], prepare: [create], renew: [create]}
  release: {sync: [get], prepare: [get], renew: [get]}
kinds:
  configmap: {plural: configmaps, group: "", clusterWide: false}
  pod: {plural: pods, group: "", clusterWide: false}
  secret: {plural: secrets, group: "", clusterWide: false}
  service: {plural: services, group: "", clusterWide: false}
  daemonset: {plural: daemonsets, group: "apps", clusterWide: false}
  deployment: {plural: deployments, group: "apps", clusterWide: false}
  statefulset: {plural: statefulsets, group: "apps", clusterWide: false}
  job: {plural: jobs, group: "batch", clusterWide: false}
  apiservice: {plural: apiservices, group: "apiregistration.k8s.io", clusterWide: true}
  customresourcedefinition: {plural: customresourcedefinitions, group: "apiextensions.k8s.io", clusterWide: true}
  mutatingwebhookconfiguration: {plural: mutatingwebhookconfigurations, group: "admissionregistration.k8s.io", clusterWide: true}
  validatingwebhookconfiguration: {plural: validatingwebhookconfigurations, group: "admissionregistration.k8s.io", clusterWide: true}
  event: {plural: events, group: "", clusterWide: false}
  componentstatus: {plural: componentstatuses, group: "", clusterWide: true}
  endpoints: {plural: endpoints, group: "", clusterWide: false}
  limitrange: {plural: limitranges, group: "", clusterWide: false}
  namespace: {plural: namespaces, group: "", clusterWide: true}
  node: {plural: nodes, group: "", clusterWide: true}
  persistentvolume: {plural: persistentvolumes, group: "", clusterWide: true}
  persistentvolumeclaim: {plural: persistentvolumeclaims, group: "", clusterWide: false}
  podtemplate: {plural: podtemplates, group: "", clusterWide: false}
  replicationcontroller: {plural: replicationcontrollers, group: "", clusterWide: false}
  resourcequota: {plural: resourcequotas, group: "", clusterWide: false}
  serviceaccount: {plural: serviceaccounts, group: "", clusterWide: false}
  cronjob: {plural: cronjobs, group: "batch", clusterWide: false}
  ingress: {plural: ingresses, group: "networking.k8s.io", clusterWide: false}
  endpointslice: {plural: endpointslices, group: "discovery.k8s.io", clusterWide: false}
  replicaset: {plural: replicasets, group: "apps", clusterWide: false}
  podlog: {plural: pods/log, group: "", clusterWide: false}
{{- end }}
