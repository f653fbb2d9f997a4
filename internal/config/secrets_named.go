package config

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/ref"
)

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
			for _, value := range db.Connection.values() {
				named = append(named, ref.Secret.Named(value.Namespace, value.Secret))
			}
		}
	})
	return slices.Contains(named, secret)
}
