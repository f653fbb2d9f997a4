package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestPostInstallCerts(t *testing.T) {
	t.Parallel()
	const fixed = "examples/post-install-certs/fixed"
	for name, install := range map[string]func(*cluster.App){
		"Argo CD": func(app *cluster.App) { app.Argo(fixed).AwaitSuccess() },
		"Helm 4":  func(app *cluster.App) { app.Helm(cluster.Helm4, fixed).Install() },
	} {
		t.Run(name, func(t *testing.T) {
			app := cluster.NewApp(t)
			install(app)
			if log := app.JobLog(); !strings.Contains(log, "task/register run | server-") {
				t.Errorf("the script got no greeting:\n%s", log)
			}
			client := app.AwaitReplicas("app=client", 1)[0]
			app.AwaitReplicas("app=server", 1)
			answer := app.Kubectl("get", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:8443/proxy/call", app.Namespace, client.Name))
			if !strings.Contains(answer, "greets grpc-client") {
				t.Errorf("the client got %q", answer)
			}
		})
	}
	t.Run("without Slipway", func(t *testing.T) {
		app := cluster.NewApp(t)
		argo := app.Argo("examples/post-install-certs/broken")
		awaitEvent(app, `secret "grpc-server-tls" not found`)
		if phase, jobs := argo.Status().OperationState.Phase, app.Kubectl("get", "jobs", "-o", "name"); phase != "Running" || jobs != "" {
			t.Fatalf("the sync is %s, with the Jobs %q", phase, jobs)
		}
	})
}

// shell is a workload with no replicas, to clone children from. Its Service would take even a pod that is not ready.
const shell = `
apiVersion: v1
kind: Service
metadata: {name: shell}
spec: {selector: {tier: web}, publishNotReadyAddresses: true, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shell}
spec:
  replicas: 0
  selector: {matchLabels: {app: shell}}
  template:
    metadata: {labels: {app: shell, tier: web}}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: shell
          image: example.com/busybox:1
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`

func TestChildSeesOnlyWhatIsTheWorkloads(t *testing.T) {
	app := cluster.NewApp(t)
	app.Apply(shell + `          env: [{name: SESSION, valueFrom: {secretKeyRef: {name: keys, key: session}}}]
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: tls}}]`)
	app.Write("values.yaml", `
image: {repository: example.com/slipway, tag: "1"}
backoffLimit: 0
config:
  secrets: [{secret: keys, generate: {session: {}}}]
  ca: {secret: tls, secretKeys: {cert: signer.crt, key: signer.key}}
  certificates: [{secret: tls, services: [shell]}]
  tasks:
    - name: look
      from: Deployment/shell
      run:
        - sh
        - -c
        - |
          echo files $(ls /tls)
          cut -d. -f2 /var/run/secrets/kubernetes.io/serviceaccount/token | base64 -d 2>/dev/null | grep -o 'system:serviceaccount:[^"]*'
          echo "session $SESSION and $0"
          exit 7
        - $(SESSION) $$
`)
	helm := app.Helm(cluster.Helm4, "chart")
	if helm.TryInstall("-f", "values.yaml") == nil {
		t.Fatal("a failed task did not fail the install")
	}
	log := app.JobLog()
	for _, want := range []string{
		"task/look run | files ca.crt signer.crt tls.crt tls.key\n",
		"task/look run | system:serviceaccount:" + app.Namespace + ":default\n",
		"task/look run | session *** and $(SESSION) $$\n",
		"error: task/look: run exited 7",
	} {
		if !strings.Contains(log, want) {
			t.Errorf("no %q in:\n%s", want, log)
		}
	}
	if strings.Contains(log, string(cluster.Get[corev1.Secret](app, "keys").Data["session"])) {
		t.Error("the log holds the session key")
	}
	failed := cluster.Get[batchv1.Job](app, "shell-slipway-task-look")
	if len(app.Pods(childPods)) != 1 || len(app.Pods("tier=web")) > 0 || len(failed.OwnerReferences) > 0 {
		t.Errorf("the failed child is gone, has an owner, or is selected by the Service: %+v", failed.Spec.Template.Labels)
	}

	// The next run has the very same command, and must not take the old result for its own.
	app.Edit("values.yaml", "name: look", "name: look\n      successCodes: [7]")
	helm.Install("-f", "values.yaml")
	app.AwaitReplicas(childPods, 0)
	created := 0
	for _, write := range app.Writes(time.Time{}) {
		if write.ObjectRef.Resource == "jobs" && write.ResponseStatus.Code == 201 {
			created++
		}
	}
	if created != 2 {
		t.Errorf("two runs created %d children", created)
	}

	helm.Install("-f", "values.yaml", "--set=serviceAccount.create=false,serviceAccount.name=default")
	if log := app.JobLog(); strings.Contains(log, "| system:serviceaccount:") || !strings.Contains(log, "token: No such file") {
		t.Errorf("a child that shares Slipway's ServiceAccount got its token:\n%s", log)
	}
}

// nodeRun is slipway running on the node, outside any pod.
type nodeRun struct {
	*testenv.Process
	app *cluster.App
	t   *testing.T
}

func startTask(t *testing.T, app *cluster.App, argv string) nodeRun {
	app.Write("task.yaml", "{apiVersion: slipway/v1, tasks: [{name: t, from: Deployment/shell, run: "+argv+"}]}")
	return startRun(t, app, "task.yaml")
}

func startRun(t *testing.T, app *cluster.App, config string) nodeRun {
	process, err := testenv.Start(app.Command("slipway", "run", "-n", app.Namespace, "-f", config))
	app.Check(err)
	t.Cleanup(process.Stop)
	return nodeRun{process, app, t}
}

func (r nodeRun) await(text string) {
	r.t.Helper()
	r.app.Eventually(text, func() error {
		if !strings.Contains(r.Output(), text) {
			return fmt.Errorf("the output is:\n%s", r.Output())
		}
		return nil
	})
}

func (r nodeRun) expectExit(code int, text string) {
	r.t.Helper()
	if got := r.Wait(); got != code || !strings.Contains(r.Output(), text) {
		r.t.Fatalf("want exit %d with %q, got %d:\n%s", code, text, got, r.Output())
	}
}

func TestChildThatCannotStartIsExplained(t *testing.T) {
	app := cluster.NewApp(t)
	app.Kubectl("create", "quota", "full", "--hard=pods=0")
	app.Kubectl("wait", "resourcequota/full", "--for=jsonpath={.status.hard.pods}=0")
	run := startTask(t, app, "[echo, done]")
	run.await("Deployment/shell: does not exist")
	app.Apply(strings.Replace(shell, "busybox:1", "absent:1\n          imagePullPolicy: Never\n          volumeMounts: [{name: late, mountPath: /late}]", 1) +
		"      volumes: [{name: late, secret: {secretName: late}}]")
	run.await("exceeded quota: full")
	app.Kubectl("delete", "resourcequota/full")
	run.await(`secret "late" not found`)
	app.Kubectl("create", "secret", "generic", "late")
	run.await(`ErrImageNeverPull: Container image "example.com/absent:1"`)

	// The run for the corrected workload replaces the stuck child, and the old run steps aside.
	app.Apply(shell)
	startTask(t, app, "[echo, done]").expectExit(0, "task/t run | done")
	run.expectExit(1, "its image changed from example.com/absent:1 to example.com/busybox:1")

	startTask(t, app, "[no-such-program]").expectExit(1, "executable file not found")
}

func TestRunsShareOneChild(t *testing.T) {
	app := cluster.NewApp(t)
	app.Apply(shell)
	// A child prints its pod's name and ends when the test lets it. It outlasts that exec, which its end would kill.
	const argv = `[sh, -c, 'mkfifo /dev/shm/go; echo in $HOSTNAME; read pid </dev/shm/go; while [ -d /proc/$pid ]; do sleep 0.1; done']`
	running := func(run nodeRun) string {
		run.await("task/t run | in ")
		_, name, _ := strings.Cut(run.Output(), "| in ")
		return strings.Fields(name)[0]
	}

	killed := startTask(t, app, argv)
	pod := running(killed)
	killed.Stop()
	joined := startTask(t, app, argv)
	if other := running(joined); other != pod {
		t.Fatalf("the second run is in %s, the first in %s", other, pod)
	}
	app.Kubectl("exec", pod, "--", "sh", "-c", "echo $$ >/dev/shm/go")
	joined.expectExit(0, "ran")

	// A deleted Job frees the name while its pod still runs.
	killed = startTask(t, app, argv)
	pod = running(killed)
	killed.Stop()
	app.Kubectl("delete", "job/shell-slipway-task-t", "--cascade=orphan")
	next := startTask(t, app, "[echo, next]")
	next.await("Pod/" + pod + " of an earlier child Job has not ended")
	app.Kubectl("exec", pod, "--", "sh", "-c", "echo $$ >/dev/shm/go")
	next.expectExit(0, "task/t run | next")
}

func TestChildReachesItsProxyOnceThatIsKept(t *testing.T) {
	app := cluster.NewApp(t)
	// The proxy is slow to listen, and never exits by itself.
	app.Apply(shell + `        - name: proxy
          image: example.com/busybox:1
          command: [sh, -c, 'sleep 2; echo through the proxy >/dev/shm/index.html; exec httpd -f -p 5432 -h /dev/shm']
          readinessProbe: {tcpSocket: {port: 5432}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      terminationGracePeriodSeconds: 1`)
	const argv = "[wget, -qO-, 'http://127.0.0.1:5432']"
	startTask(t, app, argv).expectExit(1, "Connection refused")

	app.Edit("task.yaml", "Deployment/shell", "{ref: Deployment/shell, sidecars: [proxy]}")
	startRun(t, app, "task.yaml").expectExit(0, "task/t run | through the proxy")
	app.AwaitReplicas(childPods, 0)
}
