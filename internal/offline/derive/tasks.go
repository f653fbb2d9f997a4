package derive

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/lint"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/needs"
)

var operations = []config.Operation{config.Install, config.Upgrade}

// task runs one of the chart's Jobs.
type task struct {
	config.Task
	job *model.Object
	// timing is where Helm would run it.
	timing  model.Timing
	because string
}

// takeover is the choice of Jobs, and of what goes with them.
type takeover struct {
	*draft
	graph    *needs.Graph
	mistimed map[*model.Object]lint.Mistiming
	// jobs are those that an install or an upgrade runs, in Helm's order of hooks. taken says why some of them become tasks.
	jobs  []*model.Object
	taken map[*model.Object]string
}

// findTasks takes over the Jobs that run at the wrong time, with the meaning that Helm gives them.
func (d *draft) findTasks() {
	t := takeover{draft: d, taken: map[*model.Object]string{}}
	t.jobs = kit.Filter(d.OfResource("batch", "jobs", ""), func(o *model.Object) bool {
		isCertgen := slices.ContainsFunc(d.Certgens, func(c *model.Certgen) bool { return c.Object == o })
		return o.Slipway == nil && !isCertgen && len(o.Timings(config.Install))+len(o.Timings(config.Upgrade)) > 0
	})
	for _, name := range slices.Concat(d.TakeJobs, d.LeaveJobs) {
		if !slices.ContainsFunc(t.jobs, func(o *model.Object) bool { return o.Name == name }) {
			d.leave("Job/"+name, "the manifests have no such Job for an install or an upgrade", "check the name in --take-job or --leave-job")
		}
	}
	if len(t.jobs) == 0 {
		return
	}
	slices.SortStableFunc(t.jobs, model.CompareHooks)
	t.graph = needs.New(d.Chart)
	t.mistimed = lint.MistimedJobs(d.Chart, t.graph, d.For)
	for _, job := range t.jobs {
		if slices.Contains(d.TakeJobs, job.Name) {
			t.take(job, "--take-job names it")
		} else if m, found := t.mistimed[job]; found {
			t.take(job, "lint finds "+string(m.Rule))
		}
	}
	for t.takeFollowers() {
	}
	t.listTasks()
	if len(d.tasks) > 0 {
		t.placeWorkloads()
	}
}

// take reports whether the Job is taken now, and was not before.
func (t takeover) take(job *model.Object, because string) bool {
	if t.taken[job] != "" || slices.Contains(t.LeaveJobs, job.Name) {
		return false
	}
	var obstacle string
	switch {
	case job.Namespace != t.Home:
		obstacle = "it is not in the namespace of Slipway's Job"
	case job.NameIsGenerated || len(job.Name) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(job.Name)) > 0:
		obstacle = "it has no fixed name that a Job can have"
	case len(job.Timings(config.Install)) > 1 || len(job.Timings(config.Upgrade)) > 1:
		obstacle = "it runs both before and after the release's objects"
	default:
		t.taken[job] = because
		return true
	}
	t.leave(job.String(), "it should become a task, since "+because+", but "+obstacle, "change it in the chart, or pass --leave-job")
	return false
}

// takeFollowers takes the hooks that would lose their place beside a taken one: Helm does not wait
// for Slipway's Job. Only a pre hook that comes before all taken ones keeps its place.
func (t takeover) takeFollowers() (more bool) {
	for _, op := range operations {
		var first *model.Object
		for _, timing := range []model.Timing{model.Pre, model.Post} {
			hooks := kit.Filter(t.jobs, func(o *model.Object) bool { return slices.Contains(o.Timings(op), timing) })
			i := slices.IndexFunc(hooks, func(o *model.Object) bool { return t.taken[o] != "" })
			if first == nil && i >= 0 {
				if first = hooks[i]; timing == model.Pre {
					hooks = hooks[i:]
				}
			}
			for _, hook := range hooks {
				more = first != nil && t.take(hook, "it keeps its order with "+first.String()) || more
			}
		}
	}
	return more
}

