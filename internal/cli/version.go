package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand(stamped string) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of this build",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// go install stamps nothing, but records the module's version.
			recorded := "(devel)"
			if info, ok := debug.ReadBuildInfo(); ok {
				recorded = cmp.Or(info.Main.Version, recorded)
			}
			cmd.Printf("slipway %s %s %s/%s\n", cmp.Or(stamped, recorded), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return nil
		},
	}
}
