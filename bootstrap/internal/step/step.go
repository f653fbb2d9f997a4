// Package step holds what the steps of a run have in common: the values that they
// are given, the changes that they return, and the loop that applies those.
package step

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// Env is what every step is given. No step changes it, or leaves a result in it.
type Env struct {
	Config *config.Config
	Policy Policy
	Kube   *kube.Client
	Report *report.Reporter
	Applier
	// RunID tells this run from every other.
	RunID string
	// Now is the clock by which certificates age.
	Now func() time.Time
	// Replaced holds the generated Secrets that were given a value after a pod had read them.
	Replaced map[ref.Ref]bool
	// OnBegin, if set, is what Begin calls.
	OnBegin func(context.Context)
}

// Begin says that the run has work to do. Changes and waits say so themselves; call it before any other work.
func (e Env) Begin(ctx context.Context) {
	if e.OnBegin != nil {
		e.OnBegin(ctx)
	}
}

// Progress returns the reporter for waits. One that lasts counts as work.
func (e Env) Progress() Progress { return Progress{e.Report, e.Begin} }

// Progress is a reporter that begins the run's work with the first wait that it hears of.
type Progress struct {
	*report.Reporter
	begin func(context.Context)
}

// Waiting tells of a wait that lasts.
func (p Progress) Waiting(cause *problem.Problem, elapsed time.Duration) {
	p.begin(context.Background()) // it limits its own time
	p.Reporter.Waiting(cause, elapsed)
}

// Until calls try until it returns anything but a pending problem.
func (e Env) Until(ctx context.Context, try func() error) error {
	return retry.Until(ctx, e.Progress(), try)
}

// Await watches an object until judge has anything but a pending problem to say of it. An absent one is nil.
func (e Env) Await(ctx context.Context, at ref.Ref, judge func(*kube.Object) error) error {
	_, err := e.Kube.Await(ctx, e.Progress(), at, judge)
	return err
}

// Note reports an outcome that needs no write.
func (e Env) Note(step, object string, action report.Action, reason string) {
	e.Report.Note(Line(step, object, action, reason).Outcome)
}

// Absent is the cause of a wait for an object that does not exist.
func Absent(at ref.Ref) error {
	return problem.Pending(at.String(), "it does not exist").
		Fix("check its name and namespace, and that it is applied no later than this Job (under Argo CD: not in a later wave); " +
			"if it may be absent, set optional: true")
}

// SkippedAbsent reports an object that a step went on without.
func SkippedAbsent(step, object string, optional bool) Change {
	if optional {
		return Line(step, object, report.Skipped, "it does not exist")
	}
	return Line(step, object, report.Skipped, "it does not exist"+WouldWait)
}

// WouldWait ends the reason of a line that a plan prints where a run would wait.
const WouldWait = "; a run would wait for it"

// Metadata is the part of an object's metadata that steps read and write. In a
// patch, the version makes the write fail if the object has changed since it was read.
type Metadata struct {
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`

	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

const managedBy = "app.kubernetes.io/managed-by"

// OwnLabels mark what Slipway creates. They leave out app.kubernetes.io/instance, by which Argo CD would prune it.
func OwnLabels() map[string]string {
	return map[string]string{managedBy: kube.FieldManager}
}

// Count gives a number with its noun: 1 pod, 2 pods.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
