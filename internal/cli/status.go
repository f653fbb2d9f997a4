package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/status"
)

func statusCommand() *cobra.Command {
	var (
		file    configFile
		cluster kube.Flags
		format  report.Format
	)
	cmd := &cobra.Command{
		Use:   "status [CONFIGMAP]",
		Short: "Show how the last runs ended, and exit 1 if one failed or is running",
		Long: `Status prints the report that runs keep in the ConfigMap report.configMap.
Name that ConfigMap or the config, or neither to see every report in the namespace.`,
		Example: `  slipway status -n shop
  slipway status shop-slipway-report -n shop -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			if file != "" {
				cfg, err := file.load(cmd)
				if err != nil {
					return err
				}
				if cfg.Report == nil {
					return problem.Invalid(string(file), "it has no report").Fix("add report: {configMap: NAME}, and run it")
				}
				names = append(names, cfg.Report.ConfigMap)
			}
			reports, err := readReports(cmd.Context(), cluster, slices.Compact(names))
			if err != nil {
				return err
			}
			for _, r := range reports {
				r.print(cmd.OutOrStdout(), format, time.Now())
			}
			if slices.ContainsFunc(reports, namedReport.Failed) {
				return exitCode(problem.ClassFailed)
			}
			return nil
		},
	}
	file.addTo(cmd)
	addCluster(cmd, &cluster)
	addOutput(cmd, &format)
	return cmd
}

// namedReport is a line of status -o json.
type namedReport struct {
	ConfigMap string `json:"configMap"`
	status.Report
}

// readReports reads the named reports, or with no names all.
func readReports(ctx context.Context, cluster kube.Flags, names []string) (reports []namedReport, err error) {
	cfg, namespace, err := cluster.Load()
	if err != nil {
		return nil, err
	}
	client, err := kube.New(cfg, kube.Options{Namespace: namespace})
	if err != nil {
		return nil, err
	}
	decode := func(obj *kube.Object) (namedReport, error) {
		m, err := kube.Decode[corev1.ConfigMap](obj)
		return namedReport{m.Name, status.Decode(m.Data)}, err
	}
	const hint = "check the namespace, that the config has report.configMap, and that a run has begun; one whose config cannot be parsed leaves no report"
	if len(names) == 0 {
		reports, err = kube.ListAs(ctx, client, ref.ConfigMap.Named("", ""), kube.Selector{Labels: status.Label}, decode)
		if len(reports) == 0 && err == nil {
			err = problem.Failed("", "the namespace %s has no report", namespace).Fix(hint)
		}
		return reports, err
	}
	for _, name := range names {
		at := ref.ConfigMap.Named("", name)
		obj, err := client.Get(ctx, at)
		if obj == nil {
			return nil, cmp.Or[error](err, problem.Failed(at.String(), "it does not exist").Fix(hint))
		}
		r, err := decode(obj)
		if len(r.Runs) == 0 {
			return nil, cmp.Or[error](err, problem.Failed(at.String(), "it holds no report").Fix(hint))
		}
		reports = append(reports, r)
	}
	return reports, nil
}

func (r namedReport) print(out io.Writer, format report.Format, now time.Time) {
	if format == report.JSON {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(r) // nothing can be said of a closed stream
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintf(table, "ConfigMap/%s\n", r.ConfigMap)
	var failures strings.Builder
	for _, mode := range status.Modes {
		if run, ran := r.Runs[mode]; ran {
			_, _ = fmt.Fprintf(table, "  %s\t%s\n", mode, run)
			for _, failure := range run.Failures {
				fmt.Fprintf(&failures, "error in %s: %s\n", mode, failure)
			}
		}
	}
	for _, object := range slices.Sorted(maps.Keys(r.Certificates)) {
		end := time.Unix(r.Certificates[object], 0).UTC()
		_, _ = fmt.Fprintf(table, "  %s\texpires %s, in %d days\n", object, end.Format(time.DateOnly), int(end.Sub(now).Hours()/24))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Databases)) {
		_, _ = fmt.Fprintf(table, "  database/%s\tversion %s\n", name, r.Databases[name])
	}
	_ = table.Flush()
	_, _ = io.WriteString(out, failures.String())
}
