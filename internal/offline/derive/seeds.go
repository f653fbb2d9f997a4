package derive

import (
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// seed is a custom resource that is applied together with a webhook that must admit it.
type seed struct {
	*model.Object
	guards []ref.Ref
	// once says that Helm too creates it once, and never updates or deletes it. So objects takes nothing from it.
	once bool
}

func (d *draft) findSeeds() {
	for _, o := range d.Objects {
		hooks := o.HelmHooks()
		later := slices.ContainsFunc(hooks, func(hook string) bool { return hook != "pre-install" && hook != "pre-upgrade" })
		isCustom := len(d.Definitions(o.Group, o.Kind)) > 0 || o.IsCustom()
		isReplaced := slices.ContainsFunc(d.Certificates, func(c *model.Certificate) bool {
			return (c.Object == o || c.IssuedBy == o) && d.replaces(c)
		})
		if later || !isCustom || isReplaced {
			continue
		}
		s := seed{Object: o, once: slices.Equal(hooks, []string{"pre-install"}) &&
			!strings.Contains(o.Annotations[model.HelmHook+"-delete-policy"], "hook-succeeded")}
		for _, seen := range d.seeing(model.Write("CREATE", o)) {
			if at := seen.Configuration.Ref(); !slices.Contains(s.guards, at) {
				s.guards = append(s.guards, at)
			}
		}
		if len(s.guards) == 0 {
			continue
		}
		if d.seeds = append(d.seeds, s); !s.once {
			d.leave(o.String(), s.guards[0].String()+" must admit it, and cannot answer during a first install",
				"apply it later or, if the operator needs it in order to start, list it under objects as init suggests")
		}
	}
}

// Body returns an object as an entry of objects holds it: in YAML that every version reads
// alike, and without the annotations that were meant for Helm.
func Body(o *model.Object) ([]byte, error) {
	node := yamldoc.Copy(o.Node)
	metadata := yamldoc.Get(node, "metadata")
	annotations := yamldoc.Get(metadata, "annotations")
	for key := range o.Annotations {
		if strings.HasPrefix(key, model.HelmHook) || strings.HasPrefix(key, "postrenderer.helm.sh/") {
			yamldoc.Delete(annotations, key)
		}
	}
	if annotations != nil && len(annotations.Content) == 0 {
		yamldoc.Delete(metadata, "annotations")
	}
	if o.ClusterWide {
		yamldoc.Delete(metadata, "namespace")
	}
	text, err := yamldoc.Encode(node)
	if err == nil {
		text, err = yaml.YAMLToJSON(text)
	}
	if err != nil {
		return nil, problem.Invalid(o.String(), "it cannot be copied into the config: %w", err)
	}
	return yaml.JSONToYAML(text)
}
