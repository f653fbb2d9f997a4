package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 3 * time.Minute

// App is one test's share of the cluster: a namespace under Pod Security "restricted", and a
// copy of the checkout's chart and examples. Its methods fail the test unless they return an error.
type App struct {
	// Namespace is also the name of the Helm release and of the Argo CD application.
	// Put it in the names of cluster-wide objects.
	Namespace string
	// Client is the cluster's administrator.
	Client client.Client

	t   testing.TB
	dir string
}

var apps atomic.Int64

// NewApp makes the test parallel and gives it a namespace.
func NewApp(t *testing.T) *App {
	t.Helper()
	t.Parallel()
	return NewAppAlone(t)
}

// NewAppAlone is for a test that others would notice, such as one whose broken APIService upsets discovery.
func NewAppAlone(t testing.TB) *App {
	t.Helper()
	words := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "")
	name := fmt.Sprintf("t%d-%.16s", apps.Add(1), words)
	a := &App{Namespace: name, Client: shared.client, t: t, dir: state + "/git/" + name}
	a.copyCheckout()
	a.Check(a.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}))
	t.Cleanup(a.tearDown)
	a.Eventually("the namespace to be usable", func() error {
		return a.Client.Get(t.Context(), a.Key("default"), &corev1.ServiceAccount{})
	})
	return a
}

// Check fails the test on an error.
func (a *App) Check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// Eventually waits until condition returns nil.
func (a *App) Eventually(what string, condition func() error) {
	a.t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			a.t.Fatalf("waited %v for %s: %v", patience, what, err)
		}
		time.Sleep(pause)
	}
}

// Go runs work, which must not fail the test itself, in the background. The function
// that it returns waits for the work and fails the test on its error.
func (a *App) Go(work func() error) (wait func()) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return func() {
		a.t.Helper()
		a.Check(<-done)
	}
}

// Key names an object in the namespace. The client ignores the namespace of a cluster-wide kind.
func (a *App) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: a.Namespace, Name: name}
}

// Get reads an object: cluster.Get[appsv1.Deployment](app, "shop").
func Get[T any, P interface {
	*T
	client.Object
}](a *App, name string) P {
	a.t.Helper()
	object := P(new(T))
	a.Check(a.Client.Get(a.t.Context(), a.Key(name), object))
	return object
}

// Config returns the administrator's connection, for a client of the test's own.
func (a *App) Config() *rest.Config { return rest.CopyConfig(shared.config) }

// Command prepares a program to run in the test's copy of the checkout. The pinned tools and slipway are on PATH.
func (a *App) Command(name string, args ...string) *exec.Cmd {
	// Not the test's context, which has ended by the time that its cleanups run.
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	a.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = a.dir
	return cmd
}

// Run runs a Command and returns its standard output. An error holds both streams.
func (a *App) Run(name string, args ...string) (string, error) {
	return output(a.Command(name, args...))
}

// Kubectl runs kubectl in the namespace.
func (a *App) Kubectl(args ...string) string {
	a.t.Helper()
	out, err := a.Run("kubectl", append([]string{"--namespace", a.Namespace}, args...)...)
	a.Check(err)
	return out
}

// RunSchedules says whether the namespace's CronJobs may start Jobs. At first they may not.
func (a *App) RunSchedules(run bool) {
	a.t.Helper()
	a.Kubectl("label", "--overwrite", "namespace", a.Namespace, fmt.Sprint("schedules=", run))
}

// Apply applies manifests in the namespace. $NAMESPACE in them stands for its name.
func (a *App) Apply(manifests string) {
	a.t.Helper()
	a.Check(a.TryApply(manifests))
}

// TryApply is Apply for manifests that may be refused.
func (a *App) TryApply(manifests string) error {
	cmd := a.Command("kubectl", "--namespace", a.Namespace, "apply", "--server-side", "--field-manager=test", "--filename=-")
	cmd.Stdin = strings.NewReader(strings.ReplaceAll(manifests, "$NAMESPACE", a.Namespace))
	_, err := output(cmd)
	return err
}
