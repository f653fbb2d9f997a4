package lint

import (
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

func TestNeedsLaterObject(t *testing.T) {
	account := "serviceAccountName: runner"
	weight := func(n string) string { return hook("pre-install") + ", " + model.HelmWeight + ": '" + n + "'" }
	db := join(service("db", ""), deployment("db", "", "containers: [{image: postgres}]"))
	run(t, []testCase{
		{name: "an ordinary ServiceAccount", input: chart(job("init", hook("pre-install"), account), core("ServiceAccount", "runner", "")),
			want: lines("error needs-later-object [argocd helm] Job/init ServiceAccount/runner"),
			says: lines(`a copy of ServiceAccount/runner under another name, with helm.sh/hook: pre-install and helm.sh/hook-weight: "-1"`, "Do not make ServiceAccount/runner itself a hook")},
		{name: "only Argo CD runs pre-upgrade on install", input: chart(job("up", hook("pre-upgrade"), mounts("db")), core("Secret", "db", "")),
			want: lines("error needs-later-object [argocd] Job/up Secret/db")},
		{name: "Argo CD's hook overrides Helm's", input: chart(job("up", hook("pre-upgrade")+", "+model.ArgoHook+": Sync", account), core("ServiceAccount", "runner", ""))},
		{name: "a lower weight", input: chart(job("init", weight("0"), account), core("ServiceAccount", "runner", weight("-1")))},
		{name: "Helm runs equal weights by name", input: chart(job("init", weight("0"), account), core("ServiceAccount", "runner", weight("0"))),
			want: lines("error needs-later-object [helm] Job/init ServiceAccount/runner")},
		{name: "and equal names by kind", input: chart(job("runner", weight("0"), account), core("ServiceAccount", "runner", weight("0")))},
		{name: "a workload in an earlier wave", input: plainFile(deployment("web", wave(-1), mounts("db")), core("Secret", "db", "")),
			want: lines("error needs-later-object [argocd] Deployment/web Secret/db"), says: lines(`sync-wave: "-2"`)},
		{name: "a Secret that a controller makes later", input: chart(job("init", hook("pre-install"), mounts("db")),
			doc("external-secrets.io/v1", "ExternalSecret", "x", "", "spec: {target: {name: db}}")),
			want: lines("error needs-later-object [argocd helm] Job/init ExternalSecret/x")},
		{name: "Helm reads events in any case", input: chart(job("init", hook("post-upgrade, Pre-Install"), account), core("ServiceAccount", "runner", "")), options: only(timeline.Helm),
			want: lines("error needs-later-object [helm] Job/init ServiceAccount/runner")},
		{name: "a projected volume", input: chart(core("ConfigMap", "a", ""), core("Secret", "b", ""), job("init", hook("pre-install"),
			"initContainers: [{volumeMounts: [{name: v}]}], volumes: [{name: v, projected: {sources: [{configMap: {name: a}}, {secret: {name: b, optional: true}}]}}]")),
			want: lines("error needs-later-object [argocd helm] Job/init ConfigMap/a")},
		{name: "a pull Secret", input: chart(job("init", hook("pre-install"), "imagePullSecrets: [{name: registry}]"), core("Secret", "registry", "")),
			want: lines("warning needs-later-object [argocd helm] Job/init Secret/registry"), says: lines("unless its images")},
		{name: "a claim must not become a hook", says: lines("Do not make the claim a hook"),
			input: chart(job("init", hook("pre-install"), "volumes: [{persistentVolumeClaim: {claimName: data}}]"), core("PersistentVolumeClaim", "data", "")),
			want:  lines("error needs-later-object [argocd helm] Job/init PersistentVolumeClaim/data")},
		{name: "Helm waits for a Job only if told to", input: chart(job("a-r1", "", mounts("db")), core("Secret", "db", hook("post-install"))), options: only(timeline.Helm),
			want: lines("warning needs-later-object [helm] Job/a-r1 Secret/db"), says: lines("--wait-for-jobs")},
		{name: "no namespace on either", input: chart(noNamespace(job("init", hook("pre-install"), mounts("db"))), noNamespace(core("Secret", "db", ""))),
			want: lines("error needs-later-object [argocd helm] Job/init Secret/db")},
		{name: "the namespace comes from the pods", input: chart(job("init", hook("pre-install"), mounts("db")), noNamespace(core("Secret", "db", ""))),
			want: lines("error needs-later-object [argocd helm] Job/init Secret/db")},
		{name: "a namesake that may be elsewhere", input: chart(noNamespace(job("init", hook("pre-install"), mounts("db"))), core("Secret", "db", "")),
			want: lines("warning needs-later-object [argocd helm] Job/init Secret/db"), says: lines("pass -n")},
		{name: "a namesake elsewhere", input: chart(noNamespace(job("init", hook("pre-install"), mounts("db"))), core("Secret", "db", "")), options: Options{Namespace: "test"}},
		{name: "no replicas", input: plainFile(strings.Replace(deployment("web", wave(-1), mounts("db")), "spec: {", "spec: {replicas: 0, ", 1), core("Secret", "db", ""))},
		{name: "made by someone else", input: chart(job("init", hook("pre-install"), mounts("db")))},
		{name: "optional", input: chart(job("init", hook("pre-install"), mounts("db, optional: true")), core("Secret", "db", ""))},
		{name: "never mounted", input: chart(job("init", hook("pre-install"), "volumes: [{name: v, secret: {secretName: db}}]"), core("Secret", "db", ""))},
		{name: "hooks of other events", input: chart(job("a", hook("test"), account), job("b", hook("pre-delete"), account), core("ServiceAccount", "runner", ""))},
		{name: "a host", input: chart(job("init", hook("pre-install"), "containers: [{env: [{name: PGHOST, value: db.prod.svc}]}]"), db),
			want: lines("warning needs-later-object [argocd helm] Job/init Service/db Deployment/db")},
		{name: "a URL", input: chart(job("init", hook("pre-install"), "containers: [{args: ['--url=postgres://u:p@db/app']}]"), db),
			want: lines("warning needs-later-object [argocd helm] Job/init Service/db Deployment/db")},
		{name: "a host elsewhere", input: chart(job("init", hook("pre-install"), "containers: [{args: ['https://db.example.com']}]"), db)},
		{name: "names for a certificate", input: chart(job("init", hook("pre-install"), "containers: [{args: ['--host=db,db.prod.svc']}]"), db)},
		{name: "the application's own address", input: chart(job("init", hook("pre-install"), "containers: [{image: app, args: ['https://server']}]"), server(""))},
	})
}

// For any two steps, doing what the fix says must end the finding, and must not make a hook of an ordinary object.
func TestTheFixForALaterObjectWorks(t *testing.T) {
	steps := []string{
		"", wave(-2), wave(3), hook("pre-install"), hook("post-install"), hook("pre-install") + ", " + model.HelmWeight + ": '4'",
		hook("post-install") + ", " + model.HelmWeight + ": '4'", hook("pre-install") + ", " + wave(2), hook("post-install") + ", " + wave(5),
		model.ArgoHook + ": PreSync", model.ArgoHook + ": Sync, " + wave(1), model.ArgoHook + ": PostSync, " + wave(1),
	}
	annotation := regexp.MustCompile(`([a-z.]+/[a-z-]+): "?([\w-]+(?:,[\w-]+)*)`)
	tried := 0
	for _, installer := range []timeline.Installer{timeline.ArgoCD, timeline.Helm} {
		for _, first := range steps {
			for _, second := range steps {
				objects := parse(t, chart(job("a-r1", first, mounts("b")), core("Secret", "b", second)))
				for _, finding := range Check(objects, only(installer)) {
					tried++
					fix, _, _ := strings.Cut(finding.Fix, ". ")
					changed := objects[1].Annotations
					if strings.Contains(fix, "Job/a-r1") {
						changed = objects[0].Annotations
					}
					if strings.Contains(fix, "Remove the hook, weight and wave annotations") {
						clear(changed)
					}
					for _, match := range annotation.FindAllStringSubmatch(fix, -1) {
						changed[match[1]] = match[2]
					}
					if len(Check(objects, only(installer))) > 0 {
						t.Errorf("%s, Job {%s}, Secret {%s}: this does not help: %s", installer, first, second, finding.Fix)
					}
					if secret := objects[1].Annotations; !strings.Contains(second, "/hook") && secret[model.HelmHook]+secret[model.ArgoHook] != "" {
						t.Errorf("%s, Job {%s}: this has an upgrade delete the Secret: %s", installer, first, finding.Fix)
					}
				}
			}
		}
	}
	if tried == 0 {
		t.Error("no pair had a finding")
	}
}

func TestJobRunsTooLate(t *testing.T) {
	web := deployment("web", "", mounts("tls"))
	maker := "containers: [{args: [--secret=tls]}]"
	migrate := "containers: [{image: app, args: [db, migrate]}]"
	run(t, []testCase{
		{name: "it makes a Secret", input: chart(web, job("certs", hook("post-install"), maker)),
			want: lines("warning job-runs-too-late [argocd helm] Job/certs Deployment/web"), says: lines("Secret/tls, which a Job appears to make", "Slipway config")},
		{name: "in a script", input: plainFile(web, doc("v1", "ConfigMap", "s", "", "data: {run.sh: kubectl create secret generic tls}"),
			job("certs", model.ArgoHook+": PostSync", "containers: [{envFrom: [{configMapRef: {name: s}}]}]")),
			want: lines("warning job-runs-too-late [argocd] Job/certs Deployment/web")},
		{name: "an earlier Job makes it", input: chart(web, job("create", hook("pre-install"), maker), job("patch", hook("post-install"), maker))},
		{name: "the chart has it", input: chart(web, doc("v1", "Secret", "tls", "", "data: {a: Yg==}"), job("certs", hook("post-install"), maker))},
		{name: "a longer name", input: chart(web, job("certs", hook("post-install"), "containers: [{args: [--secret=tls-2]}]"))},
		{name: "it migrates", input: chart(web, job("db", hook("post-install"), migrate)),
			want: lines("warning job-runs-too-late [argocd helm] Job/db Deployment/web")},
		{name: "it finishes an upgrade", input: chart(web, job("db", hook("post-upgrade"), migrate))},
		{name: "it migrates something else", input: chart(web, job("migrate", hook("post-install"), "containers: [{image: kubectl}]"))},
	})
}

func TestJobs(t *testing.T) {
	ttl := func(annotations, seconds string) string {
		return doc("batch/v1", "Job", "setup", annotations, "spec: {ttlSecondsAfterFinished: "+seconds+"}")
	}
	run(t, []testCase{
		{name: "a fixed name", input: plainFile(job("setup", "", "")),
			want: lines("error job-immutable [argocd helm flux] Job/setup"), says: lines("(Helm) That is, unless", "(Flux) Annotate it with kustomize")},
		{name: "Helm alone", input: plainFile(job("setup", "", "")), options: only(timeline.Helm), want: lines("warning job-immutable [helm] Job/setup")},
		{name: "one installer", input: plainFile(job("setup", "", "")), options: only(timeline.Flux), want: lines("error job-immutable [flux] Job/setup")},
		{name: "likely on install only", input: chart(job("app-init-migrations", "", "")), want: lines("error job-immutable [argocd] Job/app-init-migrations")},
		{name: "changing names", input: plainFile(job("setup-r2", "", ""), job("setup-7", "", ""), job("setup-v1.2.3", "", ""), job("setup-3fa9c1b", "", ""))},
		{name: "a random suffix, wherever its digit falls", input: plainFile(job("a-1bcde", "", ""), job("a-b1cde", "", ""), job("a-bc1de", "", ""), job("a-bcd1e", "", ""), job("a-bcde1", "", ""))},
		{name: "a generated name", input: plainFile("{apiVersion: batch/v1, kind: Job, metadata: {generateName: setup-}}")},
		{name: "a hook", input: chart(job("setup", hook("pre-install"), ""))},
		{name: "replaced by Argo CD", input: plainFile(job("setup", "argocd.argoproj.io/sync-options: 'Force=true, Replace=true'", ""))},
		{name: "replaced by Flux", input: plainFile(job("setup", "kustomize.toolkit.fluxcd.io/force: Enabled", ""))},
		{name: "forced by its Kustomization", input: files{"flux.yaml": kustomization("app", "force: true"), "app/job.yaml": job("setup", "", "")}},
		{name: "silenced", input: plainFile(job("setup", IgnoreAnnotation+": 'hook-ttl-zero, job-immutable'", ""))},
		{name: "another rule silenced", input: plainFile(job("setup", IgnoreAnnotation+": hook-ttl-zero", "")), options: only(timeline.Flux),
			want: lines("error job-immutable [flux] Job/setup")},
		{name: "a TTL", input: plainFile(ttl("", "60")), want: lines("warning job-ttl-reruns [argocd flux] Job/setup")},
		{name: "a hook with a TTL of 0", input: chart(ttl(hook("pre-install"), "0")), want: lines("warning hook-ttl-zero [argocd] Job/setup")},
		{name: "a hook with a longer TTL", input: chart(ttl(hook("pre-install"), "60"))},
	})
}
