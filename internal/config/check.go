package config

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/ref"
)

// checker finds what is wrong with a config whose shape is right.
type checker struct {
	*mistakes
	cfg *Config
	// claimed maps what may be named only once to the path that named it.
	claimed map[string]string
}

func check(cfg *Config, m *mistakes) {
	c := checker{m, cfg, map[string]string{}}
	if cfg.APIVersion != APIVersion {
		c.in(&cfg.APIVersion, "unknown version %q", cfg.APIVersion).Hint = "use " + APIVersion
	}
	c.positive(&cfg.Timeout)
	c.name(&cfg.ClusterDomain, validation.IsDNS1123Subdomain)
	for _, namespace := range cfg.namespaces() {
		if *namespace != "" {
			c.name(namespace, validation.IsDNS1123Label)
		}
	}
	each(cfg.Secrets, c.secret)
	c.authority()
	each(cfg.Certificates, c.certificate)
	each(cfg.CABundles, c.caBundle)
	each(cfg.WaitFor, c.wait)
	each(cfg.Databases, c.database)
	each(cfg.Tasks, c.task)
	each(cfg.Objects, c.object)
	each(cfg.Workloads, c.workload)
	each(cfg.Verify.Targets, c.verifyTarget)
	c.hold(cfg.Hold)
	c.taskRecord(cfg.TaskRecord)
	c.passwords()
	if cfg.Report != nil {
		c.ownConfigMap(&cfg.Report.ConfigMap)
	}
	if cfg.Verify.Mode == VerifyRequired && len(cfg.VerifyTargets()) == 0 && len(cfg.Workloads) == 0 {
		c.in(&cfg.Verify.Mode, "there is nothing to verify").Hint = "add verify.targets, caBundles or workloads"
	}
}

// each passes the items by address, which is how their lines are found.
func each[T any](items []T, check func(*T)) {
	for i := range items {
		check(&items[i])
	}
}

func (c checker) name(field *string, rule func(string) []string) {
	if broken := rule(*field); len(broken) > 0 {
		explanation, _, _ := strings.Cut(broken[0], " (e.g.")
		c.in(field, "%q is not a valid name", *field).Hint = explanation
	}
}

func (c checker) positive(field *Duration) {
	if field.Duration <= 0 {
		c.in(field, "must be longer than zero")
	}
}

func (c checker) claim(field any, what string) {
	if first, taken := c.claimed[what]; taken {
		c.in(field, "%s is already named by %s", what, first).Hint = "keep one of them"
		return
	}
	c.claimed[what] = c.places[field].path
}

// target checks that a reference is given, and is of one of the kinds if there are any.
func (c checker) target(t *Target, kinds ...ref.Resource) bool {
	switch {
	case t.Object.Name == "":
		c.in(&t.Object, "missing").Hint = "name an object, as in Deployment/shop"
		return false
	case len(kinds) > 0 && !slices.Contains(kinds, t.Object.Resource):
		c.in(&t.Object, "a %s cannot be used here", t.Object.Resource).Hint = "use one of: " + kindNames(kinds)
		return false
	}
	return true
}

func kindNames(kinds []ref.Resource) string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.Kind
	}
	return strings.Join(names, ", ")
}

func workloadKinds() []ref.Resource {
	return []ref.Resource{ref.Deployment, ref.StatefulSet, ref.DaemonSet}
}

func (c checker) secret(s *Secret) {
	const longest = 4096
	c.name(&s.Secret, validation.IsDNS1123Subdomain)
	if len(s.Generate) == 0 {
		c.in(&s.Generate, "names no key").Hint = "add one, as in {password: {length: 32}}"
	}
	for _, key := range slices.Sorted(maps.Keys(s.Generate)) {
		c.claim(&s.Generate, key+" in "+s.Ref().String())
		if len(validation.IsConfigMapKey(key)) > 0 {
			c.in(&s.Generate, "%q is not a valid key", key).Hint = "use letters, digits, '-', '_' and '.'"
		}
		if length := s.Generate[key].Length; (length < 8 || length > longest) && !c.unread[c.places[&s.Generate].path+"."+key+".length"] {
			c.in(&s.Generate, "the length of %s must be from 8 to %d", key, longest)
		}
	}
}

