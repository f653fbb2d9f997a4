package cli

import (
	"github.com/spf13/cobra"
)

func validateCommand() *cobra.Command {
	var file configFile
	cmd := &cobra.Command{
		Use:     "validate -f FILE",
		Short:   "Check a config, and its SQL files if they are there, without a cluster",
		Example: "  slipway validate -f slipway.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := file.load(cmd)
			if err != nil {
				return err
			}
			cmd.Println("the config is valid")
			return nil
		},
	}
	file.addTo(cmd)
	return cmd
}
