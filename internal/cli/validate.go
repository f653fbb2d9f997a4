package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
)

func validateCommand() *cobra.Command {
	var file configFile
	cmd := &cobra.Command{
		Use:     "validate -f FILE",
		Short:   "Check a config, and its SQL files if they are there, without a cluster",
		Example: "  slipway validate -f slipway.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := file.load(cmd)
			if err != nil {
				return err
			}
			reporter := report.New(cmd.OutOrStdout(), cmd.ErrOrStderr(), report.Text)
			if err := bootstrap.CheckFiles(cfg, reporter); err != nil {
				reporter.Error(err)
				return exitCode(problem.ExitCode(err))
			}
			cmd.Println("the config is valid")
			return nil
		},
	}
	file.addTo(cmd)
	return cmd
}
