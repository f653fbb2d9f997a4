package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/problem"
)

func copyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "copy-to DIR",
		Short: "Copy this binary to DIR/slipway, for running inside another image",
		Long: `Slipway's image has no cp. An init container runs this command on a shared
volume, so that the Job can run in an image that has the application's tools.`,
		Example: "  slipway copy-to /slipway-bin",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := copySelf(args[0]); err != nil {
				return problem.Failed(args[0], "%w", err).Fix("give a folder that this user may write to, such as an emptyDir volume")
			}
			return nil
		},
	}
}

// copySelf renames a complete copy into place, so the target is never half written, even if it is running.
func copySelf(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	// The application's image may run as any user.
	const forEveryone = 0o755
	if err := os.MkdirAll(dir, forEveryone); err != nil {
		return err
	}
	target, err := os.CreateTemp(dir, ".slipway-")
	if err != nil {
		return err
	}
	defer os.Remove(target.Name())
	_, err = io.Copy(target, source)
	if err := errors.Join(err, target.Chmod(forEveryone), target.Close()); err != nil {
		return err
	}
	return os.Rename(target.Name(), filepath.Join(dir, "slipway"))
}
