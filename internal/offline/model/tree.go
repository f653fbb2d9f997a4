package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

// tree is the input as files and folders, which is how Flux and kustomize name things.
type tree struct {
	files map[string][]*manifest.Object
	// children lists the files and folders in each folder.
	children   map[string][]string
	kustomizes map[string]*manifest.Object
	// applied leaves out kustomize's own files: patches are not whole objects.
	applied []claim
	// rendered holds those of them that Helm rendered, by chart, and built those
	// that flux build marked, by the Kustomization's name.
	rendered, built map[string][]claim
	// owners are the Flux Kustomizations and HelmReleases.
	owners []*manifest.Object
	// top is the innermost folder that holds all files, and roots has the folder of each source that lint could place.
	top   string
	roots map[string]string
	// room is how many more claims lint will make.
	room int
}

// maxRepeats bounds how often, in all, objects are taken into one more release.
const maxRepeats = 100_000

// claim is an object, and what its release does to it on the way to the cluster.
type claim struct {
	*manifest.Object
	// namespace overrides the object's own, and fallback stands in for it.
	namespace, fallback string
	edited              bool
}

func newTree(objects []*manifest.Object) *tree {
	t := &tree{
		files: map[string][]*manifest.Object{}, children: map[string][]string{}, kustomizes: map[string]*manifest.Object{},
		rendered: map[string][]claim{}, built: map[string][]claim{}, roots: map[string]string{}, room: len(objects) + maxRepeats,
	}
	for _, o := range objects {
		file := o.Source.File.Path
		if o.Kustomize != nil {
			t.kustomizes[path.Dir(file)] = o
		}
		if t.files[file] == nil {
			t.link(file)
		}
		t.files[file] = append(t.files[file], o)
	}
	listed, patches, edits := map[string]bool{}, map[string]bool{}, false
	for folder, o := range t.kustomizes {
		k := o.Kustomize
		edits = edits || k.Any()
		for _, resource := range slices.Concat(k.Resources, k.Bases) {
			listed[path.Join(folder, resource)] = true
		}
		for _, patch := range k.PatchFiles() {
			patches[path.Join(folder, patch)] = true
		}
	}
	for _, o := range objects {
		file := o.Source.File.Path
		if o.Kustomize == nil && (listed[file] || t.kustomizes[path.Dir(file)] == nil && !patches[file] || isStdin(file)) {
			t.apply(claim{Object: o, edited: edits && listed[file]})
		}
	}
	t.findOwners()
	t.findRoots()
	return t
}

// findOwners counts an owner once that a repository repeats word for word, for each of its clusters.
func (t *tree) findOwners() {
	seen := map[string]bool{}
	for _, c := range kit.Filter(t.applied, func(c claim) bool { return c.Kustomization != nil || c.HelmRelease != nil }) {
		spec, _ := json.Marshal([]any{c.Namespace, c.Name, c.Kustomization, c.HelmRelease})
		if !seen[string(spec)] {
			seen[string(spec)], t.owners = true, append(t.owners, c.Object)
		}
	}
}

// findRoots places the sources. A path tells where its source is. One whose only path is ./ is taken to be
// the whole input if it is the source that flux bootstrap makes, or if there is no other.
func (t *tree) findRoots() {
	sources := map[string]bool{}
	for _, owner := range kit.Filter(t.owners, func(o *manifest.Object) bool { return o.Kustomization != nil }) {
		source := owner.Kustomization.SourceRef.Name
		if sources[source] = true; t.roots[source] == "" {
			t.roots[source] = t.rootOf(owner)
		}
	}
	for source := range sources {
		if t.roots[source] == "" && (source == "flux-system" || len(sources) == 1) {
			t.roots[source] = t.top
		}
	}
}

func (t *tree) apply(c claim) {
	t.applied = append(t.applied, c)
	if chart := c.Source.Chart(); chart != "" {
		t.rendered[chart] = append(t.rendered[chart], c)
	}
	if name := c.Labels[FluxPrefix+"name"]; name != "" {
		t.built[name] = append(t.built[name], c)
	}
}

func isStdin(file string) bool { return path.Base(file) == "-" }

func (t *tree) link(child string) {
	if !isStdin(child) {
		for t.top = cmp.Or(t.top, path.Dir(child)); !strings.HasPrefix(child, t.top+"/") && t.top != path.Dir(t.top); {
			t.top = path.Dir(t.top)
		}
	}
	for parent := path.Dir(child); parent != child; child, parent = parent, path.Dir(parent) {
		known := t.children[parent] != nil
		t.children[parent] = append(t.children[parent], child)
		if known {
			return
		}
	}
}

