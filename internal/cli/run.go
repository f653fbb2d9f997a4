package cli

import (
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
	cluster kube.Flags
	mode    bootstrap.Mode
	format  report.Format
	timeout timeout
	wait    bool
	sql     bool
	// namespace is the run's, once it is known.
	namespace string
	holdKey   string
	release   release
}

func (f *runFlags) addTo(cmd *cobra.Command) {
	f.file.addTo(cmd)
	addChoice(cmd, &f.mode, "mode", "", "when in an install this runs", bootstrap.Sync, bootstrap.Prepare, bootstrap.Renew)
	addOutput(cmd, &f.format)
	flags := cmd.Flags()
	flags.Var(&f.timeout, "timeout", "how long it may take, in place of the config's timeout")
	flags.BoolVar(&f.wait, "wait", true, "await rollouts, verify, and run finish commands")
	flags.StringVar(&f.holdKey, "hold-key", "", "the key of this release, in place of the config's hold.key")
	flags.Var(&f.release, "release", "stand down once that ConfigMap's annotation slipway/job is another")
	addCluster(cmd, &f.cluster)
}

// execute calls the library, and prints its events.
func (f *runFlags) execute(cmd *cobra.Command, plan bool) (bootstrap.Result, error) {
	cfg, err := f.file.load(cmd)
	if err != nil {
		return bootstrap.Result{}, err
	}
	cluster, namespace, err := f.cluster.Load()
	if err != nil {
		return bootstrap.Result{}, err
	}
	f.namespace = namespace
	printer := &report.Printer{Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr(), Format: f.format, Width: objectWidth(cfg, namespace)}
	return bootstrap.Apply(cmd.Context(), cluster, cfg, bootstrap.Options{
		Mode: f.mode, NoWait: !f.wait, Plan: plan, SQL: f.sql, Namespace: namespace, Timeout: f.timeout.Duration.Duration,
		OnEvent: printer.Print, HoldKey: f.holdKey, Release: bootstrap.Release(f.release), Job: ownJob(),
	})
}

func ownJob() bootstrap.Job {
	return bootstrap.Job{Name: os.Getenv("SLIPWAY_JOB"), UID: os.Getenv("SLIPWAY_JOB_UID")}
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
			_, err := flags.execute(cmd, false)
			if err != nil {
				text := report.To(nil).Error(problem.Unquoted(err, ownJob().ShowLog(flags.namespace)))
				writeTerminationMessage(terminationLog, text, cmd.Flags().Changed("termination-log"))
			}
			return err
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
			result, err := flags.execute(cmd, true)
			switch {
			case err != nil || !check:
				return err
			case result.Changed():
				return wouldChange
			case len(result.Unread) > 0:
				return problem.Failed("database/"+result.Unread[0], "it could not be read, so the plan is not complete").
					Fix("its line above says why; run the plan where the database can be reached")
			}
			return nil
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&flags.sql, "sql", false, "print the statements that a run would send")
	cmd.Flags().BoolVar(&check, "check", false, "exit 4 if anything would change, else 1 if a database could not be read")
	return cmd
}
