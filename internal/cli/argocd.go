package cli

import (
	"bytes"
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/argocd"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// fileFlags are those of inject that name a file to read.
var fileFlags = []string{"file", "values"}

func argocdCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "argocd-generate",
		Short: "Render an Argo CD Application and inject it, as a config management plugin",
		Long: `Argo CD's plugin server runs this command in an Application's folder. It renders the
Helm chart or kustomization there as Argo CD would, and prints what inject makes of that.

It reads the Application's parameters from the variables that Argo CD sets, and
Slipway's images from SLIPWAY_IMAGE and SLIPWAY_HOLD_IMAGE.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			source, err := argocd.Read(dir, os.Getenv)
			if err != nil {
				return err
			}
			inject, err := injectFor(source)
			if err != nil {
				return err
			}
			manifests, err := source.Render(cmd.Context())
			// An Application may render nothing, which inject takes for a broken pipe.
			if err != nil || len(bytes.TrimSpace(manifests)) == 0 {
				return err
			}
			inject.SetContext(cmd.Context())
			inject.SetIn(bytes.NewReader(manifests))
			inject.SetOut(cmd.OutOrStdout())
			inject.SetErr(cmd.ErrOrStderr())
			return inject.RunE(inject, nil)
		},
	}
}

// injectFor returns the inject command with the Application's flags, which can reach no file outside its repository.
func injectFor(source *argocd.Source) (*cobra.Command, error) {
	const hint = "list one flag of slipway inject in each item, such as --leave-job=NAME"
	inject := injectCommand()
	flags := inject.Flags()
	defaults := []string{
		"--installer=argocd", "--namespace=" + source.Namespace,
		"--image=" + os.Getenv("SLIPWAY_IMAGE"), "--hold-image=" + os.Getenv("SLIPWAY_HOLD_IMAGE"),
	}
	if err := flags.Parse(append(defaults, source.Inject...)); err != nil {
		return nil, problem.Invalid("parameter inject", "%w", err).Fix(hint)
	}
	if flags.NArg() > 0 {
		return nil, problem.Invalid("parameter inject", "%q is not a flag", flags.Arg(0)).Fix(hint)
	}
	for _, name := range fileFlags {
		if !flags.Changed(name) {
			continue
		}
		path, err := source.Locate(flags.Lookup(name).Value.String())
		if err != nil {
			return nil, err
		}
		if err := flags.Set(name, path); err != nil {
			return nil, err
		}
	}
	return inject, nil
}
