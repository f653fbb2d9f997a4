package bootstrap_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const gatewayTasks = `
tasks:
  - {name: bootstrap, template: bootstrap, when: [install], phase: beside}
  - {name: up, template: up, when: [upgrade]}
  - {name: finish, template: finish, when: [upgrade], phase: after}
taskRecord: {configMap: tasks, release: v1}
workloads: [{ref: Deployment/shop, held: true}]
hold: {configMap: hold}
`

// taskApp notes what its stand-in pods do, as "NAME@IMAGE".
type taskApp struct {
	*app
	// release is the newest, and flag the --release of its Job.
	release, flag string

	mu      sync.Mutex
	history []string
	// failing pods exit 1 or never become ready, and blocked ones run, for as long as they are listed.
	failing, blocked string
}

func newTaskApp(t *testing.T, config string) *taskApp {
	t.Helper()
	a := &taskApp{app: newApp(t, config), release: "v1"}
	a.RunKubelet(testenv.Kubelet{
		Start: func(ctx context.Context, pod *corev1.Pod) error {
			name := a.note(pod, "")
			for a.is(&a.blocked, name) && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
			switch isServer := pod.Spec.RestartPolicy == corev1.RestartPolicyAlways; {
			case a.is(&a.failing, name) && isServer:
				return errors.New("never ready")
			case a.is(&a.failing, name):
				return testenv.Exit(1)
			case isServer:
				return nil
			}
			return testenv.Exit(0)
		},
		Stop: func(_ context.Context, pod *corev1.Pod) {
			if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
				time.Sleep(300 * time.Millisecond)
				a.note(pod, "stopped ")
			}
		},
	})
	return a
}

func (a *taskApp) note(pod *corev1.Pod, prefix string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := pod.Spec.Containers[0]
	name := append(slices.Clone(c.Command), c.Name)[0]
	a.history = append(a.history, prefix+name+"@"+c.Image)
	return name
}

func (a *taskApp) is(field *string, name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return *field == name
}

func (a *taskApp) set(field *string, name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	*field = name
}

// did waits for what has happened since it was last called. After a plus, the order is open.
func (a *taskApp) did(want string) {
	a.t.Helper()
	testenv.Eventually(a.t, func() error {
		a.mu.Lock()
		defer a.mu.Unlock()
		separator, got := ", ", slices.Clone(a.history)
		if strings.Contains(want, " + ") {
			separator = " + "
			slices.Sort(got)
		}
		if strings.Join(got, separator) != want {
			return fmt.Errorf("the pods did %q, want %q", a.history, want)
		}
		a.history = nil
		return nil
	})
}

