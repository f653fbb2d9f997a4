package config

import (
	"reflect"
	"slices"
)

// Clone returns a copy on which SetHome can be called without a change to c. What SetHome never writes is shared.
func (c *Config) Clone() *Config {
	k := *c
	k.CA, k.Secrets, k.Certificates = copyOf(c.CA), slices.Clone(c.Secrets), slices.Clone(c.Certificates)
	k.CABundles, k.WaitFor, k.Verify.Targets = slices.Clone(c.CABundles), slices.Clone(c.WaitFor), slices.Clone(c.Verify.Targets)
	k.Databases, k.Tasks = slices.Clone(c.Databases), slices.Clone(c.Tasks)
	k.Objects, k.Workloads = slices.Clone(c.Objects), slices.Clone(c.Workloads)
	each(k.Certificates, func(cert *Certificate) { cert.DNSNames = slices.Clone(cert.DNSNames) })
	each(k.Tasks, func(t *Task) { t.From = copyOf(t.From) })
	each(k.Databases, func(db *Database) {
		db.Connection, db.Commands = copyOf(db.Connection), copyOf(db.Commands)
		if db.Commands != nil {
			db.Commands.From = copyOf(db.Commands.From)
		}
	})
	return &k
}

func copyOf[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// Equal reports whether both say the same, wherever their lines are.
func (c *Config) Equal(other *Config) bool {
	a, b := *c, *other
	a.source, b.source = nil, nil
	return reflect.DeepEqual(a, b)
}
