package inject

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/lint"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// hookJob runs a shell command in the shop's image. Its events may be empty, and are followed by its weight.
func hookJob(name, events, command, pod string) string {
	events, weight, _ := strings.Cut(events, " ")
	annotations := ""
	if events != "" {
		annotations = fmt.Sprintf("helm.sh/hook: %q, helm.sh/hook-weight: %q", events, weight)
	}
	return fmt.Sprintf(`---
{apiVersion: batch/v1, kind: Job, metadata: {name: %s, namespace: prod, annotations: {%s}}, spec: {backoffLimit: 3,
  template: {spec: {%s restartPolicy: Never, containers: [{name: run, image: "shop:1", command: [sh, -c, %q]}]}}}}
`, name, annotations, pod, command)
}

func deployment(name, image, pod string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: prod, labels: {app.kubernetes.io/instance: shop}},
  spec: {template: {metadata: {labels: {app: %[1]s}}, spec: {%[3]s containers: [{name: main, image: %[2]q}]}}}}
`, name, image, pod)
}

func core(kind, name, annotations string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: %s, metadata: {name: %s, namespace: prod, annotations: {%s}}}\n", kind, name, annotations)
}

const (
	asShop    = "serviceAccountName: shop,"
	needsKeys = "initContainers: [{name: check, image: check, envFrom: [{secretRef: {name: shop-keys}}]}],"
)

var (
	web     = core("ServiceAccount", "shop", "") + deployment("web", "shop:1", "")
	upgrade = hookJob("up", "pre-upgrade", "shop migrations up", asShop)
	gateway = web + deployment("cache", "cache:1", "") + hookJob("init-migrations", "", "shop migrations bootstrap", asShop) + upgrade +
		hookJob("finish", "post-upgrade", "shop migrations finish", asShop)
	lateKeys = deployment("web", "shop:1", needsKeys) + hookJob("keys", "post-install 2", "kubectl create secret generic shop-keys", "")
)

// schedule gives each task's Job, operations and phase, and then the workloads that are held.
func schedule(t *testing.T, result *Result) string {
	t.Helper()
	all := parse(t, string(result.Manifests))
	var lines []string
	for _, task := range all.config(t).Tasks {
		if all["PodTemplate/prod/"+task.Template] == nil {
			t.Errorf("%s has no PodTemplate", task.Name)
		}
		lines = append(lines, fmt.Sprint(task.Template, " ", task.When, " ", task.Phase))
	}
	for _, c := range result.Changes {
		if strings.HasPrefix(c.Reason, "held") {
			lines = append(lines, c.Object+" held")
		}
	}
	return strings.Join(lines, "; ")
}

func TestBrokenJobsBecomeTasks(t *testing.T) {
	api := deployment("api", "shop:1", "") + "---\n{apiVersion: v1, kind: Service, metadata: {name: api, namespace: prod}, spec: {selector: {app: api}}}\n"
	consumer := strings.Replace(deployment("consumer", "shop:1", ""), "labels:", `annotations: {helm.sh/hook: post-install, helm.sh/hook-weight: "9"}, labels:`, 1)
	for name, c := range map[string]struct {
		manifests string
		options   Options
		want      string
	}{
		"bootstrap, upgrade and finish": {gateway, Options{},
			"up [upgrade] before; init-migrations [install] beside; finish [upgrade] after; Deployment/web held"},
		"a post hook that the pods need, in order of weight": {
			lateKeys + hookJob("admin", "post-install,post-upgrade 10", "shop admin", "") + hookJob("ping", "post-install -1", "true", ""), Options{},
			"ping [install] beside; keys [install] beside; admin [install upgrade] beside"},
		"a pre hook that works and comes first stays": {
			web + upgrade + hookJob("backup", "pre-upgrade -5", "true", "") + hookJob("warm", "pre-upgrade 5", "true", ""), Options{},
			"up [upgrade] before; warm [upgrade] before; Deployment/web held"},
		"another place in an upgrade": {
			strings.Replace(lateKeys, "post-install", "post-install,pre-upgrade", 1), Options{Installer: Helm},
			"keys [upgrade] before; keys [install] beside; Deployment/web held"},
		"what the Job calls is not held": {
			web + api + hookJob("up", "pre-upgrade", "until curl http://api:80/; do sleep 1; done", asShop), Options{},
			"up [upgrade] before; Deployment/web held"},
		"a workload that is a later hook waits":     {lateKeys + consumer, Options{}, "keys [install] before; Deployment/consumer held"},
		"a lone migration runs on upgrades as well": {web + hookJob("db-init", "", "shop migrate", ""), Options{}, "db-init [install upgrade] beside"},
		"flags take one Job and leave another": {
			gateway, Options{Installer: Helm, TakeJobs: []string{"up"}, LeaveJobs: []string{"finish"}}, "up [upgrade] before; Deployment/web held"},
	} {
		t.Run(name, func(t *testing.T) {
			result := injectFor(t, c.manifests, c.options)
			if got := schedule(t, result); got != c.want {
				t.Errorf("got  %s\nwant %s\n%s", got, c.want, result.says())
			}
			objects, _ := manifest.Parse(manifest.File{}, result.Manifests)
			if findings := lint.Check(objects, lint.Options{For: c.options.Installer.CheckedAs()}); len(findings) > 0 {
				t.Errorf("lint finds %+v", findings)
			}
		})
	}
}

// injectFor leaves out the second injection for Helm, whose Job has a new name each time, and where no output keeps the flags.
func injectFor(t *testing.T, manifests string, options Options) *Result {
	t.Helper()
	if options.Installer != Helm && options.LeaveJobs == nil {
		return inject(t, manifests, options)
	}
	result, err := try(manifests, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestHooksThatWorkComeOutAsTheyWentIn(t *testing.T) {
	working := "# a comment\r\n" + web + hookJob("migrate", "pre-install,pre-upgrade", "shop migrate", "") +
		hookJob("notify", "post-upgrade", "true", asShop) + hookJob("clean", "post-delete", "true", asShop) + hookJob("try", "test", "true", "")
	for manifests, options := range map[string]Options{working: {}, gateway: {Installer: Helm}, lateKeys: {LeaveJobs: []string{"keys"}}} {
		if result := injectFor(t, manifests, options); string(result.Manifests) != manifests {
			t.Errorf("it changed:\n%s", result.says())
		}
	}
}

func TestInitPrintsTheTasksThatInjectRuns(t *testing.T) {
	derived, printed := inject(t, gateway, Options{}), inject(t, gateway, Options{Config: guessedConfig(t, gateway)})
	if string(derived.Manifests) != string(printed.Manifests) {
		t.Errorf("with init's config:\n%s\nwithout:\n%s", printed.Manifests, derived.Manifests)
	}
}

func TestTemplateIsTheJobAndTheConfigHasNoneOfIt(t *testing.T) {
	manifests := strings.Replace(lateKeys, "backoffLimit: 3", "backoffLimit: 3, ttlSecondsAfterFinished: 5", 1)
	all := parse(t, string(inject(t, manifests, Options{}).Manifests))
	template := testenv.As[corev1.PodTemplate](t, all["PodTemplate/prod/keys"])
	want := map[string]string{config.JobSpecAnnotation: `{"backoffLimit":3}`, config.ReleaseAnnotation: all.config(t).TaskRecord.Release}
	if fmt.Sprint(template.Annotations) != fmt.Sprint(want) || all["Job/prod/keys"] != nil {
		t.Errorf("its annotations are %v, want %v, and no Job", template.Annotations, want)
	}
	if text := fmt.Sprint(all["ConfigMap/prod/shop-slipway"]); strings.Contains(text, "kubectl") || len(template.Template.Spec.Containers) != 1 {
		t.Errorf("the command is not in the template alone: %s", text)
	}
}

func TestReleaseChangesWithTheApplicationAlone(t *testing.T) {
	identify := func(manifests, slipway string) (release, key string) {
		result := inject(t, manifests, Options{Image: slipway})
		_, key, _ = strings.Cut(result.says(), "held until the key ")
		return parse(t, string(result.Manifests)).config(t).TaskRecord.Release, key[:16]
	}
	release, key := identify(gateway, image)
	for name, c := range map[string]struct {
		manifests, slipway   string
		newRelease, restarts bool
	}{
		"a new Slipway":      {gateway, "example.com/slipway:2", false, false},
		"a random hook":      {gateway + core("Secret", "salt", "helm.sh/hook: pre-install"), image, false, false},
		"another object":     {gateway + core("ConfigMap", "settings", ""), image, true, false},
		"a new image":        {strings.ReplaceAll(gateway, "shop:1", "shop:2"), image, true, true},
		"a changed pre hook": {strings.Replace(gateway, "migrations up", "migrations up -v", 1), image, true, true},
	} {
		if r, k := identify(c.manifests, c.slipway); r != release != c.newRelease || k != key != c.restarts {
			t.Errorf("%s: the release went from %s to %s, and the key from %s to %s", name, release, r, key, k)
		}
	}
}

func TestWhatATaskNeedsIsThereForIt(t *testing.T) {
	const passing = "helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded"
	for name, c := range map[string]struct {
		kind, annotations string
		installer         Installer
		more, want        string
	}{
		"a hook that is deleted becomes ordinary":     {"ServiceAccount", passing, "", "", "map[]"},
		"one that stays does so under Argo CD":        {"ServiceAccount", "helm.sh/hook: post-install", ArgoCD, "", "map[]"},
		"Helm would refuse that, so it comes earlier": {"ServiceAccount", "helm.sh/hook: post-install", "", "", "map[helm.sh/hook:pre-install]"},
		"a Secret that is made once keeps its value":  {"Secret", "helm.sh/hook: pre-install", ArgoCD, "", "map[helm.sh/hook:pre-install]"},
		"a pre hook that is left still finds its own": {
			"ServiceAccount", strings.Replace(passing, "post-", "pre-", 1), ArgoCD, hookJob("first", "pre-install 1", "true", asShop),
			"map[helm.sh/hook:pre-install]"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := asShop + "imagePullSecrets: [{name: shop}],"
			manifests := strings.Replace(lateKeys, " restartPolicy", pod+" restartPolicy", 1) + core(c.kind, "shop", c.annotations) + c.more
			all := parse(t, string(inject(t, manifests, Options{Installer: c.installer}).Manifests))
			if got := fmt.Sprint(all[c.kind+"/prod/shop"].GetAnnotations()); got != c.want {
				t.Errorf("its annotations are %s, want %s", got, c.want)
			}
		})
	}
}

func TestJobKeepsItsDeleteEventsIfTheyCanWork(t *testing.T) {
	manifests := core("ServiceAccount", "shop", "") + strings.Replace(lateKeys, "post-install", "post-install,pre-delete,post-delete", 1)
	for pod, want := range map[string]string{"": "pre-delete,post-delete", asShop: "pre-delete"} {
		all := parse(t, string(inject(t, strings.Replace(manifests, " restartPolicy", pod+" restartPolicy", 1), Options{}).Manifests))
		if got := all["Job/prod/keys"].GetAnnotations()["helm.sh/hook"]; got != want || all["PodTemplate/prod/keys"] == nil {
			t.Errorf("with %q the Job is a hook for %q, want %q beside a PodTemplate", pod, got, want)
		}
	}
}

func TestTasksThatCannotWorkAreRefused(t *testing.T) {
	const record = "taskRecord: {configMap: tasks, release: r}, "
	api := deployment("api", "shop:1", "") + "---\n{apiVersion: v1, kind: Service, metadata: {name: api, namespace: prod}, spec: {selector: {app: api}}}\n"
	for want, c := range map[string]struct {
		manifests string
		options   Options
	}{
		"Job/keys: it writes or deletes Secret/shop-keys": {lateKeys, with("secrets: [{secret: shop-keys, generate: {key: {}}}]")},
		"Job/wipe: it writes or deletes Secret/ca":        {web + hookJob("wipe", "pre-upgrade", "kubectl delete secret ca", ""), with("ca: {secret: ca}")},
		"no Job or PodTemplate named absent":              {web, with(record + "tasks: [{name: a, template: absent}]")},
		"hold-blocks-migration": {
			api + hookJob("up", "pre-upgrade", "until curl http://api:80/; do sleep 1; done", ""),
			with(record + "tasks: [{name: a, template: up}], hold: {configMap: hold}, workloads: [{ref: Deployment/api, held: true}]")},
	} {
		result, err := try(c.manifests, c.options)
		if err == nil {
			err = fmt.Errorf("%s", result.says()) // what lint only infers is a warning
		}
		if !strings.Contains(err.Error(), want) || result != nil && !strings.Contains(want, "hold-") {
			t.Errorf("want a refusal with %q, got %v", want, err)
		}
	}
}