func shopOf(release string, held bool) string {
	hold := ""
	if held {
		hold = "{name: hold, image: hold, env: [{name: KEY, valueFrom: {configMapKeyRef: {name: hold, key: " + release + "}}}]}"
	}
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop}, spec: {selector: {matchLabels: {app: shop}},
  template: {metadata: {labels: {app: shop}}, spec: {initContainers: [%s], containers: [{name: shop, image: %s}]}}}}`, hold, release)
}

// install applies a release in an installer's order, without the PodTemplates.
func (a *taskApp) install(release string) {
	a.edit("release: "+a.release, "release: "+release)
	a.release, a.flag = release, a.app.release(release)
	a.Apply(shopOf(release, strings.Contains(a.config, "hold:")))
}

func (a *taskApp) applyTemplates() {
	for _, name := range []string{"bootstrap", "up", "finish"} {
		a.Apply(fmt.Sprintf(`{apiVersion: v1, kind: PodTemplate,
  metadata: {name: %[1]s, labels: {app: jobs}, annotations: {slipway/release: %[2]s, slipway/job-spec: '{"backoffLimit": 0}'}},
  template: {spec: {restartPolicy: Never, containers: [{name: %[1]s, image: %[2]s}]}}}`, name, a.release))
	}
}

func (a *taskApp) deploy(release string) *job {
	a.install(release)
	a.applyTemplates()
	return a.run("run")
}

func (a *taskApp) run(command string) *job {
	args := []string{command}
	if command == "run" {
		args = append(args, a.flag)
	}
	if strings.Contains(a.config, "hold:") {
		args = append(args, "--hold-key", a.release)
	}
	return a.start(args...)
}

func (a *taskApp) awaitJob(name string, kind batchv1.JobConditionType) {
	testenv.Eventually(a.t, func() error {
		conditions := testenv.As[batchv1.Job](a.t, a.Get("Job/"+name)).Status.Conditions
		if !slices.ContainsFunc(conditions, func(c batchv1.JobCondition) bool { return c.Type == kind }) {
			return fmt.Errorf("Job/%s is not %s", name, kind)
		}
		return nil
	})
}

func TestTasksRunAtTheirPointOfEachRelease(t *testing.T) {
	a := newTaskApp(t, gatewayTasks)
	a.deploy("v1").exits(0, "this release is an install")
	a.did("bootstrap@v1 + shop@v1")
	if job := testenv.As[batchv1.Job](t, a.Get("Job/bootstrap")); *job.Spec.BackoffLimit != 0 || job.Labels["app"] != "jobs" {
		t.Errorf("the Job lacks its template's retries or labels: %v", job)
	}
	a.wantNoWrites(func() { a.run("run").exits(0, "it has run for this install") })

	// The installer comes to the PodTemplates last, and the old ones must not run.
	a.install("v2")
	a.wantNoWrites(func() { a.run("plan").exits(0, reported("task/up ran it is due for this upgrade")) })
	run := a.run("run").says(`is "v1", not this release's "v2"`)
	a.applyTemplates()
	run.exits(0, "this release is an upgrade")
	a.did("up@v2, shop@v2, stopped shop@v1, finish@v2")
	a.wantNoWrites(func() { a.run("run").exits(0) })

	for _, object := range []string{"Deployment/shop", "ConfigMap/" + strings.Split(a.flag, "=")[1], "PodTemplate/bootstrap", "PodTemplate/up", "PodTemplate/finish"} {
		a.Delete(object)
	}
	a.did("stopped shop@v2")
	a.deploy("v2").exits(0, "this release is an install")
	a.did("bootstrap@v2 + shop@v2")
}

func TestFailedTaskKeepsPodsHeldAndIsTriedAgain(t *testing.T) {
	a := newTaskApp(t, gatewayTasks)
	a.deploy("v1").exits(0)
	a.did("bootstrap@v1 + shop@v1")
	a.set(&a.failing, "up")
	a.deploy("v2").exits(1, "Job/up failed: BackoffLimitExceeded", "the hold stays closed", "logs job/up")
	a.did("up@v2")
	a.set(&a.failing, "")
	a.run("run").exits(0)
	a.did("up@v2, shop@v2, stopped shop@v1, finish@v2")
}

func TestKilledRunNeitherSkipsNorRepeatsATask(t *testing.T) {
	for kind, c := range map[string]struct{ task, job string }{
		"template": {"template: bootstrap", "bootstrap"},
		"from":     {"from: Deployment/shop, run: [bootstrap]", "shop-slipway-task-first"},
	} {
		for _, endsUnseen := range []bool{true, false} {
			t.Run(fmt.Sprint(kind, endsUnseen), func(t *testing.T) {
				a := newTaskApp(t, "taskRecord: {configMap: tasks, release: v1}\nworkloads: [Deployment/shop]\n"+
					"tasks: [{name: first, "+c.task+", when: [install]}, {name: second, template: up, when: [install]}]")
				a.set(&a.blocked, "bootstrap")
				run := a.deploy("v1")
				a.did("bootstrap@v1 + shop@v1")
				run.Signal(syscall.SIGKILL)
				run.Wait()
				if endsUnseen {
					a.set(&a.blocked, "")
					a.awaitJob(c.job, batchv1.JobComplete)
				}
				if run = a.run("run"); !endsUnseen {
					run.says("is running")
					a.set(&a.blocked, "")
				}
				run.exits(0)
				a.did("up@v1")
			})
		}
	}
}

// installWithoutSlipway leaves the chart's own Job too, and lets a second pass: the API server's times are no finer.
func (a *taskApp) installWithoutSlipway(held bool) {
	a.Apply(shopOf("v0", held))
	a.Apply("{apiVersion: batch/v1, kind: Job, metadata: {name: up}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: up, image: v0}]}}}}")
	a.awaitJob("up", batchv1.JobComplete)
	time.Sleep(time.Second)
}

