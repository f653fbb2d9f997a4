package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/lint"
	"github.com/slipway-k8s/slipway/internal/lint/manifest"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
)

const renderFirst = "render the chart first: helm template NAME %s -n NAMESPACE --include-crds | slipway lint"

func lintCommand() *cobra.Command {
	var options lint.Options
	var format report.Format
	cmd := &cobra.Command{
		Use:   "lint [FILE|FOLDER|-]...",
		Short: "Find install deadlocks in rendered manifests, without a cluster",
		Long: `Lint works out the order in which Argo CD, Helm and Flux apply the manifests, and
names what would hang or fail. It works on any manifests, with or without Slipway.

What is certain is an error, and exits 1. What is inferred is a warning. To silence a
rule on an object, annotate it with ` + lint.IgnoreAnnotation + `: RULE[,RULE].`,
		Example: `  helm template shop ./chart -n shop --include-crds | slipway lint
  kustomize build overlays/prod | slipway lint --for argocd
  slipway lint clusters/prod infrastructure apps`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			// Reading a pipe cannot be cancelled, so a signal leaves the work behind.
			done := make(chan error, 1)
			go func() { done <- runLint(cmd, paths, options, format) }()
			select {
			case err := <-done:
				return err
			case <-cmd.Context().Done():
				return context.Cause(cmd.Context())
			}
		},
	}
	cmd.Flags().Var((*installers)(&options.For), "for", "the installers to check; by default, those that the manifests appear to be written for")
	_ = cmd.RegisterFlagCompletionFunc("for", cobra.FixedCompletions(installerNames(lint.Installers()), cobra.ShellCompDirectiveNoFileComp))
	cmd.Flags().StringVarP(&options.Namespace, "namespace", "n", "", "the namespace of objects that name none")
	addOutput(cmd, &format)
	return cmd
}

func runLint(cmd *cobra.Command, paths []string, options lint.Options, format report.Format) error {
	objects, err := loadManifests(cmd, paths)
	if err != nil {
		return err
	}
	findings, write := lint.Check(objects, options), lint.WriteText
	if format == report.JSON {
		write = lint.WriteJSON
	}
	if err := write(cmd.OutOrStdout(), findings); err != nil {
		return err
	}
	certain := lint.Errors(findings)
	cmd.PrintErrf("%s and %s in %s\n", count(certain, "error"), count(len(findings)-certain, "warning"), count(len(objects), "object"))
	if certain > 0 {
		return exitCode(problem.ClassFailed)
	}
	return nil
}

func loadManifests(cmd *cobra.Command, paths []string) ([]*manifest.Object, error) {
	if len(paths) == 0 {
		if isTerminal(cmd.InOrStdin()) {
			return nil, problem.Invalid("", "no manifests").Fix("name files or folders, or pipe in the output of helm template")
		}
		paths = []string{"-"}
	}
	input, err := manifest.Load(paths, cmd.InOrStdin())
	switch {
	case err != nil:
		return nil, err
	case len(input.Objects) == 0 && len(input.Charts) > 0:
		return nil, problem.Invalid(input.Charts[0], "this is a chart, not rendered manifests").Fix(renderFirst, input.Charts[0])
	case len(input.Objects) == 0:
		// A failed helm template must not pass for a clean chart.
		return nil, problem.Invalid("", "the input holds no Kubernetes object").Fix("check that the command which renders it succeeded")
	}
	warnings := report.New(cmd.OutOrStdout(), cmd.ErrOrStderr(), report.Text)
	for _, chart := range input.Charts {
		warnings.Warn(chart, "this chart was not checked", fmt.Sprintf(renderFirst, chart))
	}
	return input.Objects, nil
}

func isTerminal(r io.Reader) bool {
	file, ok := r.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// installers is the --for flag.
type installers []lint.Installer

func (i *installers) Type() string   { return strings.Join(installerNames(lint.Installers()), ",") }
func (i *installers) String() string { return strings.Join(installerNames(*i), ",") }

func (i *installers) Set(text string) error {
	for word := range strings.SplitSeq(strings.ToLower(text), ",") {
		installer := lint.Installer(strings.TrimSpace(word))
		if !slices.Contains(lint.Installers(), installer) {
			return fmt.Errorf("use one or more of: %s", i.Type())
		}
		*i = append(*i, installer)
	}
	return nil
}

func installerNames(all []lint.Installer) []string {
	names := make([]string, len(all))
	for i, installer := range all {
		names[i] = string(installer)
	}
	return names
}
