package bootstrap

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-k8s/slipway/bootstrap/internal/databases"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/rights"
)

// ParseConfig checks a config and fills in its defaults. The name is used in errors,
// which hold every mistake with its line.
func ParseConfig(name string, data []byte) (*Config, error) { return config.Parse(name, data) }

// Apply takes the application from applied to serving, or as far as the options say.
func Apply(ctx context.Context, cluster *rest.Config, cfg *Config, o Options) (Result, error) {
	if cluster == nil || cfg == nil || cfg.APIVersion == "" {
		return Result{}, problem.Invalid("", "a run needs a cluster and a config").Fix("pass a rest.Config, and a config from ParseConfig")
	}
	reporter := report.To(o.OnEvent)
	if o.SQL {
		reporter.ShowSQL()
	}
	client, err := kube.New(cluster, kube.Options{
		Namespace:   cmp.Or(o.Namespace, metav1.NamespaceDefault),
		Warn:        func(message string) { reporter.Warn("API server", message, "") },
		DenialGrace: cmp.Or(o.graces, step.DefaultGraces()).Denial,
	})
	if err != nil {
		return Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(o.Timeout, cfg.Timeout.Duration))
	defer cancel()
	result, err := execute(ctx, cfg, client, reporter, o)
	result.Changes = reporter.Outcomes()
	return result, reporter.Masked(err)
}

// Plan tells what Apply would do. It writes nothing, runs no command, and waits for nothing but the API server.
func Plan(ctx context.Context, cluster *rest.Config, cfg *Config, o Options) (Result, error) {
	o.Plan = true
	return Apply(ctx, cluster, cfg, o)
}

// Rules returns the RBAC that a run of the config needs in that mode.
func Rules(cfg *Config, mode Mode) []Role {
	return rights.For(cfg, rights.Options{Modes: []Mode{cmp.Or(mode, Sync)}})
}

// CheckFiles parses the config's SQL files, without a database. A directory that is absent
// gets a warning, since it may exist only in the Job. The reporter may be nil.
func CheckFiles(cfg *Config, reporter *report.Reporter) error {
	return databases.CheckFiles(cfg, reporter)
}
