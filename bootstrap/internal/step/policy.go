package step

import (
	"time"

	"github.com/slipway-k8s/slipway/internal/config"
)

// Policy says how much of a config a run carries out. It is made once, from the mode and the flags.
type Policy struct {
	mode   config.Mode
	dryRun bool
	// reasonNotToWait is empty if rollouts are awaited.
	reasonNotToWait string
	Graces          Graces
	// HoldKey is the only key that the run may open.
	HoldKey string
	Release Release
}

// Graces say how long a run bears with something that is usually a passing state.
type Graces struct {
	// Denial is for a 401 or 403: new RBAC takes a moment.
	Denial time.Duration
	// Rename is for a target that calls a server which no certificate names.
	// Installers create the Job before they update webhook configurations.
	Rename time.Duration
	// Unreachable is for a Service whose replicas can none be reached from this pod.
	Unreachable time.Duration
	// SlowRollout passes before a rollout's pods are listed to find the cause.
	SlowRollout time.Duration
	// Superseded is for a controller to remove the held pods that have old labels.
	Superseded time.Duration
}

// DefaultGraces are those of every run but a test's.
func DefaultGraces() Graces {
	return Graces{
		Denial: 5 * time.Second, Rename: 15 * time.Second, Unreachable: 10 * time.Second,
		SlowRollout: 10 * time.Second, Superseded: 15 * time.Second,
	}
}

// NewPolicy returns the policy of a run, or with dryRun that of its plan.
func NewPolicy(mode config.Mode, noWait, dryRun bool, graces Graces) Policy {
	p := Policy{mode: mode, dryRun: dryRun, Graces: graces}
	switch {
	case mode == config.Prepare:
		// Otherwise a broken old version could block its own upgrade.
		return p.NotWaiting("prepare mode")
	case noWait:
		return p.NotWaiting("--wait=false")
	}
	return p
}

// Mode names the run in the report.
func (p Policy) Mode() config.Mode { return p.mode }

// Scope returns the config without the sections that the run leaves alone.
func (p Policy) Scope(cfg config.Config) *config.Config {
	if p.mode == config.Renew {
		cfg.WaitFor, cfg.Databases, cfg.Tasks, cfg.Objects = nil, nil, nil, nil
	}
	return &cfg
}

// Generates reports whether missing random values are made. A schedule must not change a password unasked.
func (p Policy) Generates() bool { return p.mode != config.Renew }

// Scheduled reports whether the run is a periodic one, whose failure raises an alert and blocks no release.
func (p Policy) Scheduled() bool { return p.mode == config.Renew }

// BeforeWorkloads reports whether the workloads in the cluster are still the old release's.
func (p Policy) BeforeWorkloads() bool { return p.mode == config.Prepare }

// Releases reports whether pods may be started or restarted for a new schema.
func (p Policy) Releases() bool { return p.mode == config.Sync }

// Plans reports whether it only tells what a run would do.
func (p Policy) Plans() bool { return p.dryRun }

// AsSync returns the policy of a scheduled run that takes up the work of a sync which was cut off.
func (p Policy) AsSync() Policy {
	p.mode = config.Sync
	return p
}

// OpensHold reports whether the run itself lets held pods start.
func (p Policy) OpensHold() bool { return p.Releases() && !p.dryRun }

// Optional reports whether a workload, bundle or verify target may be absent. Only sync can count on them.
func (p Policy) Optional(t config.Target) bool { return t.Optional || p.mode != config.Sync }

// Awaits reports whether such a target is waited for if it is absent.
func (p Policy) Awaits(t config.Target) bool { return !p.Optional(t) && !p.dryRun }

// NoWait says why rollouts are not awaited, or is empty if they are.
func (p Policy) NoWait() string { return p.reasonNotToWait }

// NotWaiting returns the policy for the rest of a run that leaves the rollouts alone.
func (p Policy) NotWaiting(reason string) Policy {
	p.reasonNotToWait = reason
	return p
}
