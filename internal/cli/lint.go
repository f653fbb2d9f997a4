package cli

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/offline/lint"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
)

const (
	chartNotChecked = "this chart was not checked"
	renderFirst     = "render the chart first: helm template NAME %s -n NAMESPACE --include-crds | slipway lint"
)

// sarif is an output format that only lint has.
const sarif report.Format = "sarif"

type lintFlags struct {
	lint.Options
	format report.Format
	strict bool
}

func lintCommand() *cobra.Command {
	var flags lintFlags
	cmd := &cobra.Command{
		Use:   "lint [FILE|FOLDER|-]...",
		Short: "Find install deadlocks in rendered manifests, without a cluster",
		Long: `Lint works out the order in which Argo CD, Helm and Flux apply the manifests, and
names what would hang or fail. It works on any manifests, with or without Slipway.

What is certain is an error, and exits 1. What is inferred is a warning. To silence a
rule on an object, annotate it with ` + lint.IgnoreAnnotation + `: RULE[,RULE], or pass --ignore.`,
		Example: `  helm template shop ./chart -n shop --include-crds | slipway lint
  kustomize build overlays/prod | slipway lint --for argocd
  slipway lint clusters/prod infrastructure apps
  slipway lint rendered.yaml --strict --ignore job-immutable:Job/setup -o sarif`,
		RunE: interruptible(func(cmd *cobra.Command, paths []string) error { return runLint(cmd, paths, flags) }),
	}
	cmd.Flags().Var((*installers)(&flags.For), "for",
		"the installers to check; by default, those that the manifests appear to be written for")
	_ = cmd.RegisterFlagCompletionFunc("for", cobra.FixedCompletions(installerNames(timeline.Installers()),
		cobra.ShellCompDirectiveNoFileComp))
	cmd.Flags().StringVarP(&flags.Namespace, "namespace", "n", "", "the namespace of objects that name none")
	cmd.Flags().Var((*ignores)(&flags.Ignore), "ignore", "a rule to silence, everywhere or on one object; may be repeated")
	cmd.Flags().BoolVar(&flags.strict, "strict", false, "exit 1 on warnings too")
	addChoice(cmd, &flags.format, "output", "o", "the format of standard output", report.Text, report.JSON, sarif)
	return cmd
}

func runLint(cmd *cobra.Command, paths []string, flags lintFlags) error {
	input, err := readManifests(cmd, paths, manifest.Load)
	if err == nil {
		err = lint.CheckAnnotations(input.Objects)
	}
	if err != nil {
		return err
	}
	// From here on nearly all that is kept stays to the end, so the collector's default would double the peak.
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	gaps, objects := lint.Gaps(input.Objects, flags.For...), count(len(input.Objects), "object")
	sayGaps(cmd, gaps)
	// readManifests has warned of these.
	for _, chart := range input.Charts {
		gaps = append(gaps, lint.Gap{At: lint.Location{File: chart}, Why: chartNotChecked, Fix: fmt.Sprintf(renderFirst, chart)})
	}
	findings := lint.Check(input.Objects, flags.Options)
	switch flags.format {
	case sarif:
		err = lint.WriteSARIF(cmd.OutOrStdout(), findings, gaps)
	case report.JSON:
		err = lint.WriteJSON(cmd.OutOrStdout(), findings)
	default:
		err = lint.WriteText(cmd.OutOrStdout(), findings)
	}
	if err != nil {
		return err
	}
	certain := lint.Errors(findings)
	summary := fmt.Sprintf("%s and %s in %s", count(certain, "error"), count(len(findings)-certain, "warning"), objects)
	if len(gaps) > 0 {
		summary += "; " + count(len(gaps), "reference") + " not followed"
	}
	cmd.PrintErrln(summary)
	if certain > 0 || flags.strict && len(findings) > 0 {
		return exitCode(problem.ClassFailed)
	}
	return nil
}

// sayGaps gives each hint once, after the last gap that it is for.
func sayGaps(cmd *cobra.Command, gaps []lint.Gap) {
	for i, gap := range gaps {
		cmd.PrintErrf("not followed: %s:%d: %s\n", gap.At.File, gap.At.Line, gap.Why)
		if i == len(gaps)-1 || gaps[i+1].Fix != gap.Fix {
			cmd.PrintErrln("hint: " + gap.Fix)
		}
	}
}

// readManifests reads the files, or standard input, with manifest.Load or manifest.LoadDocuments.
func readManifests(cmd *cobra.Command, paths []string, load func([]string, io.Reader) (manifest.Input, error)) (manifest.Input, error) {
	if len(paths) == 0 {
		if isTerminal(cmd.InOrStdin()) {
			return manifest.Input{}, problem.Invalid("", "no manifests").
				Fix("name files or folders, or pipe in the output of helm template")
		}
		paths = []string{"-"}
	}
	input, err := load(paths, cmd.InOrStdin())
	switch {
	case err != nil:
		return input, err
	case len(input.Objects) == 0 && len(input.Charts) > 0:
		return manifest.Input{}, problem.Invalid(input.Charts[0], "this is a chart, not rendered manifests").
			Fix(renderFirst, input.Charts[0])
	case len(input.Objects) == 0:
		// A failed helm template must not pass for a clean chart.
		return manifest.Input{}, problem.Invalid("", "the input holds no Kubernetes object").
			Fix("check that the command which renders it succeeded")
	}
	warnings := report.New(cmd.OutOrStdout(), cmd.ErrOrStderr(), report.Text)
	for _, chart := range input.Charts {
		warnings.Warn(chart, chartNotChecked, fmt.Sprintf(renderFirst, chart))
	}
	return input, nil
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
type installers []timeline.Installer

func (i *installers) Type() string   { return strings.Join(installerNames(timeline.Installers()), ",") }
func (i *installers) String() string { return strings.Join(installerNames(*i), ",") }

func (i *installers) Set(text string) error {
	for word := range strings.SplitSeq(strings.ToLower(text), ",") {
		installer := timeline.Installer(strings.TrimSpace(word))
		if !slices.Contains(timeline.Installers(), installer) {
			return fmt.Errorf("use one or more of: %s", i.Type())
		}
		*i = append(*i, installer)
	}
	return nil
}

func installerNames(all []timeline.Installer) []string {
	names := make([]string, len(all))
	for i, installer := range all {
		names[i] = string(installer)
	}
	return names
}

// ignores is the --ignore flag.
type ignores []lint.Ignore

func (i *ignores) Type() string   { return "RULE[:Kind/name]" }
func (i *ignores) String() string { return "" }

func (i *ignores) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		ignore, err := lint.ParseIgnore(item)
		if err != nil {
			return err
		}
		*i = append(*i, ignore)
	}
	return nil
}