func (c checker) wait(w *Wait) {
	if !c.target(&w.Target) {
		return
	}
	each(w.Keys, func(key *string) { c.name(key, validation.IsConfigMapKey) })
	if kind := w.Object.Resource; len(w.Keys) > 0 && kind != ref.Secret && kind != ref.ConfigMap {
		c.in(&w.Keys, "only a Secret or a ConfigMap has keys").Hint = "use condition for a " + kind.String()
	}
}

func (c checker) object(o *Object) {
	each(o.BypassWebhooks, func(t *Target) { c.target(t, ref.ValidatingWebhook, ref.MutatingWebhook) })
	m := &o.Manifest
	if m.APIVersion == "" || m.Kind == "" || m.Name == "" {
		c.in(m, "needs apiVersion, kind and metadata.name")
		return
	}
	if _, err := ref.Parse("Secret/" + m.Name); err != nil {
		c.in(m, "%v", err)
	}
	if m.holdsSecretData() {
		c.in(m, "is a Secret with data, and the config is stored in a ConfigMap").
			Hint = "have random values made under secrets; leave any other to the installer or your secret store"
	}
	group := m.APIVersion[:max(0, strings.Index(m.APIVersion, "/"))]
	if o.Resource.Plural != "" && (group != o.Resource.Group || o.Resource.Kind != "" && o.Resource.Kind != m.Kind) {
		c.in(&o.Resource, "%s does not match the manifest's %s %s", o.Resource, m.APIVersion, m.Kind)
	}
	switch {
	case o.Namespace == "":
		o.Namespace = m.Namespace
	case m.Namespace != "" && m.Namespace != o.Namespace:
		c.in(&o.Namespace, "differs from the manifest's namespace %q", m.Namespace).Hint = "keep one of them"
	}
	c.claim(m, o.Ref().String())
}

func (m *Manifest) holdsSecretData() bool {
	var fields struct{ Data, StringData any }
	_ = json.Unmarshal(m.JSON, &fields) // it was encoded from an object
	filled := func(field any) bool {
		entries, isMap := field.(map[string]any)
		return len(entries) > 0 || !isMap && field != nil
	}
	return m.APIVersion == "v1" && strings.EqualFold(m.Kind, "Secret") && (filled(fields.Data) || filled(fields.StringData))
}

func (c checker) workload(w *Workload) {
	switch {
	case w.Selector == "" && w.Kind == ref.Resource{}:
		if c.target(&w.Target, workloadKinds()...) {
			c.claim(&w.Object, "workload "+w.Ref().String())
		}
	case w.Object.Name != "":
		c.in(&w.Object, "cannot stand beside kind and selector").Hint = "keep one or the other"
	case !slices.Contains(workloadKinds(), w.Kind):
		c.in(&w.Kind, "must be one of: %s", kindNames(workloadKinds()))
	default:
		if selector, err := labels.Parse(w.Selector); err != nil || selector.Empty() {
			c.in(&w.Selector, "%q is not a label selector", w.Selector).Hint = "write it as for kubectl: app=shop,tier!=cache"
		}
	}
	each(w.Secrets, func(name *string) { c.name(name, validation.IsDNS1123Subdomain) })
	if w.Held && c.cfg.Hold == nil {
		c.in(&w.Held, "there is no hold").Hint = "add hold: {configMap: NAME}"
	}
	var known []string
	for _, db := range c.cfg.Databases {
		known = append(known, db.Name)
	}
	each(w.Databases, func(name *string) {
		if !slices.Contains(known, *name) {
			if p := c.in(name, "no database is named %q", *name); len(known) > 0 {
				p.Hint = suggest(*name, known)
			}
		}
	})
}
