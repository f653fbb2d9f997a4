package cli

import (
	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// objectWidth is the width of a column that fits every object which the config names.
func objectWidth(cfg *bootstrap.Config, home string) int {
	var names []string
	add := func(at ref.Ref) {
		if at.Namespace == home {
			at.Namespace = ""
		}
		names = append(names, at.String())
	}
	if cfg.CA != nil {
		add(cfg.CA.Ref())
	}
	if cfg.Hold != nil {
		add(cfg.Hold.Ref())
	}
	if cfg.TaskRecord != nil {
		add(cfg.TaskRecord.Ref())
	}
	addAll(add, cfg.Secrets)
	addAll(add, cfg.Certificates)
	addAll(add, cfg.CABundles)
	addAll(add, cfg.WaitFor)
	addAll(add, cfg.Objects)
	for _, w := range cfg.Workloads {
		add(w.Ref())
		if w.Selector != "" {
			add(w.Kind.Named(w.Namespace, "{"+w.Selector+"}"))
		}
	}
	for _, db := range cfg.Databases {
		names = append(names, "database/"+db.Name)
	}
	for _, task := range cfg.Tasks {
		names = append(names, "task/"+task.Name)
	}
	width := 0
	for _, name := range names {
		width = max(width, len(name))
	}
	return width
}

func addAll[T interface{ Ref() ref.Ref }](add func(ref.Ref), items []T) {
	for _, item := range items {
		add(item.Ref())
	}
}
