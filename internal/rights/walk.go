package rights

import (
	"cmp"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// walker finds the needs of one config in one mode, as chart/templates/_rules.tpl does.
type walker struct {
	cfg     *config.Config
	mode    config.Mode
	home    string
	granted grants
}

// grant records a need. A reference with no name stands for every object of its kind.
func (w walker) grant(n need, at ref.Ref) {
	t := target{plural: at.Resource.Plural, group: at.Resource.Group}
	isCustom := at.Resource.Kind == ""
	if t.clusterWide = at.Resource.ClusterWide || isCustom && at.Namespace == ""; !t.clusterWide {
		t.namespace = cmp.Or(at.Namespace, w.home)
	}
	for _, verb := range n.verbs(w.mode) {
		w.granted.add(t, at.Name, verb)
	}
}

func every(kind ref.Resource, namespace string) ref.Ref { return kind.Named(namespace, "") }

func (w walker) all() {
	w.certificates()
	for _, wait := range w.cfg.WaitFor {
		w.grant(awaited, wait.Ref())
	}
	for _, db := range w.cfg.Databases {
		w.connection(db.Connection)
		w.commands(db.Name, db.Commands)
	}
	w.tasks()
	w.objects()
	w.workloads()
	w.hold()
	w.verify()
	if r := w.cfg.Report; r != nil {
		w.grant(report, r.Ref())
		if r.Events {
			w.grant(eventTrail, every(ref.Event, ""))
		}
	}
}

func (w walker) certificates() {
	for _, secret := range w.cfg.Secrets {
		w.grant(generated, secret.Ref())
		w.grant(readers, every(ref.Pod, secret.Namespace))
	}
	if w.cfg.CA != nil {
		w.grant(stored, w.cfg.CA.Ref())
	}
	for _, certificate := range w.cfg.Certificates {
		w.grant(stored, certificate.Ref())
	}
	for _, b := range w.cfg.CABundles {
		if b.Object.Resource == ref.ConfigMap {
			w.grant(stored, b.Ref())
			continue
		}
		w.grant(bundle, b.Ref())
		if !b.Optional {
			w.grant(awaitedBundle, b.Ref())
		}
	}
}

func (w walker) connection(c *config.Connection) {
	if c == nil {
		return
	}
	for _, value := range c.Values() {
		if value.Secret != "" {
			w.grant(credential, ref.Secret.Named(value.Namespace, value.Secret))
		}
	}
}

func (w walker) commands(database string, c *config.Commands) {
	if c == nil || c.From != nil && w.mode == config.Prepare {
		return
	}
	if c.From != nil {
		w.child(c.From, database)
	}
	if c.Status != nil {
		w.grant(record, ref.ConfigMap.Named("", cmp.Or(c.Record, config.ChildName(c.From, database))))
	}
	if !config.MayFinish(c, w.mode) {
		return
	}
	for _, entry := range w.cfg.Workloads {
		w.grant(oldPods, every(ref.Pod, entry.Namespace))
		if c.From == nil {
			w.grant(ownPod, every(ref.Pod, "")) // to learn its own image
		}
	}
}

func (w walker) tasks() {
	for _, task := range w.cfg.Tasks {
		if task.From != nil {
			w.child(task.From, "task-"+task.Name)
		}
		if task.Template != "" {
			w.grant(podTemplate, task.TemplateRef())
			w.grant(templateJob, ref.Job.Named("", task.Template))
			w.grant(templatePods, every(ref.Pod, ""))
			w.grant(templatePods, every(ref.Event, ""))
		}
	}
	if r := w.cfg.TaskRecord; r != nil {
		w.grant(taskRecord, r.Ref())
	}
}

// child grants what one child Job needs. Its pod's name is random.
func (w walker) child(from *config.From, suffix string) {
	w.grant(source, from.Ref())
	w.grant(childJob, ref.Job.Named(from.Namespace, config.ChildName(from, suffix)))
	w.grant(childPods, every(ref.Pod, from.Namespace))
	w.grant(childLogs, every(podLog, from.Namespace))
	w.grant(childEvents, every(ref.Event, from.Namespace))
}

func (w walker) objects() {
	for _, o := range w.cfg.Objects {
		w.grant(object, o.Ref())
		for _, webhooks := range o.BypassWebhooks {
			w.grant(bypassed, webhooks.Ref())
			w.grant(dryRun, every(o.Resource, o.Namespace)) // a POST cannot be limited by name
		}
	}
}

func (w walker) workloads() {
	for _, entry := range w.cfg.Workloads {
		if entry.Selector != "" {
			w.grant(selected, every(entry.Kind, entry.Namespace))
		} else {
			w.grant(workload, entry.Ref())
		}
		w.grant(workloadPods, every(ref.Pod, entry.Namespace))
		for _, name := range entry.Secrets {
			w.grant(workloadSecret, ref.Secret.Named(entry.Namespace, name))
		}
	}
}

func (w walker) hold() {
	h := w.cfg.Hold
	if h == nil {
		return
	}
	w.grant(hold, h.Ref())
	w.grant(keyUsers, every(ref.Pod, ""))
	w.grant(keyUsers, every(ref.ReplicaSet, ""))
	for _, entry := range w.cfg.Workloads {
		pods := every(ref.Pod, entry.Namespace)
		w.grant(heldPods, pods)
		// This keeps the rights to change pods away from entries such as the database's own StatefulSet.
		if !w.cfg.CanBeHeld(entry, entry.Ref(), w.home) {
			continue
		}
		w.grant(stoppedPods, pods)
		if h.Wake {
			w.grant(wokenPods, pods)
		}
	}
}

// verify cannot name the Services, since only a target's own object says which are behind it.
func (w walker) verify() {
	targets := w.cfg.VerifyTargets()
	if len(targets) == 0 {
		return
	}
	namespaces := []string{""}
	for _, t := range targets {
		w.grant(verified, t.Ref())
		namespaces = append(namespaces, t.Namespace)
	}
	for _, certificate := range w.cfg.Certificates {
		namespaces = append(namespaces, certificate.Namespace)
	}
	for _, namespace := range namespaces {
		w.grant(verified, every(ref.Service, namespace))
		w.grant(endpoints, every(ref.EndpointSlice, namespace))
	}
}
