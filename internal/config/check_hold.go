package config

import (
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

const holdKeyHint = "use up to 253 letters, digits, '-', '_' and '.', such as a version or a digest, and the same key in the pod template"

// CheckHoldKey refuses a key that no pod template could name. Mapping it to a
// legal one would leave the template's author to guess the result.
func CheckHoldKey(key string) error {
	if len(validation.IsConfigMapKey(key)) > 0 {
		return problem.Invalid("", "the hold's key %q is not a valid ConfigMap key", key).Fix(holdKeyHint)
	}
	return nil
}

func (c checker) hold(h *Hold) {
	if h == nil {
		return
	}
	c.ownConfigMap(&h.ConfigMap)
	if h.Key != "" && CheckHoldKey(h.Key) != nil {
		c.in(&h.Key, "%q is not a valid ConfigMap key", h.Key).Hint = holdKeyHint
	}
}

// ownConfigMap checks the name of a ConfigMap that must have no other use.
func (c checker) ownConfigMap(name *string) {
	c.name(name, validation.IsDNS1123Subdomain)
	if *name == "" {
		return
	}
	own := ref.ConfigMap.Named("", *name)
	for _, other := range c.configMaps() {
		if other.field != name && other.ref == own {
			c.in(name, "%s is already named by %s", own, c.places[other.field].path).Hint = "give each its own ConfigMap"
		}
		if other.field == name {
			break
		}
	}
}

// namedBy is an object, and the address of the field that names it.
type namedBy struct {
	ref   ref.Ref
	field any
}

// configMaps lists what a run may write or wait for by name, with the hold and the report last.
func (c checker) configMaps() []namedBy {
	var all []namedBy
	each(c.cfg.CABundles, func(b *CABundle) { all = append(all, namedBy{b.Ref(), &b.Object}) })
	each(c.cfg.WaitFor, func(w *Wait) { all = append(all, namedBy{w.Ref(), &w.Object}) })
	each(c.cfg.Objects, func(o *Object) { all = append(all, namedBy{o.Ref(), &o.Manifest}) })
	each(c.cfg.Databases, func(db *Database) {
		if db.Commands != nil {
			all = append(all, namedBy{ref.ConfigMap.Named("", db.Commands.Record), &db.Commands.Record})
		}
	})
	if h := c.cfg.Hold; h != nil {
		all = append(all, namedBy{h.Ref(), &h.ConfigMap})
	}
	if r := c.cfg.TaskRecord; r != nil {
		all = append(all, namedBy{r.Ref(), &r.ConfigMap})
	}
	return all
}
