package inject

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// supportOf returns the account, rights, ConfigMaps, Secrets and claims of an object's pods.
func (e *editor) supportOf(o *model.Object) (all []*model.Object) {
	for _, used := range o.Pod.Uses {
		all = append(all, e.Find("", used.Kind, o.Namespace, used.Name)...)
	}
	for _, secret := range o.Pod.Spec.ImagePullSecrets {
		all = append(all, e.Find("", "Secret", o.Namespace, secret.Name)...)
	}
	for _, binding := range e.BindingsOf(o) {
		all = append(append(all, binding), e.RolesOf(binding)...)
	}
	return e.kept(all)
}

// keepSupport sees that the hooks which the Jobs need are there while Slipway runs. Each becomes an ordinary object if that is safe.
func (e *editor) keepSupport(jobs []*model.Object, installer Installer) {
	usedByHook, seen := map[*model.Object]bool{}, map[*model.Object]bool{}
	for _, o := range kit.Filter(e.kept(e.Runners), func(o *model.Object) bool { return o.IsHook() && !slices.Contains(jobs, o) }) {
		isPre := slices.Contains(slices.Concat(o.Timings(config.Install), o.Timings(config.Upgrade)), model.Pre)
		for _, support := range e.supportOf(o) {
			usedByHook[support] = usedByHook[support] || isPre
		}
	}
	for _, job := range jobs {
		for _, o := range kit.Filter(e.supportOf(job), func(o *model.Object) bool { return o.IsHook() && !seen[o] }) {
			seen[o] = true
			_, goesAtOnce := timeline.DeletePolicy(o, timeline.ArgoCD)
			// Helm refuses an ordinary object whose name a hook of the live release still has.
			isInHelmsWay := !goesAtOnce && len(o.HelmHooks()) > 0 && (installer == "" || installer == Helm)
			// A chart makes these hooks so that an upgrade leaves their values alone.
			holdsValues := !goesAtOnce && (o.Is("", "Secret") || o.Is("", "PersistentVolumeClaim"))
			hasOtherEvents := slices.ContainsFunc(slices.Concat(o.HelmHooks(), o.List(model.ArgoHook)), isOtherEvent)
			if isInHelmsWay || holdsValues || usedByHook[o] || hasOtherEvents {
				e.edit(o, "it now comes before Slipway's Job, and stays, for "+job.String(), func(root *yaml.Node) bool {
					return comeFirst(root, o, job, goesAtOnce)
				})
				continue
			}
			e.edit(o, "it is now an ordinary object, for "+job.String(), func(root *yaml.Node) bool {
				unhook(root)
				annotate(root, model.ArgoWave, e.wave())
				return true
			})
		}
	}
}

// comeFirst makes a pre hook of a post hook, and keeps it from being deleted on success. It reports whether that changed anything.
func comeFirst(root *yaml.Node, o, job *model.Object, goesAtOnce bool) (changed bool) {
	earlier := strings.NewReplacer("post-install", "pre-install", "post-upgrade", "pre-upgrade", "PostSync", "PreSync")
	for key, events := range map[string][]string{model.HelmHook: o.HelmHooks(), model.ArgoHook: o.List(model.ArgoHook)} {
		moved := model.Words(earlier.Replace(strings.Join(events, ",")))
		if key == model.HelmHook && len(moved) > 0 && len(job.Timings(config.Install)) > 0 && !slices.Contains(moved, "pre-install") {
			moved = append(moved, "pre-install")
		}
		if !slices.Equal(moved, events) {
			annotate(root, key, strings.Join(slices.Compact(slices.Sorted(slices.Values(moved))), ","))
			changed = true
		}
	}
	if goesAtOnce {
		// With no policy, both installers delete a hook only before they make it again.
		annotate(root, model.HelmDelete, "")
		annotate(root, model.ArgoDelete, "")
	}
	return changed || goesAtOnce
}

// unhook makes an ordinary object of a hook.
func unhook(root *yaml.Node) {
	for _, key := range []string{model.HelmHook, model.HelmWeight, model.HelmDelete, model.ArgoHook, model.ArgoDelete} {
		annotate(root, key, "")
	}
}

func annotation(root *yaml.Node, key string) string {
	return kit.Value(yamldoc.Get(root, "metadata", "annotations", key)).Value
}

// annotate sets an annotation of an object. An empty value removes it.
func annotate(root *yaml.Node, key, value string) {
	metadata := yamldoc.Get(root, "metadata")
	annotations := yamldoc.Get(metadata, "annotations")
	switch {
	case metadata == nil || metadata.Kind != yaml.MappingNode:
	case value == "":
		if yamldoc.Delete(annotations, key); annotations != nil && len(annotations.Content) == 0 {
			yamldoc.Delete(metadata, "annotations")
		}
	case annotations == nil || annotations.Kind != yaml.MappingNode:
		yamldoc.Set(metadata, "annotations", &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{yamldoc.Text(key), yamldoc.Text(value)}})
	default:
		yamldoc.Set(annotations, key, yamldoc.Text(value))
	}
}
