package cluster

import (
	"os"
	"strings"
)

// HelmVersion is a Helm program.
type HelmVersion string

// The Helm programs.
const (
	Helm3 HelmVersion = "helm3"
	Helm4 HelmVersion = "helm4"
)

// Helm is the test's release of a chart.
type Helm struct {
	app     *App
	program HelmVersion
	chart   string
}

// Helm returns the release of a chart, such as "examples/quickstart/chart". It installs nothing yet.
func (a *App) Helm(program HelmVersion, chart string) *Helm {
	a.t.Helper()
	h := &Helm{app: a, program: program, chart: "./" + chart}
	if _, err := os.Stat(a.Path(chart + "/charts")); err != nil && strings.Contains(a.Read(chart+"/Chart.yaml"), "dependencies:") {
		_, err := h.Run("dependency", "build", h.chart)
		a.Check(err)
	}
	return h
}

// Run runs Helm in the namespace.
func (h *Helm) Run(args ...string) (string, error) {
	return h.app.Run(string(h.program), append([]string{"--namespace", h.app.Namespace}, args...)...)
}

// Install installs or upgrades the release, and waits for its workloads and Jobs.
func (h *Helm) Install(args ...string) {
	h.app.t.Helper()
	h.app.Check(h.TryInstall(args...))
}

// TryInstall is Install for a release that may fail. Pass a short --timeout if it should hang.
func (h *Helm) TryInstall(args ...string) error {
	install := []string{"upgrade", "--install", h.app.Namespace, h.chart, "--wait", "--wait-for-jobs", "--timeout", patience.String()}
	_, err := h.Run(append(install, args...)...)
	return err
}

// Rollback goes back to a revision, and waits for its workloads and Jobs.
func (h *Helm) Rollback(revision string) {
	h.app.t.Helper()
	_, err := h.Run("rollback", h.app.Namespace, revision, "--wait", "--wait-for-jobs", "--timeout", patience.String())
	h.app.Check(err)
}

// Template renders the release.
func (h *Helm) Template(args ...string) string {
	h.app.t.Helper()
	manifests, err := h.Run(append([]string{"template", h.app.Namespace, h.chart}, args...)...)
	h.app.Check(err)
	return manifests
}
