package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/offline/inject"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/problem"
)

func injectCommand() *cobra.Command {
	var options inject.Options
	var file, values configFile
	cmd := &cobra.Command{
		Use:   "inject --image IMAGE [-f CONFIG] [FILE|FOLDER|-]...",
		Short: "Add Slipway to rendered manifests, without a cluster",
		Long: `Inject prints the manifests with Slipway's Job, its config and its RBAC added, and with
what the config replaces removed: self-signed cert-manager Certificates, certgen's Jobs,
generated keys and placeholders. A Job of the chart that runs at the wrong time becomes
a task. Without -f it derives a config from what the manifests
show for certain. If that leaves nothing to do, it prints them as they are.

It lists each change on standard error. If the result would not work, or a live release
could lose a value, it prints no manifests and exits 2.`,
		Example: `  kustomize build config/default | slipway inject --image example.com/slipway:1 --installer kubectl | kubectl apply -f -
  helm template shop ./chart -n shop --include-crds | slipway inject --image example.com/slipway:1 -f slipway.yaml
  helm install shop ./chart --post-renderer slipway --post-renderer-args --image=example.com/slipway:1`,
		RunE: interruptible(func(cmd *cobra.Command, paths []string) (err error) {
			if options.ConfigName, options.Config, err = readConfigBeside(cmd, file, paths); err != nil {
				return err
			}
			if values != "" {
				if options.ValuesName, options.Values, err = values.read(cmd); err != nil {
					return problem.From(err).Fix("name the file of values with --values")
				}
			}
			if err := options.Check(); err != nil {
				return err
			}
			input, err := readManifests(cmd, paths, manifest.LoadDocuments)
			if err != nil {
				return err
			}
			result, err := inject.Inject(input.Documents, options)
			if err != nil {
				return err
			}
			printChanges(cmd, result.Changes)
			warn(cmd, result.Warnings)
			if len(result.Changes) == 0 {
				cmd.PrintErrln("nothing to do: the manifests are printed as they are")
			}
			_, err = cmd.OutOrStdout().Write(result.Manifests)
			return err
		}),
	}
	file.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Image, "image", "", "Slipway's image, with its tag or digest")
	flags.StringSliceVar(&options.PullSecrets, "image-pull-secret", nil, "a Secret to pull the Job's images with")
	flags.StringVarP(&options.Namespace, "namespace", "n", "", homeUsage)
	flags.StringVar(&options.Name, "name", "",
		"what the added objects' names start with; by default, the Helm release or the first workload")
	flags.StringVar(&options.RunID, "run-id", "", "any text; a new one gives the Job a new name, so that it runs again")
	flags.StringVar(&options.Renewal, "renewal", "", `the CronJob's schedule, by default every ten minutes, or "external" for none`)
	flags.StringVar(&options.MigrationsConfigMap, "migrations-configmap", "", "a ConfigMap to mount at /migrations")
	flags.StringVar(&options.MigrationsImage, "migrations-image", "", "an image whose /migrations is copied; it needs cp")
	flags.StringVar(&options.HoldImage, "hold-image", "",
		"the image of the hold's init container; pin one, so that a new --image restarts nothing")
	flags.StringVar((*string)(&values), "values", "", "a file with the chart's values for Slipway's pods")
	addChoice(cmd, &options.Installer, "installer", "", "what applies the output, so that each sync, upgrade or apply runs the Job",
		inject.ArgoCD, inject.Flux, inject.Helm, inject.Kubectl)
	// It has no default.
	options.Installer, flags.Lookup("installer").DefValue = "", ""
	addJobFlags(cmd, &options.TakeJobs, &options.LeaveJobs)
	flags.BoolVar(&options.RotationOff, "rotation-off", false, rotationUsage)
	flags.StringSliceVar(&options.AllowRemoval, "allow-removal", nil,
		"a Kind/name of which no live release would lose a value; may be repeated")
	return cmd
}

// readConfigBeside reads the config's text, if there is a config, for a command that also reads manifests.
func readConfigBeside(cmd *cobra.Command, file configFile, paths []string) (name string, text []byte, err error) {
	switch {
	case file == "":
		return "", nil, nil
	case file == "-" && (len(paths) == 0 || slices.Contains(paths, "-")):
		return "", nil, problem.Invalid("", "the config and the manifests cannot both come from standard input").
			Fix("put one of them in a file")
	}
	return file.read(cmd)
}

func printChanges(cmd *cobra.Command, changes []inject.Change) {
	width := 0
	for _, c := range changes {
		width = max(width, len(c.Object))
	}
	for _, c := range changes {
		cmd.PrintErrln(strings.TrimSpace(fmt.Sprintf("%-*s   %-7s   %s", width, c.Object, c.Action, c.Reason)))
	}
}
