package lint

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lint/manifest"
)

// world is the whole input, sorted into releases.
type world struct {
	index
	releases []*release
	// jobs are the Slipway Jobs of all releases.
	jobs         []*slipwayJob
	guards       []guard
	applications []*manifest.Application
	// definitions are the CRDs, by the group and kind that they define.
	definitions map[groupKind][]*object
}

type groupKind struct{ group, kind string }

// release is a set of objects that one installer applies together.
type release struct {
	index
	// owner is the Flux Kustomization or HelmRelease. The objects that no owner claims form one release without.
	owner *object
	// dependsOn are the releases that it names so, and checked those whose health is part of its own.
	dependsOn, checked []*release
	// ready holds the releases that Flux has found ready before it applies this one.
	ready map[*release]bool
}

// claim is an object, and what its release does to it on the way to the cluster.
type claim struct {
	*manifest.Object
	// namespace overrides the object's own, and fallback stands in for it.
	namespace, fallback string
	edited              bool
}

func newWorld(objects []*manifest.Object, namespace string) *world {
	files := newTree(objects)
	owners := distinctOwners(files.applied)
	w := &world{definitions: map[groupKind][]*object{}}
	crds := map[groupKind]*manifest.CRD{}
	for _, o := range objects {
		if o.CRD != nil {
			crds[groupKind{o.CRD.Group, o.CRD.Names.Kind}] = o.CRD
		}
	}

	claimed := map[*manifest.Object]*object{}
	for _, owner := range owners {
		r := &release{}
		for _, c := range files.claims(owner.Object) {
			claimed[c.Object] = w.add(r, c, crds)
		}
		w.releases = append(w.releases, r)
	}
	rest := &release{}
	namespace = cmp.Or(namespace, webhookNamespace(objects), podNamespace(objects))
	for _, c := range files.applied {
		if claimed[c.Object] == nil {
			c.fallback = namespace
			claimed[c.Object] = w.add(rest, c, crds)
		}
	}
	for i, owner := range owners {
		w.releases[i].owner = claimed[owner.Object]
	}
	w.releases = append(w.releases, rest)
	orderReleases(w.releases)
	w.jobs, w.guards = slipwayJobs(w), findGuards(w)
	return w
}

// distinctOwners returns the Kustomizations and HelmReleases. One that a
// repository repeats word for word, for each of its clusters, counts once.
func distinctOwners(claims []claim) []claim {
	seen := map[string][]claim{}
	return filter(claims, func(c claim) bool {
		if c.Kustomization == nil && c.HelmRelease == nil {
			return false
		}
		key := c.Namespace + "/" + c.Name
		repeated := slices.ContainsFunc(seen[key], func(other claim) bool {
			return reflect.DeepEqual(c.Kustomization, other.Kustomization) && reflect.DeepEqual(c.HelmRelease, other.HelmRelease)
		})
		if !repeated {
			seen[key] = append(seen[key], c)
		}
		return !repeated
	})
}

func (w *world) add(r *release, c claim, crds map[groupKind]*manifest.CRD) *object {
	o := &object{Object: *c.Object, release: r, edited: c.edited, plural: plural(c.Kind), clusterWide: isClusterWide(c.Kind)}
	if crd := crds[groupKind{o.Group, o.Kind}]; crd != nil {
		o.plural, o.clusterWide = crd.Names.Plural, crd.Scope == "Cluster"
	}
	if o.Namespace = cmp.Or(c.namespace, o.Namespace, c.fallback); o.clusterWide {
		o.Namespace = ""
	}
	r.add(o)
	w.index.add(o)
	if o.CRD != nil {
		key := groupKind{o.CRD.Group, o.CRD.Names.Kind}
		w.definitions[key] = append(w.definitions[key], o)
	}
	if o.Application != nil {
		w.applications = append(w.applications, o.Application)
	}
	return o
}

// webhookNamespace finds the release's namespace where a chart has to spell it
// out: in a webhook that calls a Service which names none.
func webhookNamespace(objects []*manifest.Object) string {
	services := map[string]bool{}
	for _, o := range objects {
		if o.Is("", "Service") && o.Namespace == "" {
			services[o.Name] = true
		}
	}
	for _, o := range objects {
		for _, webhook := range o.Webhooks {
			if service := webhook.ClientConfig.Service; services[service.Name] {
				return service.Namespace
			}
		}
	}
	return ""
}

// podNamespace takes the one namespace in which a chart says that its pods run to be the release's.
func podNamespace(objects []*manifest.Object) string {
	found := ""
	for _, o := range objects {
		if o.Pod == nil || !o.Source.InTemplates() || o.Namespace == "" || o.Namespace == "kube-system" {
			continue
		}
		if found != "" && found != o.Namespace {
			return ""
		}
		found = o.Namespace
	}
	return found
}

// installers returns those of the wanted installers that may apply the release.
func (r *release) installers(wanted []Installer) []Installer {
	possible := Installers()
	if r.owner != nil {
		possible = []Installer{Flux}
	} else if len(wanted) == 0 {
		return likelyInstallers(r.objects)
	}
	return filter(possible, func(i Installer) bool { return len(wanted) == 0 || slices.Contains(wanted, i) })
}

// likelyInstallers leaves out the installers that the manifests were plainly not written for.
func likelyInstallers(objects []*object) []Installer {
	var argo, helm, flux bool
	for _, o := range objects {
		helm = helm || o.Source.Template != "" || o.Annotations[helmHook] != ""
		flux = flux || strings.HasSuffix(o.Group, ".toolkit.fluxcd.io")
		for key := range o.Annotations {
			argo = argo || strings.HasPrefix(key, "argocd.argoproj.io/")
			flux = flux || strings.HasPrefix(key, fluxPrefix)
		}
	}
	switch {
	case helm:
		return []Installer{ArgoCD, Helm}
	case argo && flux:
		return []Installer{ArgoCD, Flux}
	case argo:
		return []Installer{ArgoCD}
	case flux:
		return []Installer{Flux}
	}
	return Installers()
}
