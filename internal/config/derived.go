package config

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/ref"
)

// SetHome clears every namespace that is the Job's own, so that one object has one
// reference however it was written. Only then do all repeats show, so it checks again.
func (c *Config) SetHome(home string) error {
	for _, namespace := range c.namespaces() {
		if *namespace == home {
			*namespace = ""
		}
	}
	source := c.source
	if c.source = nil; source == nil {
		return nil
	}
	return newMistakes(source).check(c)
}

// VerifyTargets returns what a run verifies.
func (c *Config) VerifyTargets() []VerifyTarget {
	if c.Verify.Mode == VerifyDisabled {
		return nil
	}
	if len(c.Verify.Targets) > 0 {
		return c.Verify.Targets
	}
	var targets []VerifyTarget
	for _, bundle := range c.CABundles {
		if bundle.Object.Resource != ref.ConfigMap {
			targets = append(targets, VerifyTarget{Target: bundle.Target})
		}
	}
	return targets
}

// NamesSecret reports whether a sync run has the right to read the Secret anyway.
func (c *Config) NamesSecret(secret ref.Ref) bool {
	var named []ref.Ref
	if c.CA != nil {
		named = append(named, c.CA.Ref())
	}
	each(c.Secrets, func(s *Secret) { named = append(named, s.Ref()) })
	each(c.Certificates, func(cert *Certificate) { named = append(named, cert.Ref()) })
	each(c.WaitFor, func(w *Wait) { named = append(named, w.Ref()) })
	each(c.Workloads, func(w *Workload) {
		each(w.Secrets, func(name *string) { named = append(named, ref.Secret.Named(w.Namespace, *name)) })
	})
	each(c.Databases, func(db *Database) {
		if db.Connection != nil {
			for _, value := range db.Connection.Values() {
				named = append(named, ref.Secret.Named(value.Namespace, value.Secret))
			}
		}
	})
	return slices.Contains(named, secret)
}

func (c *Config) namespaces() []*string {
	var all []*string
	target := func(t *Target) { all = append(all, &t.Namespace) }
	from := func(f *From) {
		if f != nil {
			target(&f.Target)
		}
	}
	if c.CA != nil {
		all = append(all, &c.CA.Namespace)
	}
	each(c.Secrets, func(s *Secret) { all = append(all, &s.Namespace) })
	each(c.Certificates, func(cert *Certificate) { all = append(all, &cert.Namespace) })
	each(c.CABundles, func(b *CABundle) { target(&b.Target) })
	each(c.WaitFor, func(w *Wait) { target(&w.Target) })
	each(c.Tasks, func(t *Task) { from(t.From) })
	each(c.Objects, func(o *Object) { all = append(all, &o.Namespace, &o.Manifest.Namespace) })
	each(c.Workloads, func(w *Workload) { target(&w.Target) })
	each(c.Verify.Targets, func(t *VerifyTarget) { target(&t.Target) })
	each(c.Databases, func(db *Database) {
		if db.Commands != nil {
			from(db.Commands.From)
		}
		if db.Connection != nil {
			for _, value := range db.Connection.Values() {
				all = append(all, &value.Namespace)
			}
		}
	})
	return all
}

// Values returns each field that may come from a Secret, a file or a variable.
func (c *Connection) Values() []*Value {
	return []*Value{&c.URL, &c.Host, &c.Port, &c.Database, &c.User, &c.Password, &c.TLS.CA, &c.TLS.Cert, &c.TLS.Key}
}

// MayFinish reports whether a run in that mode can come to the finish command.
// It is also the chart's condition for the right to list pods.
func MayFinish(c *Commands, mode Mode) bool {
	return c.Finish != nil && (mode != Prepare ||
		c.Status != nil && slices.ContainsFunc(c.Status.States, func(s State) bool { return s.Needs == NeedsFinishFirst }))
}
