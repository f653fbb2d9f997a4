package config

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/ref"
)

// The annotations of a task's PodTemplate.
const (
	// ReleaseAnnotation equals taskRecord.release. Installers apply PodTemplates after Jobs, so a run waits for it.
	ReleaseAnnotation = "slipway/release"
	// JobSpecAnnotation holds, as JSON, the fields of the Job's spec beside its template, such as backoffLimit.
	JobSpecAnnotation = "slipway/job-spec"
)

// Task is a command, or a whole pod, that runs at a set point of a release.
type Task struct {
	// Its name in the report.
	Name string `yaml:"name,required"`
	// A PodTemplate in the Job's namespace, in place of from and run. It runs as a Job of the same name.
	Template string `yaml:"template"`
	// The workload whose container it runs in. Without it, it is a child process of the Job.
	From *From `yaml:"from"`
	// The command, as an argv list.
	Run []string `yaml:"run"`
	// The exit codes of run that count as success.
	SuccessCodes []int `yaml:"successCodes" default:"[0]"`
	// It runs once on install, once for each upgrade, or both. By default it runs on every run.
	When []Operation `yaml:"when"`
	// Whether it runs before the new pods, beside them, or after the rollout.
	Phase Phase `yaml:"phase" default:"before"`
}

// TemplateRef names the PodTemplate.
func (t Task) TemplateRef() ref.Ref { return ref.PodTemplate.Named("", t.Template) }

// NeedsRecord reports whether the task depends on the release.
func (t Task) NeedsRecord() bool { return t.Template != "" || len(t.When) > 0 }

// IsOnlyFor reports whether the task runs in that operation and no other.
func (t Task) IsOnlyFor(op Operation) bool { return slices.Equal(t.When, []Operation{op}) }

// Operation is what a release is to the cluster.
type Operation string

// The operations.
const (
	Install Operation = "install"
	Upgrade Operation = "upgrade"
)

func (Operation) choices() []string { return []string{"install", "upgrade"} }

// Phase places a task in a rollout.
type Phase string

// The phases, in order.
const (
	Before Phase = "before"
	Beside Phase = "beside"
	After  Phase = "after"
)

func (Phase) choices() []string { return []string{"before", "beside", "after"} }

// TaskRecord is what tells an install from an upgrade, and one release from the next.
type TaskRecord struct {
	// The ConfigMap in which runs note the tasks that have succeeded, in the Job's namespace.
	ConfigMap string `yaml:"configMap,required"`
	// Text that changes with each release, such as a version. Each PodTemplate has it as its annotation slipway/release.
	Release string `yaml:"release,required"`
}

// Ref names the ConfigMap.
func (r TaskRecord) Ref() ref.Ref { return ref.ConfigMap.Named("", r.ConfigMap) }

func (c checker) task(t *Task) {
	c.name(&t.Name, validation.IsDNS1123Label)
	c.claim(&t.Name, "task/"+t.Name)
	if len(t.When) > 2 || len(t.When) == 2 && t.When[0] == t.When[1] || t.When != nil && len(t.When) == 0 {
		c.in(&t.When, "must be [install], [upgrade] or [install, upgrade]").Hint = "leave it out to run the task on every run"
	}
	if t.NeedsRecord() && c.cfg.TaskRecord == nil {
		c.in(&t.Name, "a task with template or when needs taskRecord").Hint = "add taskRecord: {configMap: NAME, release: VERSION}"
	}
	if t.Template != "" {
		c.templateTask(t)
		return
	}
	c.from(t.From)
	c.argv(&t.Run)
	each(t.SuccessCodes, c.exitCode)
	if len(t.SuccessCodes) == 0 {
		c.in(&t.SuccessCodes, "is empty, so the task could never succeed")
	}
}

func (c checker) templateTask(t *Task) {
	c.name(&t.Template, validation.IsDNS1123Subdomain)
	if len(t.Template) > validation.LabelValueMaxLength {
		c.in(&t.Template, "is longer than the 63 characters of a Job's name")
	}
	if t.From != nil || t.Run != nil || !slices.Equal(t.SuccessCodes, []int{0}) {
		c.in(&t.Template, "cannot stand beside from, run or successCodes").Hint = "the PodTemplate has its own containers and commands"
	}
	// Two tasks may share a Job's name only if no release runs both.
	for _, op := range []Operation{Install, Upgrade} {
		if len(t.When) == 0 || slices.Contains(t.When, op) {
			c.claim(&t.Template, t.TemplateRef().String()+" on "+string(op))
		}
	}
}

func (c checker) taskRecord(r *TaskRecord) {
	if r == nil {
		return
	}
	c.ownConfigMap(&r.ConfigMap)
	if r.Release == "" && !c.unread[c.places[&r.Release].path] {
		c.in(&r.Release, "is empty").Hint = "give it text that changes with each release, such as the application's version"
	}
}
