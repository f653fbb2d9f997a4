package inject

import (
	"cmp"
	"slices"
	"strings"

	goyaml "go.yaml.in/yaml/v4"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// sourceOf returns the PodTemplate that a task names, or else the Job that is to become it.
func (e *editor) sourceOf(task config.Task) *model.Object {
	found := e.kept(slices.Concat(e.Find("", "PodTemplate", e.Home, task.Template), e.Find("batch", "Job", e.Home, task.Template)))
	if task.Template == "" || len(found) == 0 {
		return nil
	}
	return found[0]
}

// sources returns those of the tasks that pass a test, each once.
func (e *editor) sources(passes func(config.Task) bool) (all []*model.Object) {
	for _, task := range kit.Filter(e.config.Tasks, passes) {
		if o := e.sourceOf(task); o != nil && !slices.Contains(all, o) {
			all = append(all, o)
		}
	}
	return all
}

func anyTask(config.Task) bool { return true }

func isEarly(task config.Task) bool { return task.Phase == config.Before }

// convertJobs makes a PodTemplate of each Job that a task names, and sets the release.
func (e *editor) convertJobs(j *job) error {
	for _, task := range e.config.Tasks {
		if task.Template != "" && e.sourceOf(task) == nil {
			e.refuse(problem.Invalid("task/"+task.Name, "the manifests have no Job or PodTemplate named %s", task.Template).
				Fix("check its template, or remove the task"))
		}
	}
	sources := e.sources(anyTask)
	jobs := kit.Filter(sources, func(o *model.Object) bool { return o.Kind == "Job" })
	e.keepSupport(jobs, j.Installer)
	for _, o := range jobs {
		spec, err := specBesideTemplate(o)
		if err != nil {
			return err
		}
		reason := "it is now a task's PodTemplate" + e.keepOtherEvents(o)
		e.edit(o, reason, func(root *goyaml.Node) bool {
			template := cmp.Or(yamldoc.Get(root, "spec", "template"), &goyaml.Node{Kind: goyaml.MappingNode})
			yamldoc.Delete(root, "spec")
			yamldoc.Delete(root, "status")
			yamldoc.Set(root, "apiVersion", yamldoc.Text("v1"))
			yamldoc.Set(root, "kind", yamldoc.Text("PodTemplate"))
			yamldoc.Set(root, "template", template)
			unhook(root)
			// Replace=true and the like were meant for an immutable Job, and would delete the template's own.
			annotate(root, model.ArgoSync, "")
			annotate(root, model.ArgoWave, e.wave())
			annotate(root, config.JobSpecAnnotation, spec)
			return true
		})
	}
	return e.setRelease(j, sources)
}

// specBesideTemplate returns the value of the annotation slipway/job-spec.
func specBesideTemplate(o *model.Object) (string, error) {
	node := yamldoc.Copy(cmp.Or(yamldoc.Get(o.Node, "spec"), &goyaml.Node{Kind: goyaml.MappingNode}))
	// The Job must stay, for pods that wait for it and for a run that was killed.
	yamldoc.Delete(node, "ttlSecondsAfterFinished")
	yamldoc.Delete(node, "template")
	text, err := asJSON(node)
	if err != nil {
		return "", problem.Invalid(o.String(), "its spec cannot be read: %w", err)
	}
	return string(text), nil
}

func asJSON(node *goyaml.Node) ([]byte, error) {
	text, err := yamldoc.Encode(node)
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON(text)
}

// isOtherEvent reports whether a hook's event is none that a task has. To a task, a rollback is an upgrade.
func isOtherEvent(event string) bool {
	return strings.HasPrefix(event, "test") || strings.HasSuffix(strings.ToLower(event), "delete") || event == "SyncFail"
}

// keepOtherEvents leaves a Job in place for its test and delete events, and says what became of them.
func (e *editor) keepOtherEvents(o *model.Object) (note string) {
	helm, argo := kit.Filter(o.HelmHooks(), isOtherEvent), kit.Filter(o.List(model.ArgoHook), isOtherEvent)
	isGoneByThen := func(n manifest.Need) bool {
		return slices.ContainsFunc(e.Find("", n.Kind, o.Namespace, n.Name), func(support *model.Object) bool { return !support.IsHook() })
	}
	if slices.ContainsFunc(o.Pod.Needs, isGoneByThen) && kit.HasAny(slices.Concat(helm, argo), "post-delete", "PostDelete") {
		isEarlier := func(event string) bool { return event != "post-delete" && event != "PostDelete" }
		helm, argo = kit.Filter(helm, isEarlier), kit.Filter(argo, isEarlier)
		note = ", and no post-delete hook, which could not start"
	}
	if len(helm)+len(argo) > 0 {
		node := yamldoc.Copy(o.Node)
		annotate(node, model.HelmHook, strings.Join(helm, ","))
		annotate(node, model.ArgoHook, strings.Join(argo, ","))
		// The task's Job has the same name.
		if policy := o.Annotations[model.HelmDelete]; policy != "" && !strings.Contains(policy, "before-hook-creation") {
			annotate(node, model.HelmDelete, policy+",before-hook-creation")
		}
		e.twins[o], note = node, note+"; it stays a hook for "+strings.Join(slices.Concat(helm, argo), ", ")
	}
	return note
}

// setRelease puts a digest of the application's objects into the config and on the PodTemplates.
func (e *editor) setRelease(j *job, templates []*model.Object) error {
	if e.config.TaskRecord == nil {
		return nil
	}
	var parts []string
	for _, o := range e.kept(e.Objects) {
		node := yamldoc.Copy(cmp.Or(e.edited[o], o.Node))
		// Installers compare no hook, and charts fill hooks with random values. A ConfigMap may hold a task's script.
		isHook := cmp.Or(annotation(node, model.HelmHook), annotation(node, model.ArgoHook)) != ""
		if isHook && !o.Is("", "ConfigMap") {
			continue
		}
		if annotate(node, config.ReleaseAnnotation, ""); o.IsWorkload() {
			setHolder(node, nil)
		}
		text, err := asJSON(node)
		if err != nil {
			return problem.Invalid(o.String(), "it cannot be read as JSON: %w", err)
		}
		parts = append(parts, digest(text))
	}
	slices.Sort(parts)
	release := "r" + digest([]byte(strings.Join(parts, " ")))[:16]
	for _, o := range kit.Filter(templates, func(o *model.Object) bool { return o.Annotations[config.ReleaseAnnotation] != release }) {
		if e.edited[o] == nil {
			e.edit(o, "it is for the release "+release, func(*goyaml.Node) bool { return true })
		}
		annotate(e.edited[o], config.ReleaseAnnotation, release)
	}
	root, err := yamldoc.Parse(j.configText)
	if err != nil {
		return err
	}
	yamldoc.Set(yamldoc.Get(root, "taskRecord"), "release", yamldoc.Text(release))
	j.configText, err = yamldoc.Encode(root)
	return err
}

// laterHooks returns the workloads that Helm applies as hooks after a Job which is now a task. The hold keeps them waiting for it.
// They are not in the config, since Argo CD applies them only once Slipway's Job has ended.
func (e *editor) laterHooks() []*model.Object {
	sources := kit.Filter(e.sources(isEarly), (*model.Object).IsJob)
	return kit.Filter(e.kept(e.Runners), func(o *model.Object) bool {
		_, isHeld := e.HoldOf(o)
		return o.Namespace == e.Home && o.IsWorkload() && slices.ContainsFunc(sources, func(source *model.Object) bool {
			// A PodTemplate has lost its Job's weight, so an earlier injection's choice stands.
			return source.IsTemplate() && isHeld && o.IsHook() || !source.IsTemplate() && o.IsLaterHookOf(source)
		})
	})
}

// refuseSecondWriters refuses each Job of the chart that would write or delete a Secret which the config fills.
func (e *editor) refuseSecondWriters() {
	filler := model.SlipwayJob{Home: e.Home, Config: e.config}
	for _, o := range kit.Filter(e.kept(e.Runners), (*model.Object).IsJob) {
		if len(o.Timings(config.Install))+len(o.Timings(config.Upgrade)) == 0 {
			continue
		}
		for _, f := range filler.Fills() {
			if e.writes(o, f.Secret) {
				e.refuse(problem.Invalid(o.String(), "it writes or deletes %s, which the config fills too", f.Secret.In("")).
					Fix("switch the Job off in the chart's values, or take that Secret out of the config"))
				break
			}
		}
	}
}

func (e *editor) writes(o *model.Object, secret ref.Ref) bool {
	isAsked := slices.ContainsFunc(o.Programs, func(p guess.Program) bool {
		return slices.ContainsFunc(p.Script.Requests, func(r guess.Request) bool {
			return (r.Verb == "create" || r.Verb == "delete") && r.Resource.Named(cmp.Or(r.Namespace, o.Namespace), r.Name) == secret
		})
	})
	return isAsked || slices.Contains(e.Writers(secret.Name, secret.Namespace), o) && e.MayWrite(o, secret)
}
