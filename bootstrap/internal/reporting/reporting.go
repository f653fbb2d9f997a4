// Package reporting leaves a run's outcome in the cluster, where it can be read without the Job's pod.
package reporting

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/retry"
	"github.com/slipway-k8s/slipway/internal/status"
)

const (
	// patience is for all of the writes, which come after the timeout or a signal too. It fits a pod's usual grace period.
	patience = 10 * time.Second
	// The word "running" may delay a run by beginPatience in each beginPause: a webhook
	// that the run has yet to repair may guard the report.
	beginPatience, beginPause = 2 * time.Second, 30 * time.Second
)

// Findings are what a run learnt, however far it came.
type Findings struct {
	// Certificates is nil if the run did not get to them.
	Certificates map[string]time.Time
	// Versions has the databases that it did get to.
	Versions map[string]string
	// Affected are the objects that a person would look at after a failure.
	Affected []corev1.ObjectReference
}

// Entry is one run's part of the report. A failure to write it is only a warning.
type Entry struct {
	env step.Env

	mu sync.Mutex
	// begun is when the run last tried to say that it is running, and running what it has said.
	begun   time.Time
	running status.Run
}

// NewEntry returns one that does nothing if the config has no report.
func NewEntry(env step.Env) *Entry { return &Entry{env: env} }

// CheckNotPrepared has a scheduled run stand down between a release's prepare run and its sync, for as long as a run may
// take. The schedule still has the old config then, and would put back the old certificates.
func (e *Entry) CheckNotPrepared(ctx context.Context) error {
	if e.env.Config.Report == nil || !e.env.Policy.Scheduled() {
		return nil
	}
	m, _ := step.ReadConfigMap(ctx, e.env.Kube, e.env.Config.Report.Ref()) // Finish reports a failure
	runs := status.Decode(m.Data).Runs
	prepare := runs[config.Prepare]
	underWay := prepare.Outcome == status.Running || prepare.Outcome == status.Succeeded && prepare.Time.After(runs[config.Sync].Time)
	if underWay && time.Since(prepare.Time).Abs() < e.env.Config.Timeout.Duration {
		return step.Superseded(m.Ref.String(), "its prepare run has begun, and its sync has not")
	}
	return nil
}

// Begin says that the run is running, unless it has said so.
func (e *Entry) Begin(ctx context.Context) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.env.Config.Report == nil || e.running.Outcome != "" || time.Since(e.begun) < beginPause {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, beginPatience)
	defer cancel()
	e.begun = time.Now()
	run := e.stamp(status.Run{Outcome: status.Running})
	err := e.edit(ctx, func(r *status.Report) error {
		r.Runs[e.env.Policy.Mode()] = run
		return e.env.Policy.Release.Check(ctx, e.env.Kube)
	})
	if err == nil {
		e.running = run
	}
}

// Withdraw is for a run that stands down. It leaves what a later run has written.
func (e *Entry) Withdraw(ctx context.Context) {
	if e.running.Outcome == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	warn(e.env, "the report was not written", e.edit(ctx, func(r *status.Report) error {
		if last := r.Runs[e.env.Policy.Mode()]; last.Repeats(e.running) && last.Time.Equal(e.running.Time) {
			r.Runs[e.env.Policy.Mode()] = e.stamp(status.Run{Outcome: status.Superseded})
		}
		return nil
	}))
}

// Finish stores the outcome of the run.
func (e *Entry) Finish(ctx context.Context, found Findings, failure error) {
	env := e.env
	if env.Config.Report == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	run := e.stamp(status.RunOf(env.Report.Masked(failure)))
	err := e.edit(ctx, func(r *status.Report) error {
		if !e.begun.IsZero() || !run.Repeats(r.Runs[env.Policy.Mode()]) {
			r.Runs[env.Policy.Mode()] = run
		}
		update(r, env, found)
		// Any other failure of the check is the run's own, and belongs in the report.
		if err := env.Policy.Release.Check(ctx, env.Kube); errors.Is(err, step.ErrSuperseded) {
			return err
		}
		return nil
	})
	if errors.Is(err, step.ErrSuperseded) {
		e.Withdraw(ctx)
		return
	}
	warn(env, "the report was not written", err)
	if env.Config.Report.Events {
		warn(env, "an Event was not written", writeEvents(ctx, env, events(env.Report.Outcomes(), run), found.Affected))
	}
}

func (e *Entry) stamp(run status.Run) status.Run {
	run.Release, run.Time = e.env.Policy.Release.Digest, time.Now().UTC().Truncate(time.Second)
	return run
}

// edit reads the report, and writes it only if change has changed it.
func (e *Entry) edit(ctx context.Context, change func(*status.Report) error) error {
	return retry.Until(ctx, e.env.Report, func() error {
		m, err := step.ReadConfigMap(ctx, e.env.Kube, e.env.Config.Report.Ref())
		if err != nil {
			return err
		}
		r := status.Decode(m.Data)
		if err := change(&r); err != nil {
			return err
		}
		data := r.Encode(m.Data)
		if maps.Equal(data, m.Data) {
			return nil
		}
		m.Metadata.Labels = map[string]string{status.Label: "true"}
		return m.Write(ctx, e.env.Kube, data)
	})
}

func warn(env step.Env, what string, err error) {
	if err != nil {
		p := problem.From(err)
		env.Report.Warn(env.Config.Report.Ref().String(), what+": "+p.Cause.Error(), p.Hint)
	}
}

// update keeps what the run did not find out.
func update(r *status.Report, env step.Env, found Findings) {
	if found.Certificates != nil {
		r.Certificates = map[string]int64{}
		for object, end := range found.Certificates {
			r.Certificates[object] = end.Unix()
		}
	}
	versions := map[string]string{}
	maps.Copy(versions, r.Databases)
	// Only sync is sure to have every database in its config.
	if env.Policy.Releases() {
		maps.DeleteFunc(versions, func(name, _ string) bool {
			return !slices.ContainsFunc(env.Config.Databases, func(db config.Database) bool { return db.Name == name })
		})
	}
	maps.Copy(versions, found.Versions)
	r.Databases = versions
}
