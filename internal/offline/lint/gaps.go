package lint

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

// Gap is a reference that lint did not follow. What lies behind it was not checked.
type Gap struct {
	At Location
	// Why says what was not followed, and Fix how to have it checked. Many gaps share a Fix.
	Why, Fix string
}

// gap is a reference from an object to something that the input lacks.
type gap struct {
	from   *manifest.Object
	reason gapReason
	target string
}

type gapReason int

const (
	absentPath gapReason = iota
	remote
	unrendered
	application
	repeats
	unwanted
)

var (
	remoteBase = regexp.MustCompile(`://|^git@|^[\w-]+(\.[\w-]+)+/`)
	// credentials matches the parts of a URL that may hold a token.
	credentials = regexp.MustCompile(`[^/]*@|\?.*`)
)

// Gaps lists the paths, sources, charts and remote bases that the manifests refer to and the input lacks,
// and what Flux applies if it is not among the wanted installers.
func Gaps(objects []*manifest.Object, wanted ...Installer) []Gap {
	t := newTree(objects)
	var found []gap
	for _, owner := range t.owners {
		claims, gaps := t.claims(owner)
		if len(claims) > 0 && len(wanted) > 0 && !slices.Contains(wanted, Flux) {
			gaps = append(gaps, gap{owner, unwanted, ""})
		}
		found = append(found, filter(gaps, func(g gap) bool { return g.from == owner })...)
	}
	for _, o := range objects {
		switch {
		case o.Kustomize != nil:
			_, gaps := t.listed(o)
			found = append(found, gaps...)
		case o.Application != nil:
			for _, source := range append([]manifest.ApplicationSource{o.Application.Source}, o.Application.Sources...) {
				if name := cmp.Or(source.Chart, source.Path); name != "" && t.rendered[path.Base(name)] == nil {
					found = append(found, gap{o, application, name})
				}
			}
		}
	}
	all := make([]Gap, len(found))
	for i, g := range found {
		all[i] = g.describe()
	}
	slices.SortStableFunc(all, func(a, b Gap) int { return cmp.Compare(a.Fix, b.Fix) })
	return all
}

func (g gap) describe() Gap {
	d := Gap{At: (&object{Object: *g.from}).location()}
	switch g.reason {
	case absentPath:
		d.Why, d.Fix = "the path "+g.target+" is not in the input", "name the folder that holds it too, or the repository's root"
	case remote:
		d.Why, d.Fix = "the remote base "+g.shown()+" was not fetched", "pipe in the output of flux build kustomization or kustomize build"
	case unrendered:
		d.Why, d.Fix = "the chart "+g.target+" is not rendered in the input", "pipe in the output of helm template too, and name - among the inputs"
	case application:
		d.Why, d.Fix = "the source "+g.target+" of "+g.from.String()+" was not followed", "render each application and lint it by itself"
	case unwanted:
		d.Why, d.Fix = "what "+g.from.String()+" applies was not checked", "add flux to --for"
	case repeats:
		d.Why, d.Fix = fmt.Sprintf("%s was left out: releases share more than the limit of %d objects", g.from, maxRepeats), "lint fewer releases at a time"
	}
	d.Why = plain(d.Why)
	return d
}

func (g gap) shown() string { return credentials.ReplaceAllString(g.target, "") }

func (g gap) folder() string { return path.Base(path.Dir(g.from.Source.File.Path)) }

// text is all that tells what lies behind a gap: its target, and the names of the Kustomization or folder of CRDs that refers to it.
func (g gap) text() string {
	if g.from.Kustomize == nil {
		return strings.ToLower(g.target + "/" + g.from.Name)
	}
	if !namesCRDs(g.folder()) {
		return strings.ToLower(g.target)
	}
	return strings.ToLower(g.target + "/" + path.Base(path.Dir(path.Dir(g.from.Source.File.Path))) + "/" + g.folder())
}

func (g gap) holdsCRDs() bool {
	isRemote := g.reason == remote || g.reason == absentPath && g.from.Kustomize == nil
	return isRemote && namesCRDs(g.text())
}

var namesCRDs = regexp.MustCompile(`(?i)crd|custom-resource-def`).MatchString

var crdWord = regexp.MustCompile(`^(\d+-)?(crds?-)?|(-v?\d+)?(-crds?)?(-v?\d+)?$`)

// names returns the words of a gap that could be a chart's name.
func (g gap) names() []string {
	var names []string
	for word := range strings.FieldsFuncSeq(g.text(), func(r rune) bool { return strings.ContainsRune("/._?= ", r) }) {
		names = append(names, word, crdWord.ReplaceAllString(word, ""))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
