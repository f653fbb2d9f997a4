package lint

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lint/manifest"
)

// tree is the input as files and folders, which is how Flux and kustomize name things.
type tree struct {
	files map[string][]*manifest.Object
	// children lists the files and folders in each folder.
	children   map[string][]string
	kustomizes map[string]*manifest.Kustomize
	// applied leaves out kustomize's own files: patches are not whole objects.
	applied []claim
	// rendered holds those of them that Helm rendered, by chart, and built those
	// that flux build marked, by the Kustomization's name.
	rendered, built map[string][]claim
}

func newTree(objects []*manifest.Object) *tree {
	t := &tree{
		files: map[string][]*manifest.Object{}, children: map[string][]string{}, kustomizes: map[string]*manifest.Kustomize{},
		rendered: map[string][]claim{}, built: map[string][]claim{},
	}
	for _, o := range objects {
		file := o.Source.File.Path
		if o.Kustomize != nil {
			t.kustomizes[path.Dir(file)] = o.Kustomize
		}
		if t.files[file] == nil {
			t.link(file)
		}
		t.files[file] = append(t.files[file], o)
	}
	listed, patches, edits := map[string]bool{}, map[string]bool{}, false
	for folder, k := range t.kustomizes {
		edits = edits || k.Edits.Any()
		for _, resource := range slices.Concat(k.Resources, k.Bases) {
			listed[path.Join(folder, resource)] = true
		}
		for _, patch := range k.Edits.PatchFiles() {
			patches[path.Join(folder, patch)] = true
		}
	}
	for _, o := range objects {
		file := o.Source.File.Path
		if o.Kustomize == nil && (listed[file] || t.kustomizes[path.Dir(file)] == nil && !patches[file] || isStdin(file)) {
			t.apply(claim{Object: o, edited: edits && listed[file]})
		}
	}
	return t
}

func (t *tree) apply(c claim) {
	t.applied = append(t.applied, c)
	if chart := c.Source.Chart(); chart != "" {
		t.rendered[chart] = append(t.rendered[chart], c)
	}
	if name := c.Labels[fluxPrefix+"name"]; name != "" {
		t.built[name] = append(t.built[name], c)
	}
}

func isStdin(file string) bool { return path.Base(file) == "-" }

func (t *tree) link(child string) {
	for parent := path.Dir(child); parent != child; child, parent = parent, path.Dir(parent) {
		known := t.children[parent] != nil
		t.children[parent] = append(t.children[parent], child)
		if known {
			return
		}
	}
}

// claims returns what a Kustomization or HelmRelease applies, as far as the input holds it.
func (t *tree) claims(owner *manifest.Object) []claim {
	if release := owner.HelmRelease; release != nil {
		rendered := slices.Clone(t.rendered[release.Chart])
		for i := range rendered {
			rendered[i].fallback = cmp.Or(release.TargetNamespace, owner.Namespace)
		}
		return rendered
	}
	built := filter(t.built[owner.Name], func(c claim) bool {
		return c.Object != owner && sameNamespace(c.Labels[fluxPrefix+"namespace"], owner.Namespace)
	})
	if len(built) > 0 {
		return built
	}
	spec := owner.Kustomization
	return t.build(t.locate(owner), claim{namespace: spec.TargetNamespace, edited: spec.Edits.Any()}, map[string]bool{})
}

// locate finds a Kustomization's folder. Its path starts at the repository's
// root, which is taken to be the outermost folder above it from which the path leads to input.
func (t *tree) locate(owner *manifest.Object) string {
	relative := path.Clean("/" + owner.Kustomization.Path)
	found := ""
	for root := path.Dir(owner.Source.File.Path); ; root = path.Dir(root) {
		if folder := path.Join(root, relative); t.children[folder] != nil && (relative != "/" || t.kustomizes[folder] != nil) {
			found = folder
		}
		if root == path.Dir(root) {
			return found
		}
	}
}

// build collects a file, what a folder's kustomization.yaml lists, or without
// one, as Flux does, all that is in the folder.
func (t *tree) build(at string, outer claim, seen map[string]bool) []claim {
	if seen[at] || isStdin(at) {
		return nil
	}
	seen[at] = true
	var claims []claim
	for _, o := range t.files[at] {
		if outer.Object = o; o.Kustomize == nil {
			claims = append(claims, outer)
		}
	}
	next := t.children[at]
	if k := t.kustomizes[at]; k != nil {
		outer.namespace, outer.edited = cmp.Or(outer.namespace, k.Namespace), outer.edited || k.Edits.Any()
		next = nil
		for _, resource := range slices.Concat(k.Resources, k.Bases) {
			if !strings.Contains(resource, "://") {
				next = append(next, path.Join(at, resource))
			}
		}
	}
	for _, child := range next {
		claims = append(claims, t.build(child, outer, seen)...)
	}
	return claims
}
