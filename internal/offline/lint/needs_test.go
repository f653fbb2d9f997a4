package lint

import (
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// Each way to wait for a Job must be found, whichever way the Job then fails the pods.
func TestWaitsForAJob(t *testing.T) {
	settings := doc("v1", "ConfigMap", "settings", "", "data: {TARGET: seed, wait.sh: "+strconv.Quote("#!/bin/bash\nwhile true; do\n  kubectl get job \"${TARGET}\" \\\n    -o json && break\n  sleep 2\ndone")+"}")
	waits := map[string]string{
		"kubectl":               "command: [kubectl, wait, --for=condition=complete, job/seed]",
		"flags first":           "command: [/usr/bin/kubectl, -n, prod, wait, --for, condition=complete, --timeout, 5m, jobs.batch, seed]",
		"the image's own":       "image: 'bitnami/kubectl:1', args: [wait, --for=condition=complete, job.batch/seed]",
		"by label":              "command: [kubectl, wait, --for=condition=complete, job, -l, 'job-name=seed']",
		"a loop":                shell(`until [ "$(kubectl get job seed -o jsonpath='{.status.succeeded}')" = 1 ]; do sleep 1; done`),
		"backticks":             shell("while [ `oc get jobs seed -o name` != x ]; do sleep 1; done"),
		"a shell variable":      shell(`JOB=seed; kubectl -n $(cat /var/run/namespace) wait --for=condition=complete "job/$JOB"`),
		"a variable":            "command: [kubectl, wait, 'job/$(NAME)', -n, $(NS)], env: [{name: NAME, value: seed}, {name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]",
		"a ConfigMap's key":     "command: [kubectl, wait, 'job/$(NAME)'], env: [{name: NAME, valueFrom: {configMapKeyRef: {name: settings, key: TARGET}}}]",
		"a script, and envFrom": "command: [bash, /s/wait.sh], envFrom: [{configMapRef: {name: settings}}]",
		"k8s-wait-for":          "image: 'groundnuty/k8s-wait-for:v2', args: [job-wr, seed]",
		"kubernetes-entrypoint": "command: [kubernetes-entrypoint], env: [{name: DEPENDENCY_JOBS, value: 'other,seed'}]",
		"a tool's flag":         "command: [await, --job-name=seed]",
		"curl":                  shell(`until curl -s https://kubernetes.default.svc/apis/batch/v1/namespaces/prod/jobs/seed | grep Complete; do sleep 3; done`),
		"Python":                `command: [python, -c, 'import subprocess; subprocess.run(["kubectl","wait","--for=condition=complete","job/seed"], check=True)']`,
		"grep":                  shell("until kubectl get jobs | grep -w seed | grep 1/1; do sleep 1; done"),
		"a field selector":      shell("until kubectl get job --field-selector metadata.name=seed,status.successful=1 | grep .; do sleep 1; done"),
		"it fails otherwise":    shell("if ! kubectl wait job/seed; then echo failed; exit 1; fi"),
		"another line may fail": shell("kubectl version || true\nkubectl wait job/seed"),
		"Python's client":       `command: [python, -c, 'while not api.read_namespaced_job("seed", ns).status.succeeded: time.sleep(1)']`,
		"a readiness checker":   "command: [/app/ready.py, --job-name, seed]",
		"PowerShell":            `command: [pwsh, -Command, 'do { Start-Sleep 2 } until (kubectl.exe get job $env:NAME)'], env: [{name: NAME, value: seed}]`,
	}
	for name, init := range waits {
		with := func(seed string) files { return chart(settings, deployment("web", "", after(init)), seed) }
		t.Run(name, func(t *testing.T) {
			run(t, []testCase{
				{name: "kept", input: with(job("seed", hook("pre-install"), ""))},
				{name: "deleted", input: with(job("seed", hook("pre-install")+", "+model.HelmDelete+": 'before-hook-creation, hook-succeeded'", "")),
					want: lines("warning needs-deleted-object [argocd helm] Deployment/web Job/seed")},
				{name: "late", input: with(job("seed", hook("post-install"), "")), want: lines("warning job-runs-too-late [argocd helm] Job/seed Deployment/web")},
			})
		})
	}
	web := deployment("web", "", after(waits["kubectl"]))
	run(t, []testCase{
		{name: "a TTL", input: chart(web, doc("batch/v1", "Job", "seed", hook("pre-install"), "spec: {ttlSecondsAfterFinished: 60}")),
			want: lines("warning needs-deleted-object [argocd helm] Deployment/web Job/seed"), says: lines("Remove ttlSecondsAfterFinished")},
		{name: "Argo CD's policy", input: plainFile(web, job("seed", model.ArgoHook+": Sync, "+model.ArgoDelete+": HookSucceeded", "")),
			want: lines("warning needs-deleted-object [argocd] Deployment/web Job/seed")},
		{name: "a hook for upgrades alone", input: chart(web, job("seed", hook("pre-upgrade"), "")),
			want: lines("warning job-runs-too-late [helm] Job/seed Deployment/web"), says: lines("Helm does not apply Job/seed")},
		{name: "a later wave", input: plainFile(web, job("seed", model.ArgoHook+": Sync, "+wave(1), "")), want: lines("warning job-runs-too-late [argocd] Job/seed Deployment/web")},
		{name: "in another namespace", input: chart(deployment("web", "", after(shell("kubectl wait -n other job/seed"))), job("seed", hook("post-install"), ""))},
		{name: "only if it is there", input: chart(deployment("web", "", after(shell("kubectl wait job/seed || true"))), job("seed", hook("post-install"), ""))},
		{name: "if it finds it", input: chart(deployment("web", "", after(shell("if kubectl get job seed; then\nkubectl wait job/seed\nfi"))), job("seed", hook("post-install"), ""))},
		{name: "a hook that spares a first install", input: chart(server(""),
			job("stop", hook("pre-upgrade"), runs("if ! kubectl get deploy server; then exit 0; fi\nuntil kubectl get deploy server | grep 0/0; do sleep 1; done")))},
		{name: "or waits only if it finds the workload", input: chart(server(""),
			job("stop", hook("pre-upgrade"), runs("if kubectl get deploy server; then\n  kubectl wait pod -l app=server\nfi")))},
		{name: "a test inside a loop", want: lines("warning job-runs-too-late [argocd helm] Job/seed Deployment/web"),
			input: chart(deployment("web", "", after(shell("while true; do if kubectl get job seed; then break; fi; sleep 1; done"))), job("seed", hook("post-install"), ""))},
		{name: "in the main container", want: lines("warning job-runs-too-late [argocd helm] Job/seed Deployment/web"),
			input: chart(deployment("web", "", runs("kubectl wait job/seed && exec app")), job("seed", hook("post-install"), ""))},
		{name: "while it is there", input: chart(deployment("web", "", after(shell("while kubectl get job seed; do sleep 1; done"))), job("seed", hook("post-install"), ""))},
		{name: "in a comment", input: chart(deployment("web", "", after(shell("# kubectl wait job/seed\ntrue"))), job("seed", hook("post-install"), ""))},
		{name: "until it is gone", input: chart(deployment("web", "", after(shell("kubectl wait --for=delete job/seed"))), job("seed", hook("post-install"), ""))},
		{name: "a hook only looks", input: chart(server(""), job("check", hook("pre-upgrade"), runs("old=$(kubectl get deploy/server -o name 2>/dev/null)")))},
		{name: "a hook waits for the release", input: chart(server(""), job("check", hook("pre-install"), runs("kubectl rollout status deployment server"))),
			want: lines("warning needs-later-object [argocd helm] Job/check Deployment/server")},
	})
}

func TestWaitsForWhatAJobMakes(t *testing.T) {
	late := lines("warning job-runs-too-late [argocd helm] Job/keys Deployment/web")
	maker := job("keys", hook("post-install"), runs("kubectl get secret tls || kubectl create secret generic tls"))
	web, empty := deployment("web", "", mounts("tls")), core("Secret", "tls", "")
	post := func(pod string) string { return job("keys", hook("post-install"), pod) }
	run(t, []testCase{
		{name: "kubectl", input: chart(maker, deployment("web", "", after(shell("until kubectl get secret tls; do sleep 1; done")))), want: late},
		{name: "a file", want: late, input: chart(maker, deployment("web", "", "volumes: [{name: v, secret: {secretName: tls, optional: true}}], "+
			after(shell("while [ ! -f /tls/tls.crt ]; do sleep 1; done")+", volumeMounts: [{name: v}]")))},
		{name: "a file that it reads", want: late, input: chart(maker, deployment("web", "", "volumes: [{name: v, secret: {secretName: tls, optional: true}}], "+
			after(shell("until cat /tls/tls.crt; do sleep 1; done")+", volumeMounts: [{name: v}]")))},
		{name: "from a file, if it is missing", input: chart(web, post(runs("kubectl get secret tls || kubectl apply -f /secret.yaml"))), want: late},
		{name: "a manifest in the script", input: chart(web, post(runs("cat <<E | kubectl apply -f -\nkind: Secret\nmetadata:\n  name: tls\nE"))), want: late},
		{name: "its name in a ConfigMap", want: late, input: chart(web, doc("v1", "ConfigMap", "s", "", "data: {name: tls}"),
			post("containers: [{env: [{name: SECRET, valueFrom: {configMapKeyRef: {name: s, key: name}}}]}]"))},
		{name: "an empty Secret that it fills", input: chart(web, empty, post(runs("kubectl patch secret tls -p x"))), want: late},
		{name: "another hook needs it", input: chart(maker, job("web", hook("pre-install"), mounts("tls"))), want: lines("warning job-runs-too-late [argocd helm] Job/keys Job/web")},
		{name: "a program's flag, and a poll", want: late,
			input: chart(post("containers: [{args: [--secret-name=tls]}]"), deployment("web", "", after(shell("until kubectl get secret tls; do sleep 1; done"))))},

		{name: "it copies it", input: chart(web, empty, post(runs("kubectl get secret tls -o yaml > f; kubectl create configmap other --from-file=f")))},
		{name: "it prints its name", input: chart(web, empty, post(runs(`echo "see the Secret tls"`)))},
		{name: "it applies something else", input: chart(web, empty, post(runs("kubectl get secret tls && kubectl apply -f /issuers.yaml")))},
		{name: "a server has its name", input: chart(deployment("web", "", mounts("web")), post(runs("curl -XPOST http://web/warm")))},
		{name: "or a setting", input: chart(deployment("web", "", mounts("web")), post("containers: [{env: [{name: APP, value: web}]}]"))},
		{name: "or a workload", input: chart(deployment("web", "", mounts("web")), post(runs("kubectl create secret generic a; kubectl scale deploy web")))},
		{name: "it labels it", input: chart(web, empty, post(runs("kubectl label secret tls a=b")))},
		{name: "it only waits", input: chart(web, empty, post(runs("echo waiting for tls; until kubectl describe secret/tls; do sleep 1; done")))},
		{name: "it only labels the workload", input: chart(web, empty, post(runs("kubectl get secret tls && kubectl rollout restart deploy/web")))},
		{name: "it only reads the API", input: chart(web, empty, post(runs("curl https://kubernetes/api/v1/namespaces/prod/secrets/tls")))},
		{name: "it may only read", input: chart(web, empty, rbac("keys", "", "resources: [secrets], verbs: [get]"), post("serviceAccountName: keys, containers: [{args: [--secret=tls]}]"))},
		{name: "the operator may fill it", input: chart(deployment("web", "", "serviceAccountName: op, "+mounts("tls")), empty,
			rbac("op", "", "resources: [secrets], verbs: [update]"), post("containers: [{args: [--secret=tls]}]"))},
	})
}

func TestRights(t *testing.T) {
	early, write := weighted("pre-install", -1), "resources: [secrets], verbs: [create]"
	account := core("ServiceAccount", "keys", early)
	hookJob := func(pod string) string { return job("init", hook("pre-install"), "serviceAccountName: keys, "+pod) }
	creates := hookJob(runs("kubectl create secret generic a"))
	late := lines("warning needs-later-object [argocd helm] Job/init RoleBinding/keys Role/keys")
	role, binding, _ := strings.Cut(rbac("keys", early, write), "\n---\n")
	group := "Group, name: 'system:serviceaccounts:prod'"
	as := func(subject, binding string) string {
		return strings.Replace(binding, "ServiceAccount, name: keys", subject, 1)
	}
	lateRole, lateBinding, _ := strings.Cut(rbac("keys", "", write), "\n---\n")
	run(t, []testCase{
		{name: "in time", input: chart(account, creates, role, binding)},
		{name: "only the role is late", input: chart(account, creates, lateRole, binding), want: lines("warning needs-later-object [argocd helm] Job/init Role/keys")},
		{name: "only the binding", input: chart(account, creates, role, lateBinding), want: lines("warning needs-later-object [argocd helm] Job/init RoleBinding/keys")},
		{name: "a higher weight", input: chart(account, creates, rbac("keys", weighted("pre-install", 1), write)), want: late, says: lines(`hook-weight: "-1"`)},
		{name: "a role of the cluster", want: lines("warning needs-later-object [argocd helm] Job/init ClusterRoleBinding/keys"), input: chart(account, creates,
			doc("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "keys", "", "roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: keys, namespace: prod}]"))},
		{name: "bound as a user", input: chart(account, creates, role, as("User, name: 'system:serviceaccount:prod:keys'", lateBinding)),
			want: lines("warning needs-later-object [argocd helm] Job/init RoleBinding/keys")},
		{name: "or as a group", input: chart(account, creates, role, as(group, lateBinding)), want: lines("warning needs-later-object [argocd helm] Job/init RoleBinding/keys")},
		{name: "a group's rights are no sign of a need", input: chart(account, hookJob("containers: [{image: tool}]"), role, as(group, lateBinding))},
		{name: "a subresource", input: chart(account, hookJob(runs("kubectl scale deploy/old --replicas=0")), strings.Replace(rbac("keys", "", "resources: [deployments/scale], verbs: [patch]"), "batch", "apps", 1)), want: late},
		{name: "a file, and a right to read in time", want: late, input: chart(account, hookJob(runs("kubectl apply -f /a.yaml")), rbac("keys", "", write),
			strings.ReplaceAll(rbac("read", early, "resources: [pods], verbs: [get]"), "Account, name: read", "Account, name: keys"))},
		{name: "the default account", input: chart(job("init", hook("pre-install"), runs("kubectl create secret generic a")), rbac("default", "", write)),
			want: lines("warning needs-later-object [argocd helm] Job/init RoleBinding/default Role/default")},
		{name: "another right is in time", want: late, input: chart(account, creates, rbac("keys", "", write),
			strings.ReplaceAll(rbac("read", early, "resources: [pods], verbs: [get]"), "Account, name: read", "Account, name: keys"))},
		{name: "an unknown program with its own account", input: chart(account, hookJob("containers: [{image: tool}]"), rbac("keys", "", write)), want: late},
		{name: "the application's account", input: chart(account, hookJob("containers: [{image: tool}]"), rbac("keys", "", write), deployment("web", "", "serviceAccountName: keys")),
			options: only(timeline.Helm)},
		{name: "unless it calls the API server", options: only(timeline.Helm), want: lines("warning needs-later-object [helm] Job/init RoleBinding/keys Role/keys"),
			input: chart(account, hookJob(runs("curl https://kubernetes.default.svc/api")), rbac("keys", "", write), deployment("web", "", "serviceAccountName: keys"))},
		{name: "no token", input: chart(account, hookJob("automountServiceAccountToken: false"), rbac("keys", "", write))},
		{name: "a PriorityClass", input: chart(job("init", hook("pre-install"), "priorityClassName: high"), doc("scheduling.k8s.io/v1", "PriorityClass", "high", "", "")),
			want: lines("error needs-later-object [argocd helm] Job/init PriorityClass/high")},
	})
}

func TestDeletedAndReplaced(t *testing.T) {
	account, cleaned := "serviceAccountName: keys", ", "+model.HelmDelete+": hook-succeeded"
	both, rule := weighted("pre-install,pre-upgrade", -1), "resources: [secrets], verbs: [delete]"
	sweep := job("sweep", hook("post-delete"), account)
	run(t, []testCase{
		{name: "a Secret after an uninstall", input: chart(job("sweep", hook("post-delete"), mounts("db")), core("Secret", "db", "")),
			want: lines("error needs-deleted-object [argocd helm] Job/sweep Secret/db")},
		{name: "Argo CD's own hook", input: plainFile(job("sweep", model.ArgoHook+": PostDelete", account), core("ServiceAccount", "keys", "")),
			want: lines("error needs-deleted-object [argocd] Job/sweep ServiceAccount/keys")},
		{name: "only its rights", input: chart(sweep, core("ServiceAccount", "keys", weighted("post-delete", -1)), rbac("keys", "", rule)),
			want: lines("warning needs-deleted-object [argocd helm] Job/sweep RoleBinding/keys Role/keys")},
		{name: "its database", input: chart(job("sweep", hook("post-delete"), runs("psql -h store -c drop")), database("")),
			want: lines("warning needs-deleted-object [argocd helm] Job/sweep Service/store Deployment/store")},
		{name: "it waits for the release to go", input: chart(job("sweep", hook("post-delete"), runs("while kubectl get deploy/server; do sleep 1; done")), server(""))},
		{name: "kept", input: chart(sweep, core("ServiceAccount", "keys", model.HelmKeep+": keep"))},
		{name: "a hook that an install left", input: chart(sweep, core("ServiceAccount", "keys", hook("pre-install")))},
		{name: "a pre-delete hook of a higher weight", input: chart(job("sweep", hook("pre-delete"), account), core("ServiceAccount", "keys", weighted("pre-delete", 1))),
			want: lines("error needs-later-object [helm] Job/sweep ServiceAccount/keys"), says: lines("An uninstall hangs")},

		{name: "a workload's Secret is cleaned up", input: chart(deployment("web", "", mounts("db")), core("Secret", "db", both+cleaned)),
			want: lines("error needs-deleted-object [argocd helm] Deployment/web Secret/db"), says: lines("No pod can start after that")},
		{name: "Helm cleans up after each phase", input: chart(job("a", hook("post-install"), account), core("ServiceAccount", "keys", both+cleaned)),
			want: lines("error needs-deleted-object [helm] Job/a ServiceAccount/keys")},
		{name: "a hook of both phases", input: chart(job("a", hook("post-install"), account), core("ServiceAccount", "keys", weighted("pre-install,post-install", -1)+cleaned))},
		{name: "which is gone between them", input: chart(job("a-r1", "", account), core("ServiceAccount", "keys", weighted("pre-install,post-install", -1)+cleaned)), options: only(timeline.Helm),
			want: lines("error needs-deleted-object [helm] Job/a-r1 ServiceAccount/keys")},
		{name: "gone by the upgrade", input: chart(job("a", hook("pre-install,pre-upgrade"), account), core("ServiceAccount", "keys", weighted("pre-install", -1)+cleaned)),
			want: lines("error needs-deleted-object [helm] Job/a ServiceAccount/keys"), says: lines("An upgrade hangs")},
		{name: "not there on install", input: chart(job("a", hook("pre-install"), account), core("ServiceAccount", "keys", weighted("pre-upgrade", -1))),
			want: lines("error needs-later-object [helm] Job/a ServiceAccount/keys"), says: lines("Add pre-install")},

		{name: "an account with rights", input: chart(deployment("web", "", account), core("ServiceAccount", "keys", both), rbac("keys", "", rule)),
			want: lines("warning hook-recreated [argocd helm] Deployment/web ServiceAccount/keys"), says: lines("tokens", "--take-ownership")},
		{name: "an account with none", input: chart(deployment("web", "", account), core("ServiceAccount", "keys", both))},
		{name: "a claim", input: chart(deployment("web", "", "volumes: [{persistentVolumeClaim: {claimName: data}}]"), core("PersistentVolumeClaim", "data", hook("pre-install"))),
			want: lines("warning hook-recreated [argocd] Deployment/web PersistentVolumeClaim/data")},
		{name: "a database", input: chart(database(both), job("migrate", hook("pre-install,pre-upgrade"), "containers: [{env: [{name: DB_HOST, value: store}]}]")),
			want: lines("warning hook-recreated [argocd helm] Job/migrate Deployment/store")},
		{name: "a Secret comes back at once", input: chart(deployment("web", "", mounts("db")), core("Secret", "db", both))},
	})
}
