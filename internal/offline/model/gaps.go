package model

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

// Gap is a reference from an object to something that the input lacks.
type Gap struct {
	From *manifest.Object
	// Why says what was not followed, and Fix how to have it checked. Many gaps share a Fix.
	Why, Fix string
	// target is a path or an address that may hold CRDs.
	target string
}

func absent(from *manifest.Object, path string) Gap {
	return Gap{From: from, Why: "the path " + path + " is not in the input",
		Fix: "name the folder that holds it too, or the repository's root"}
}

func unrendered(from *manifest.Object, chart string) Gap {
	const fix = "pipe in the output of helm template too, and name - among the inputs"
	return Gap{From: from, Why: "the chart " + chart + " is not rendered in the input", Fix: fix}
}

var (
	remoteBase = lazy.MustCompile(`://|^git@|^[\w-]+(\.[\w-]+)+/`)
	// credentials matches the parts of a URL that may hold a token.
	credentials = lazy.MustCompile(`[^/]*@|\?.*`)
)

// Unfollowed lists the gaps of the input. Unless Flux is followed, what it applies is one too.
func Unfollowed(objects []*manifest.Object, followsFlux bool) []Gap {
	t := newTree(objects)
	var found []Gap
	for _, owner := range t.owners {
		claims, gaps := t.claims(owner)
		if len(claims) > 0 && !followsFlux {
			gaps = append(gaps, Gap{From: owner, Why: "what " + owner.String() + " applies was not checked", Fix: "add flux to --for"})
		}
		found = append(found, kit.Filter(gaps, func(g Gap) bool { return g.From == owner })...)
	}
	for _, o := range objects {
		switch {
		case o.Kustomize != nil:
			_, gaps := t.listed(o)
			found = append(found, gaps...)
		case o.Application != nil:
			for _, source := range append([]manifest.ApplicationSource{o.Application.Source}, o.Application.Sources...) {
				if name := cmp.Or(source.Chart, source.Path); name != "" && t.rendered[path.Base(name)] == nil {
					why := fmt.Sprintf("the source %s of %s was not followed", name, o)
					found = append(found, Gap{From: o, Why: why, Fix: "render each application and lint it by itself"})
				}
			}
		}
	}
	return found
}

// Shown is the target without credentials.
func (g Gap) Shown() string { return credentials.ReplaceAllString(g.target, "") }

// Folder is the name of the one that holds the reference.
func (g Gap) Folder() string { return path.Base(path.Dir(g.From.Source.File.Path)) }

// text is all that tells what lies behind a gap: its target, and the names of the Kustomization or folder of CRDs that refers to it.
func (g Gap) text() string {
	if g.From.Kustomize == nil {
		return strings.ToLower(g.target + "/" + g.From.Name)
	}
	if !guess.NamesCRDs(g.Folder()) {
		return strings.ToLower(g.target)
	}
	return strings.ToLower(g.target + "/" + path.Base(path.Dir(path.Dir(g.From.Source.File.Path))) + "/" + g.Folder())
}

func (g Gap) holdsCRDs() bool { return g.target != "" && guess.NamesCRDs(g.text()) }

var crdWord = lazy.MustCompile(`^(\d+-)?(crds?-)?|(-v?\d+)?(-crds?)?(-v?\d+)?$`)

// names returns the words of a gap that could be a chart's name.
func (g Gap) names() []string {
	var names []string
	for word := range strings.FieldsFuncSeq(g.text(), func(r rune) bool { return strings.ContainsRune("/._?= ", r) }) {
		names = append(names, word, crdWord.ReplaceAllString(word, ""))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ChartsNamedIn returns the HelmReleases whose chart's name stands in a gap.
func (ch *Chart) ChartsNamedIn(g Gap) []*Release {
	var charts []*Release
	for _, name := range g.names() {
		charts = append(charts, ch.charts[name]...)
	}
	return charts
}

// UnrenderedCharts returns the HelmReleases that appear to hold a group's CRDs, and whose objects are not in the input.
func (ch *Chart) UnrenderedCharts(group string) []*Release {
	return ch.chartsByGroup.Get(group, func() (charts []*Release) {
		for _, name := range guess.ChartNames(group) {
			charts = append(charts, kit.Filter(ch.charts[name], (*Release).isUnrendered)...)
		}
		return charts
	})
}