func TestReleaseThatServedBeforeItsTasksIsUpgraded(t *testing.T) {
	a := newTaskApp(t, gatewayTasks)
	a.app.release("v0") // Slipway may have been there for certificates alone
	a.installWithoutSlipway(false)
	a.did("shop@v0 + up@v0")
	a.deploy("v1").exits(0, "the application was there before its tasks", reported("task/bootstrap unchanged it runs only on install"))
	a.did("up@v1, shop@v1, stopped shop@v0, finish@v1")
}

func TestReleaseThatHasJustLostItsOldPodIsUpgraded(t *testing.T) {
	a := newTaskApp(t, "taskRecord: {configMap: tasks, release: v1}\nworkloads: [Deployment/shop]\n"+
		"tasks: [{name: first, template: bootstrap, when: [install]}]")
	a.installWithoutSlipway(false)
	a.did("shop@v0 + up@v0")
	a.Patch("Deployment/shop", `{"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}}`)
	a.set(&a.blocked, "shop")
	a.install("v1")
	a.applyTemplates()
	a.did("shop@v1 + stopped shop@v0")

	run := a.run("run").says("a ready pod would show that it was installed")
	a.set(&a.blocked, "")
	run.exits(0, "the application was there before its tasks", reported("task/first unchanged it runs only on install"))
}

func TestInstallThatHungWithoutSlipwayIsStillAnInstall(t *testing.T) {
	a := newTaskApp(t, gatewayTasks)
	a.installWithoutSlipway(true) // its pod waits for a key that never comes
	a.did("up@v0")
	a.deploy("v1").exits(0, "this release is an install")
	a.did("bootstrap@v1 + shop@v1")
}

func TestRunAsksWhetherAnApplicationThatIsDownWasInstalled(t *testing.T) {
	a := newTaskApp(t, gatewayTasks)
	a.set(&a.failing, "shop")
	a.installWithoutSlipway(false)
	a.did("shop@v0 + up@v0")
	a.wantNoWrites(func() { a.deploy("v1").exits(3, "create configmap tasks --from-literal=installed=true") })
	a.set(&a.failing, "")
	a.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: tasks}, data: {installed: 'true'}}")
	a.run("run").exits(0)
	a.did("up@v1, shop@v1, stopped shop@v0, finish@v1")
	if len(a.Get("ConfigMap/tasks").GetOwnerReferences()) == 0 {
		t.Error("the record would outlast an uninstall")
	}
}

func TestWorkloadThatComesJustBeforeTheConfigIsNoEarlierRelease(t *testing.T) {
	a := newTaskApp(t, "taskRecord: {configMap: tasks, release: v1}\nworkloads: [Deployment/shop]\n"+
		"tasks: [{name: first, template: bootstrap, when: [install]}]")
	a.set(&a.blocked, "shop")
	a.Apply(shopOf("v1", false))
	a.did("shop@v1")
	time.Sleep(time.Second)
	a.install("v1")
	a.applyTemplates()
	time.Sleep(time.Second)
	a.set(&a.blocked, "")
	testenv.Eventually(t, func() error {
		if testenv.As[appsv1.Deployment](t, a.Get("Deployment/shop")).Status.ReadyReplicas == 0 {
			return errors.New("the shop is not ready")
		}
		return nil
	})
	a.run("run").exits(0, "this release is an install")
	a.did("bootstrap@v1")
}

func TestCorrectedTemplateReplacesAJobThatCannotStart(t *testing.T) {
	a := newTaskApp(t, "taskRecord: {configMap: tasks, release: v1}\ntasks: [{name: first, template: bootstrap, when: [install]}]")
	a.install("v1")
	a.applyTemplates()
	a.Patch("PodTemplate/bootstrap", `{"template": {"spec": {"serviceAccountName": "absent"}}}`)
	run := a.run("run").says(`serviceaccount "absent" not found`)
	run.Signal(syscall.SIGKILL)
	run.Wait()
	a.Patch("PodTemplate/bootstrap", `{"template": {"spec": {"serviceAccountName": null, "serviceAccount": null}}}`)
	a.run("run").exits(0)
	a.did("shop@v1, bootstrap@v1")
}
