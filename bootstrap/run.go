// Package bootstrap holds the order of a run. It is where decisions meet I/O:
// each step observes, decides what is missing, acts, and reports.
package bootstrap

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-k8s/slipway/certs"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/migrate"
)

// Options say how much of a config is carried out.
type Options struct {
	Mode Mode
	// NoWait skips rollout waits, verification and finish commands.
	NoWait bool
	// Plan writes nothing, and reports what a run would do.
	Plan bool
}

// Run takes the application from applied to serving, or as far as the options say.
func Run(ctx context.Context, cfg *config.Config, client *kube.Client, reporter *report.Reporter, o Options) error {
	if err := cfg.SetHome(client.Namespace()); err != nil {
		return err
	}
	r := &run{
		cfg: o.Mode.reduce(*cfg), kube: client, report: reporter,
		plan: o.Plan, noWait: o.noWaitBecause(), beforeWorkloads: o.Mode == Prepare,
		schemas: map[string]string{}, planned: map[ref.Ref]string{},
	}
	r.align()
	return inOrder(ctx,
		r.openSources,
		r.removeExemptions,
		r.generateSecrets,
		r.syncCertificates,
		// A late target may depend on the steps beside it, and they on its bundle.
		sideBySide(r.awaitTargets, r.prepareAndRestart),
		r.rollOut,
		r.verify,
		r.admitObjects,
		r.finish,
		r.recheckCertificates,
	)
}

// run is what the steps of one run share.
type run struct {
	cfg    *config.Config
	kube   *kube.Client
	report *report.Reporter
	plan   bool
	// noWait says why rollouts are not awaited, or is empty if they are.
	noWait string
	// beforeWorkloads is whether the workloads in the cluster are still the old release's.
	beforeWorkloads bool
	// told holds the step and object of each outcome so far.
	told sync.Map

	// certificates is the last decision about them, and late the targets that it lacked.
	certificates certs.Decision
	late         []config.CABundle
	lookedAt     time.Time
	// straggler names a verified replica that still serves a certificate of an earlier CA.
	straggler atomic.Pointer[string]
	// sources holds each directory of SQL files, by its database's name.
	sources map[string]*migrate.Source
	// schemas holds each database's digest, by name.
	schemas map[string]string
	// unfinished are the databases whose finish command is due.
	unfinished []*selfMigration
	// workloads are those that the last restart step found.
	workloads []restarted
	// planned holds, under plan, the digest that each Secret would have after a run.
	planned map[ref.Ref]string
}

func (r *run) prepareAndRestart(ctx context.Context) error {
	return inOrder(ctx,
		r.restartIndependent,
		sideBySide(r.createObjects, r.waitFor),
		r.migrate,
		r.runTasks,
	)
}

func (r *run) migrate(ctx context.Context) (err error) {
	for _, db := range r.cfg.Databases {
		if db.SQL != nil {
			r.schemas[db.Name], err = r.migrateSQL(ctx, db)
		} else {
			r.schemas[db.Name], err = r.migrateByCommands(ctx, db)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// align makes the report's columns fit every object that the config names.
func (r *run) align() {
	for _, s := range r.cfg.Secrets {
		r.report.Align(s.Ref().String())
	}
	if r.cfg.CA != nil {
		r.report.Align(r.cfg.CA.Ref().String())
	}
	for _, c := range r.cfg.Certificates {
		r.report.Align(c.Ref().String())
	}
	for _, b := range r.cfg.CABundles {
		r.report.Align(b.Ref().String())
	}
	for _, w := range r.cfg.WaitFor {
		r.report.Align(w.Ref().String())
	}
	for _, db := range r.cfg.Databases {
		r.report.Align("database/" + db.Name)
	}
	for _, t := range r.cfg.Tasks {
		r.report.Align("task/" + t.Name)
	}
	for _, o := range r.cfg.Objects {
		r.report.Align(o.Ref().String())
	}
	for _, w := range r.cfg.Workloads {
		r.report.Align(describeEntry(w))
	}
}
