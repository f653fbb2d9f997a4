// Package cli is Slipway's command line.
package cli

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
)

// exitCode ends the process with a code of its own. Whatever there was to say has been said.
type exitCode int

func (exitCode) Error() string { return "exit" }

// Main runs one command line and returns its exit code.
func Main(ctx context.Context, version string, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "slipway",
		Short: "Take a Kubernetes application from applied to serving",
		Long: `Slipway makes an application's CA and TLS Secrets, publishes the caBundles,
migrates its databases and restarts the workloads that need it.

Exit codes: 0 done, 1 failed or timed out, 2 bad usage or config,
3 refused because a person must decide, 4 plan --check found changes.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		runCommand(),
		planCommand(),
		statusCommand(),
		validateCommand(),
		lintCommand(),
		initCommand(),
		injectCommand(),
		argocdCommand(),
		copyCommand(),
		versionCommand(version),
	)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Anything that fails before a command starts is a mistake in the command line.
	started := false
	for _, command := range root.Commands() {
		run := command.RunE
		command.RunE = func(cmd *cobra.Command, args []string) error {
			started = true
			return run(cmd, args)
		}
	}
	command, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err != nil && !started {
		err = problem.Invalid("", "%w", err).Fix("see: %s --help", command.CommandPath())
	}
	report.New(stdout, stderr, report.Text).Error(err)
	return problem.ExitCode(err)
}
