package bootstrap

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/rights"
)

// Config is everything that one run does. Make one with [ParseConfig], which checks it and fills in the defaults.
// Each field is a section of the file, as docs/config.md describes it, and may be changed before a run:
//
//	APIVersion    always slipway/v1
//	Timeout       how long the whole run may take
//	ClusterDomain the DNS suffix of the cluster's Services
//	Secrets       random values, made once
//	CA            the certificate authority
//	Certificates  TLS Secrets that it signs
//	CABundles     where it is published
//	WaitFor       objects that must be ready before the databases
//	Databases     SQL files or commands, migrated in order
//	Tasks         commands and Jobs that run at a set point of a release
//	TaskRecord    where it is noted which tasks have run
//	Objects       objects that follow their manifests
//	Workloads     what restarts when its certificates or schema change
//	Hold          what keeps new pods from starting too early
//	Verify        the TLS handshakes that end a run
//	Report        where each run leaves its outcome
type Config = config.Config

// Mode says at which point of an install a run happens.
type Mode = config.Mode

const (
	// Sync runs beside the application and does everything.
	Sync = config.Sync
	// Prepare runs before the application is applied, and awaits no rollout.
	Prepare = config.Prepare
	// Renew runs on a schedule, and looks after certificates and the hold's keys.
	Renew = config.Renew
)

// Options say how a config is carried out. The zero value is a sync run in the namespace "default".
type Options struct {
	Mode Mode
	// NoWait skips rollout waits, verification and finish commands.
	NoWait bool
	// Plan writes nothing, and reports what a run would do. [Plan] sets it.
	Plan bool
	// SQL has a plan give the statements that a run would send, a line to each event of [KindSQL].
	SQL bool
	// Namespace is that of references which name none.
	Namespace string
	// Timeout takes the place of the config's.
	Timeout time.Duration
	// HoldKey takes the place of the config's hold.key.
	HoldKey string
	// Release, if set, lets the run stand down once a later one has been applied.
	Release Release
	// Job, if set, gets an Event after a failure, provided that the config asks for Events.
	Job Job
	// OnEvent is called with one event at a time. The run waits for it to return.
	OnEvent func(Event)

	// graces are the default ones, except in tests.
	graces step.Graces
	// now is the real clock, except in tests.
	now func() time.Time
}

// Release names the ConfigMap whose annotation slipway/job is Digest for as long as a run's release is the newest.
type Release = step.Release

// Job is the one that a run happens in.
type Job struct{ Name, UID string }

// ShowLog returns the command that shows the Job's log.
func (j Job) ShowLog(namespace string) string {
	return "kubectl -n " + namespace + " logs job/" + cmp.Or(j.Name, "NAME")
}

// Result is what a run did, or a plan found.
type Result struct {
	// Changes holds the lines that the command prints with -o json, in order.
	Changes []Change
	// Unread names the databases that a plan could not read, and which may need anything.
	Unread []string
	// Superseded says that the run stood down, so as not to undo the work of a later release.
	Superseded bool
}

// Changed reports whether anything was changed, or for a plan would be.
func (r Result) Changed() bool {
	return slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Action.Changes() })
}

// Change is what one Step did to one Object: its Action, and the Reason.
type Change = report.Outcome

// Action is what happened to an object.
type Action = report.Action

// The actions.
const (
	Unchanged = report.Unchanged
	Created   = report.Created
	Updated   = report.Updated
	Deleted   = report.Deleted
	Migrated  = report.Migrated
	Restarted = report.Restarted
	Ran       = report.Ran
	Ready     = report.Ready
	Verified  = report.Verified
	Skipped   = report.Skipped
)

// Event is one thing that a run has to say of an Object. By its Kind it holds a Change,
// or a Message and perhaps a Hint. Its String method words it as the command does.
type Event = report.Event

// The kinds of event.
const (
	KindChange  = report.KindChange
	KindWaiting = report.KindWaiting
	KindWarning = report.KindWarning
	KindOutput  = report.KindOutput
	KindSQL     = report.KindSQL
)

// Problem is an error that a user can act on: a Class, an Object, a Cause and a Hint.
type Problem = problem.Problem

// The classes of a problem. Their values are the command's exit codes.
const (
	// ClassFailed is work that was tried and did not succeed, or a wait that ran out.
	ClassFailed = problem.ClassFailed
	// ClassInvalid is a bad config or bad options.
	ClassInvalid = problem.ClassInvalid
	// ClassRefused is something that a person must decide.
	ClassRefused = problem.ClassRefused
)

// Role holds RBAC Rules for one Namespace, or ClusterWide ones. An empty Namespace is the run's own.
type Role = rights.Role
