package bootstrap

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/config"
)

// Mode says at which point of an install a run happens.
type Mode string

const (
	// Sync runs beside the application and does everything.
	Sync Mode = "sync"
	// Prepare runs before the application is applied, and awaits no rollout.
	Prepare Mode = "prepare"
	// Renew runs on a schedule, and only looks after certificates.
	Renew Mode = "renew"
)

// reduce returns the part of the config that the mode carries out, so that no
// step has to know the mode.
func (m Mode) reduce(cfg config.Config) *config.Config {
	if m == Sync {
		return &cfg
	}
	cfg.CABundles = edited(cfg.CABundles, func(b *config.CABundle) { b.Optional = true })
	cfg.Verify.Targets = edited(cfg.Verify.Targets, func(t *config.VerifyTarget) { t.Optional = true })
	cfg.Workloads = edited(cfg.Workloads, func(w *config.Workload) { w.Optional, w.Databases = true, []string{} })
	if m == Renew {
		cfg.WaitFor, cfg.Databases, cfg.Tasks, cfg.Objects = nil, nil, nil, nil
	}
	return &cfg
}

func edited[T any](items []T, edit func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		edit(&items[i])
	}
	return items
}

func (o Options) noWaitBecause() string {
	switch {
	case o.Mode == Prepare:
		// Otherwise a broken old version could block its own upgrade.
		return "prepare mode"
	case o.NoWait:
		return "--wait=false"
	}
	return ""
}