// listTasks gives a Job one task, or two if it has another place in an upgrade than in an install.
func (t takeover) listTasks() {
	for _, job := range kit.Filter(t.jobs, func(o *model.Object) bool { return t.taken[o] != "" }) {
		var own []*task
		for _, op := range operations {
			switch timings := job.Timings(op); {
			case len(timings) == 0, op == config.Upgrade && t.isForInstallAlone(job):
			case len(own) > 0 && own[0].timing == timings[0]:
				own[0].When = append(own[0].When, op)
			default:
				entry := config.Task{Name: strings.ReplaceAll(job.Name, ".", "-"), Template: job.Name, When: []config.Operation{op}}
				own = append(own, &task{entry, job, timings[0], fmt.Sprintf("%s, since %s.", job, t.taken[job])})
			}
		}
		for _, entry := range own {
			if len(own) > 1 {
				entry.Name = config.JoinName(entry.Name, string(entry.When[0]))
			}
		}
		t.tasks = append(t.tasks, own...)
	}
	// Tasks run one at a time, so an ordinary Job that waits for another comes last.
	rank := func(entry *task) model.Timing {
		if entry.timing == model.Ordinary && slices.ContainsFunc(t.providers(entry.job), func(o *model.Object) bool { return t.taken[o] != "" }) {
			return model.Post + 1
		}
		return entry.timing
	}
	slices.SortStableFunc(t.tasks, func(a, b *task) int { return cmp.Compare(rank(a), rank(b)) })
	// Post hooks that nothing waits for have worked after the rollout, where Argo CD and helm --wait run them.
	isAwaited := slices.ContainsFunc(t.tasks, func(entry *task) bool { return entry.timing == model.Post && t.mistimed[entry.job].Awaited })
	for _, entry := range t.tasks {
		switch {
		case entry.timing == model.Pre:
			entry.Phase = config.Before
		case entry.timing == model.Ordinary || isAwaited:
			entry.Phase = config.Beside
		default:
			entry.Phase = config.After
		}
	}
}

// isForInstallAlone is for an ordinary Job, which a chart may render only on install. A render does not show that.
// In doubt it runs on upgrades too, since pods must not start on a schema that nothing has migrated.
func (t takeover) isForInstallAlone(job *model.Object) bool {
	if job.IsHook() || !guess.IsInstallOnly(job.Name) {
		return false
	}
	hasUpgradeHook := slices.ContainsFunc(t.jobs, func(o *model.Object) bool { return o.IsHook() && len(o.Timings(config.Upgrade)) > 0 })
	isAwaitedByName := slices.ContainsFunc(t.Runners, func(o *model.Object) bool {
		return slices.ContainsFunc(t.graph.Of(o), func(n *needs.Need) bool {
			return slices.Contains(n.From.Providers, needs.Provider{Object: job, Stage: needs.Ready})
		})
	})
	return !isAwaitedByName && (hasUpgradeHook || !job.IsMigration())
}

// providers returns what an object needs.
func (t takeover) providers(o *model.Object) (all []*model.Object) {
	for _, n := range t.graph.Of(o) {
		all = append(all, n.From.Objects()...)
	}
	return all
}

func (d *draft) printTasks(p *page, name string) {
	for i, t := range d.tasks {
		p.entry(i, "tasks", t.because)
		p.line("  - name: %s", p.text(t.Name))
		p.indented("    ", func() {
			p.field("template", t.Template)
			p.line("when: [%s]", strings.Trim(strings.ReplaceAll(fmt.Sprint(t.When), " ", ", "), "[]"))
			p.field("phase", string(t.Phase))
		})
	}
	if len(d.tasks) == 0 {
		return
	}
	p.blank()
	p.comment("inject makes a PodTemplate of each Job, and sets the release. Without it, do both in the chart.")
	p.line(`taskRecord: {configMap: %s-tasks, release: "1"}`, name)
	if d.holds {
		p.line("hold: {configMap: %s-hold}", name)
	}
	// A run must not give up before the Jobs' own deadlines have passed.
	const usualTimeout = 600
	var seconds int64
	for _, t := range d.tasks {
		seconds += kit.Value(t.job.Job.ActiveDeadlineSeconds)
	}
	if seconds > usualTimeout {
		p.line("timeout: %ds", seconds)
	}
}