// claims returns what a Kustomization or HelmRelease applies as far as the input holds it, and where that ends.
func (t *tree) claims(owner *manifest.Object) (claims []claim, gaps []Gap) {
	if t.room <= 0 {
		why := fmt.Sprintf("%s was left out: releases share more than the limit of %d objects", owner, maxRepeats)
		return nil, []Gap{{From: owner, Why: why, Fix: "lint fewer releases at a time"}}
	}
	defer func() { t.room -= len(claims) }()
	if release := owner.HelmRelease; release != nil {
		claims = slices.Clone(t.rendered[release.Chart])
		for i := range claims {
			claims[i].fallback = cmp.Or(release.TargetNamespace, owner.Namespace)
		}
		if len(claims) == 0 {
			return nil, []Gap{unrendered(owner, release.Chart)}
		}
		return claims, nil
	}
	claims = kit.Filter(t.built[owner.Name], func(c claim) bool {
		return c.Object != owner && manifest.SameNamespace(c.Labels[FluxPrefix+"namespace"], owner.Namespace)
	})
	if len(claims) > 0 {
		return claims, nil
	}
	spec := owner.Kustomization
	if folder := t.locate(owner); folder != "" {
		b := builder{tree: t, seen: map[string]bool{}}
		b.build(folder, claim{namespace: spec.TargetNamespace, edited: spec.Any()})
		// An input that holds only the Kustomization's own file is not its repository.
		if len(b.gaps) > 0 || slices.ContainsFunc(b.claims, func(c claim) bool {
			return c.Kustomization == nil && c.Group != "source.toolkit.fluxcd.io"
		}) || !isRoot(spec.Path) {
			return b.claims, b.gaps
		}
	}
	target := cmp.Or(spec.Path, "./") + " of " + sourceName(spec.SourceRef)
	gap := absent(owner, target)
	gap.target = target
	return nil, []Gap{gap}
}

func sourceName(source manifest.Link) string {
	if source.Name == "" {
		return "its source"
	}
	return source.Kind + "/" + source.Name
}

func isRoot(folder string) bool { return path.Clean("/"+folder) == "/" }

// rootOf returns the outermost folder above a Kustomization from which its path leads to input.
func (t *tree) rootOf(owner *manifest.Object) (found string) {
	relative := path.Clean("/" + owner.Kustomization.Path)
	for root := path.Dir(owner.Source.File.Path); relative != "/"; root = path.Dir(root) {
		if t.children[path.Join(root, relative)] != nil {
			found = root
		}
		if root == path.Dir(root) {
			break
		}
	}
	return found
}

// locate returns a Kustomization's folder, if it is in the input.
func (t *tree) locate(owner *manifest.Object) string {
	spec := owner.Kustomization
	if isRoot(spec.Path) {
		return t.roots[spec.SourceRef.Name]
	}
	if root := t.rootOf(owner); root != "" {
		return path.Join(root, path.Clean("/"+spec.Path))
	}
	return ""
}

// builder collects what one Kustomization applies.
type builder struct {
	*tree
	seen   map[string]bool
	claims []claim
	gaps   []Gap
}

// build collects a file, what a folder's kustomization.yaml lists, or without
// one, as Flux does, all that is in the folder.
func (b *builder) build(at string, outer claim) {
	if b.seen[at] || isStdin(at) {
		return
	}
	b.seen[at] = true
	for _, o := range b.files[at] {
		if outer.Object = o; o.Kustomize == nil {
			b.claims = append(b.claims, outer)
		}
	}
	next := b.children[at]
	if o := b.kustomizes[at]; o != nil {
		var gaps []Gap
		outer.namespace, outer.edited = cmp.Or(outer.namespace, o.Kustomize.Namespace), outer.edited || o.Kustomize.Any()
		next, gaps = b.listed(o)
		b.gaps = append(b.gaps, gaps...)
	}
	for _, child := range next {
		b.build(child, outer)
	}
}

// listed parts what a kustomization.yaml lists into what the input holds and what it does not.
func (t *tree) listed(o *manifest.Object) (paths []string, gaps []Gap) {
	for _, resource := range slices.Concat(o.Kustomize.Resources, o.Kustomize.Bases, o.Kustomize.Components) {
		switch at := path.Join(path.Dir(o.Source.File.Path), resource); {
		case t.files[at] != nil || t.children[at] != nil:
			paths = append(paths, at)
		case remoteBase.MatchString(resource):
			why := "the remote base " + credentials.ReplaceAllString(resource, "") + " was not fetched"
			gaps = append(gaps, Gap{o, why, "pipe in the output of flux build kustomization or kustomize build", resource})
		default:
			gaps = append(gaps, absent(o, resource))
		}
	}
	for _, chart := range o.Kustomize.HelmCharts {
		gaps = append(gaps, unrendered(o, chart.Name))
	}
	return paths, gaps
}
