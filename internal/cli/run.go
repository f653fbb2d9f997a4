package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
)

// wouldChange is the exit code of plan --check.
const wouldChange exitCode = 4

// runFlags are what run and plan share.
type runFlags struct {
	file    configFile
	cluster kube.Options
	mode    bootstrap.Mode
	format  report.Format
	timeout timeout
	wait    bool
}

func (f *runFlags) addTo(cmd *cobra.Command) {
	f.file.addTo(cmd)
	addChoice(cmd, &f.mode, "mode", "", "when in an install this runs", bootstrap.Sync, bootstrap.Prepare, bootstrap.Renew)
	addOutput(cmd, &f.format)
	flags := cmd.Flags()
	flags.Var(&f.timeout, "timeout", "how long it may take, in place of the config's timeout")
	flags.BoolVar(&f.wait, "wait", true, "await rollouts, verify, and run finish commands")
	flags.StringVar(&f.cluster.Kubeconfig, "kubeconfig", "", "the kubeconfig file")
	flags.StringVar(&f.cluster.Context, "context", "", "the kubeconfig's context")
	flags.StringVarP(&f.cluster.Namespace, "namespace", "n", "", "the namespace of references that name none")
}

func (f *runFlags) execute(cmd *cobra.Command, reporter *report.Reporter, plan bool) error {
	cfg, err := f.file.load(cmd)
	if err != nil {
		return err
	}
	f.cluster.Warn = func(message string) { reporter.Warn("API server", message, "") }
	client, err := kube.Connect(f.cluster)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), cmp.Or(f.timeout.Duration, cfg.Timeout).Duration)
	defer cancel()
	return bootstrap.Run(ctx, cfg, client, reporter, bootstrap.Options{Mode: f.mode, NoWait: !f.wait, Plan: plan})
}

func runCommand() *cobra.Command {
	var flags runFlags
	var terminationLog string
	cmd := &cobra.Command{
		Use:   "run -f FILE",
		Short: "Do whatever the config asks for and the cluster lacks",
		Example: `  slipway run -f slipway.yaml -n shop
  slipway run -f slipway.yaml --mode renew -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			reporter := report.New(cmd.OutOrStdout(), cmd.ErrOrStderr(), flags.format)
			err := flags.execute(cmd, reporter, false)
			if err == nil {
				return nil
			}
			// Only this reporter knows which values to mask.
			writeTerminationMessage(terminationLog, reporter.Error(err), cmd.Flags().Changed("termination-log"))
			return exitCode(problem.ExitCode(err))
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&terminationLog, "termination-log", "/dev/termination-log", "the file that gets the cause of a failure")
	return cmd
}

// writeTerminationMessage is best effort: the same text is on standard error.
func writeTerminationMessage(path, text string, create bool) {
	// The kubelet would keep the last 4096 bytes, and the cause comes first.
	const longest = 4000
	mode := os.O_WRONLY | os.O_TRUNC
	if create {
		mode |= os.O_CREATE
	}
	if file, err := os.OpenFile(path, mode, 0o600); err == nil {
		_, _ = file.WriteString(strings.ToValidUTF8(text[:min(len(text), longest)], ""))
		_ = file.Close()
	}
}

func planCommand() *cobra.Command {
	var flags runFlags
	var check bool
	cmd := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show what a run would do and why, without writing anything",
		Example: `  slipway plan -f slipway.yaml -n shop
  slipway plan -f slipway.yaml --check || echo "a run is due"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			reporter := report.New(cmd.OutOrStdout(), cmd.ErrOrStderr(), flags.format)
			if err := flags.execute(cmd, reporter, true); err != nil {
				reporter.Error(err)
				return exitCode(problem.ExitCode(err))
			}
			if check && reporter.Changed() {
				return wouldChange
			}
			return nil
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&check, "check", false, "exit 4 if anything would change")
	return cmd
}
