package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/offline/derive"
	"github.com/slipway-k8s/slipway/internal/offline/inject"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
)

const homeUsage = "the namespace of Slipway's Job, and of objects that name none; by default, the one that the manifests show"

const rotationUsage = "says that no operator fills the certificates' Secrets, though one has the right to"

func initCommand() *cobra.Command {
	var namespace string
	var values bool
	var installer inject.Installer
	options := derive.Options{Guess: true}
	cmd := &cobra.Command{
		Use:   "init [FILE|FOLDER|-]...",
		Short: "Derive a config from rendered manifests, without a cluster",
		Long: `Init follows each webhook, conversion CRD and APIService to the Secret that its pods
serve, and reads cert-manager's Certificates and kube-webhook-certgen's arguments. It
makes a task of each Job that runs at the wrong time. It prints a config whose comments say what each entry came from, what was a guess, what to
switch off in the chart, and what could not be derived.`,
		Example: `  helm template shop ./chart -n shop --include-crds | slipway init > slipway.yaml
  helm template shop ./chart -n shop --include-crds | slipway init --values >> chart/values.yaml
  kustomize build config/default | slipway init`,
		RunE: interruptible(func(cmd *cobra.Command, paths []string) error {
			input, err := readManifests(cmd, paths, manifest.LoadDocuments)
			if err != nil {
				return err
			}
			options.For = installer.CheckedAs()
			proposal, err := derive.Derive(model.Rendered(input.Objects, namespace), options)
			if err != nil {
				return err
			}
			warn(cmd, proposal.Gaps)
			text := proposal.Config
			if values {
				text = proposal.Values
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		}),
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", homeUsage)
	cmd.Flags().BoolVar(&values, "values", false, "print values for a chart that depends on Slipway's")
	cmd.Flags().BoolVar(&options.RotationOff, "rotation-off", false, rotationUsage)
	addJobFlags(cmd, &options.TakeJobs, &options.LeaveJobs)
	addChoice(cmd, &installer, "installer", "", "the installer under which a Job must be broken to become a task",
		inject.ArgoCD, inject.Flux, inject.Helm, inject.Kubectl)
	// It has no default.
	installer, cmd.Flags().Lookup("installer").DefValue = "", ""
	return cmd
}

func addJobFlags(cmd *cobra.Command, take, leave *[]string) {
	cmd.Flags().StringSliceVar(take, "take-job", nil, "a Job to make a task of, though lint finds no fault with it; may be repeated")
	cmd.Flags().StringSliceVar(leave, "leave-job", nil, "a Job to leave as it is; may be repeated")
}

// interruptible is for commands that read a pipe. That cannot be cancelled, so a signal leaves the work behind.
func interruptible(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		done := make(chan error, 1)
		go func() { done <- run(cmd, args) }()
		select {
		case err := <-done:
			return err
		case <-cmd.Context().Done():
			return context.Cause(cmd.Context())
		}
	}
}

func warn(cmd *cobra.Command, warnings []*problem.Problem) {
	reporter := report.New(cmd.OutOrStdout(), cmd.ErrOrStderr(), report.Text)
	for _, w := range warnings {
		reporter.Warn(w.Object, w.Cause.Error(), w.Hint)
	}
}
