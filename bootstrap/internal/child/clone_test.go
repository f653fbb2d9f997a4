package child

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func expect[T any](t *testing.T, got T, want string) {
	t.Helper()
	if diff := cmp.Diff(parse[T](t, want), got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

const statefulSet = `
spec:
  selector: {matchLabels: {app: kong}}
  template:
    metadata:
      labels: {app: kong, tier: edge, slipway/schema: abc, azure.workload.identity/use: "true"}
      annotations:
        kubectl.kubernetes.io/default-container: proxy
        kubectl.kubernetes.io/restartedAt: today
        prometheus.io/scrape: "true"
        vault.hashicorp.com/agent-inject: "true"
        container.apparmor.security.beta.kubernetes.io/proxy: runtime/default
        container.apparmor.security.beta.kubernetes.io/controller: runtime/default
    spec:
      serviceAccountName: kong
      subdomain: kong
      imagePullSecrets: [{name: registry}]
      securityContext: {runAsNonRoot: true}
      readinessGates: [{conditionType: balancer}]
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
      affinity: {nodeAffinity: {}, podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: node}]}}
      initContainers:
        - {name: wait-for-db, volumeMounts: [{name: scripts, mountPath: /s}]}
        - {name: sql-proxy, restartPolicy: Always, startupProbe: {tcpSocket: {port: 5432}}, volumeMounts: [{name: socket, mountPath: /s}]}
      containers:
        - {name: controller}
        - name: proxy
          image: kong:3
          args: [start]
          env: [{name: A, value: b}]
          envFrom: [{secretRef: {name: db}}]
          ports: [{containerPort: 8000, hostPort: 80}]
          readinessProbe: {tcpSocket: {port: 8000}}
          livenessProbe: {tcpSocket: {port: 8000}}
          startupProbe: {tcpSocket: {port: 8000}}
          lifecycle: {preStop: {exec: {command: [kong, quit]}}}
          securityContext: {readOnlyRootFilesystem: true}
          volumeMounts: [{name: socket, mountPath: /s}, {name: claim, mountPath: /data}]
          volumeDevices: [{name: raw-claim, devicePath: /dev/x}]
      volumes: [{name: scripts, configMap: {name: scripts}}, {name: socket, emptyDir: {medium: Memory}}]
`

func TestCloneKeepsWhatACommandNeeds(t *testing.T) {
	pod, err := clone(parse[Workload](t, statefulSet), config.From{Labels: map[string]string{"db-client": "true"}})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, pod, `
metadata:
  labels: {db-client: "true", azure.workload.identity/use: "true"}
  annotations: {vault.hashicorp.com/agent-inject: "true", container.apparmor.security.beta.kubernetes.io/proxy: runtime/default}
spec:
  restartPolicy: Never
  serviceAccountName: kong
  imagePullSecrets: [{name: registry}]
  securityContext: {runAsNonRoot: true}
  affinity: {nodeAffinity: {}}
  initContainers:
    - {name: sql-proxy, restartPolicy: Always, startupProbe: {tcpSocket: {port: 5432}}, volumeMounts: [{name: socket, mountPath: /s}]}
  containers:
    - name: proxy
      image: kong:3
      env: [{name: A, value: b}]
      envFrom: [{secretRef: {name: db}}]
      securityContext: {readOnlyRootFilesystem: true}
      volumeMounts: [{name: socket, mountPath: /s}, {name: claim, mountPath: /data}]
  volumes: [{name: socket, emptyDir: {medium: Memory}}, {name: claim, emptyDir: {}}]
`)
}

func TestCloneRefusals(t *testing.T) {
	for hint, from := range map[string]config.From{
		"one of: controller, proxy":                 {Container: "prox"},
		"one label of app=kong":                     {Labels: map[string]string{"app": "kong"}},
		"other containers: [sql-proxy, controller]": {Sidecars: []string{"wait-for-db"}},
		"its pod: [claim, scripts, socket]":         {WithoutVolumes: []string{"data"}},
	} {
		if _, err := clone(parse[Workload](t, statefulSet), from); err == nil || !strings.Contains(problem.From(err).Hint, hint) {
			t.Errorf("want a hint with %q, got %v", hint, err)
		}
	}
}

const usesTheCA = `
initContainers: [{name: sidecar, envFrom: [{secretRef: {name: ca}}]}]
containers:
  - name: app
    envFrom: [{prefix: X_, secretRef: {name: ca}}, {secretRef: {name: other}}]
    env: [{name: KEY, valueFrom: {secretKeyRef: {name: ca, key: ca.key}}}]
volumes:
  - {name: whole, secret: {secretName: ca}}
  - {name: some, secret: {secretName: ca, items: [{key: ca.key, path: k}, {key: ca.crt, path: c}]}}
  - {name: key, secret: {secretName: ca, items: [{key: ca.key, path: k}]}}
  - {name: projected, projected: {sources: [{secret: {name: ca}}, {secret: {name: other}}]}}
`

func TestEveryUseOfTheCAKeyIsWithheld(t *testing.T) {
	spec := parse[corev1.PodSpec](t, usesTheCA)
	Guarded{Secret: "ca", Allowed: []string{"ca.crt"}}.withhold(&spec)
	expect(t, spec, `
initContainers: [{name: sidecar, env: [{name: ca.crt, valueFrom: {secretKeyRef: {name: ca, key: ca.crt}}}]}]
containers:
  - name: app
    envFrom: [{secretRef: {name: other}}]
    env: [{name: X_ca.crt, valueFrom: {secretKeyRef: {name: ca, key: ca.crt}}}]
volumes:
  - {name: whole, secret: {secretName: ca, items: [{key: ca.crt, path: ca.crt}]}}
  - {name: some, secret: {secretName: ca, items: [{key: ca.crt, path: c}]}}
  - {name: key, emptyDir: {}}
  - {name: projected, projected: {sources: [{secret: {name: ca, items: [{key: ca.crt, path: ca.crt}]}}, {secret: {name: other}}]}}
`)

	spec = parse[corev1.PodSpec](t, usesTheCA)
	Guarded{Secret: "ca"}.withhold(&spec)
	expect(t, spec.Volumes, `[{name: whole, emptyDir: {}}, {name: some, emptyDir: {}}, {name: key, emptyDir: {}},
  {name: projected, projected: {sources: [{secret: {name: other}}]}}]`)
}

func TestTokenIsWithheldOnlyIfItIsSlipways(t *testing.T) {
	const pod = `volumes: [{name: t, projected: {sources: [{serviceAccountToken: {path: token}}]}}]`
	spec := parse[corev1.PodSpec](t, pod)
	withholdToken(&spec, "slipway")
	expect(t, spec, pod)
	withholdToken(&spec, "default")
	expect(t, spec, `{automountServiceAccountToken: false, volumes: [{name: t, emptyDir: {}}]}`)
}

func TestSecretsOfAContainer(t *testing.T) {
	container := parse[corev1.Container](t, `
envFrom: [{secretRef: {name: all}}, {secretRef: {name: unreadable}}]
env:
  - {name: A, valueFrom: {secretKeyRef: {name: db, key: uri}}}
  - {name: API_TOKEN, value: literal-token}
  - {name: MONKEY, value: harmless}
`)
	secrets := map[string]map[string][]byte{
		"all": {"k": []byte("from-envFrom")},
		"db":  {"uri": []byte("postgres://u:a%2Fb@h"), "unused": []byte("harmless")},
	}
	got := secretsOf(container, func(name string) map[string][]byte { return secrets[name] })
	got = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(got))), func(s string) bool { return s == "" })
	expect(t, got, `[a%2Fb, a/b, from-envFrom, literal-token, "postgres://u:a%2Fb@h"]`)
}

// A run must recognise the child of another release, so all of this is fixed.
func TestStoredFormatOfAChild(t *testing.T) {
	pod := parse[corev1.PodTemplateSpec](t, `{metadata: {labels: {}}, spec: {containers: [{name: app, image: "app:1"}]}}`)
	job := newManifest(config.JoinName("kong", "slipway", "main"), pod, Command{Step: "upgrade", Argv: []string{"up", "$(HOME)"}}, "me")
	job.Annotations[podAnnotation] = "" // a digest that differs only makes a run wait rather than join
	job.Annotations[argvAnnotation] = ""
	expect(t, job, `
metadata:
  labels: {slipway/child: kong-slipway-main, app.kubernetes.io/managed-by: slipway}
  annotations: {slipway/step: upgrade, slipway/creator: me, slipway/pod: "", slipway/argv: ""}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {slipway/child: kong-slipway-main}, annotations: {kubectl.kubernetes.io/default-container: app}}
    spec: {containers: [{name: app, image: "app:1", command: [up, $$(HOME)], terminationMessagePolicy: File}]}
`)
	if got, want := config.JoinName(strings.Repeat("a", 53), "slipway", "main"), strings.Repeat("a", 53)+"-d86b92ab"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
