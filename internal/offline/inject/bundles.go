package inject

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// removeBundles takes out the caBundles that Slipway publishes, and the requests for cert-manager's.
func (e *editor) removeBundles() {
	listed := map[*model.Object]bool{}
	for _, t := range e.Targets {
		switch {
		case !e.publishes(t):
			e.refuseIfStranded(t)
		case !t.Nested:
			listed[t.Object] = true
			e.edit(t.Object, "removed what stood in for the caBundle", func(root *yaml.Node) bool { return e.clearBundles(t, root) })
		case t.Object.Is("", "ConfigMap"):
			e.edit(t.Object, "removed cert-manager's annotation from "+t.Ref.String(), func(root *yaml.Node) bool {
				return e.clearNested(t, root)
			})
		}
	}
	for _, o := range e.Objects {
		if e.asksCertManager(o) {
			e.edit(o, "removed cert-manager's annotation", func(root *yaml.Node) bool { return e.clearAnnotations(root, listed[o]) })
		}
	}
	for _, b := range e.config.CABundles {
		for _, o := range e.Named(e.Resolve(b.Ref())) {
			if b.Object.Resource == ref.ConfigMap {
				if o.Data[b.Key] != "" {
					e.needsConsentToWipe(o, "its key "+b.Key+" holds a value")
				}
				e.edit(o, "removed "+b.Key, func(root *yaml.Node) bool { return deleteWithParent(root, "data", b.Key) })
			}
		}
	}
}

func (e *editor) publishes(t model.Target) bool {
	return slices.ContainsFunc(e.config.CABundles, func(b config.CABundle) bool { return b.Ref() == t.Ref })
}

// certificateFor returns the config's certificate for a server, if it has one.
func (e *editor) certificateFor(call manifest.Call) *config.Certificate {
	for i, cert := range e.config.Certificates {
		if cert.Allows(config.Server) && model.Covers(model.ServerNames(cert, e.Home, e.config.ClusterDomain), call.Host()) {
			return &e.config.Certificates[i]
		}
	}
	return nil
}

// refuseIfStranded finds a target that the config leaves out, though the source of its caBundle has been removed.
func (e *editor) refuseIfStranded(t model.Target) {
	var lost *model.Object
	if c := e.InjectedFrom(t.Annotations); c != nil && e.removed[c.Object] {
		lost = c.Object
	} else if c := e.PatchedBy(t.Ref); c != nil && e.removed[c.Object] {
		lost = c.Object
	}
	for _, call := range t.Calls {
		if cert := e.certificateFor(call); lost == nil && cert != nil && call.Bundle == manifest.Filled {
			lost = e.reissued[e.Resolve(cert.Ref())]
		}
	}
	if lost != nil && !e.removed[t.Object] {
		e.refuse(problem.Invalid(t.Ref.String(),
			"its caBundle comes from %s, which the config replaces, and nothing would give it the new one", lost).
			Fix("add it to caBundles"))
	}
}

// clearBundles leaves the webhooks that someone else's certificate serves, as a run does.
func (e *editor) clearBundles(t model.Target, root *yaml.Node) (changed bool) {
	var clients []*yaml.Node
	switch t.Ref.Resource {
	case ref.APIService:
		clients = append(clients, yamldoc.Get(root, "spec"))
	case ref.CRD:
		clients = append(clients, yamldoc.Get(root, "spec", "conversion", "webhook", "clientConfig"))
	default:
		for _, webhook := range yamldoc.Items(yamldoc.Get(root, "webhooks")) {
			clients = append(clients, yamldoc.Get(webhook, "clientConfig"))
		}
	}
	for i, call := range t.Calls[:min(len(t.Calls), len(clients))] {
		if cert := e.certificateFor(call); cert != nil {
			// Consent to the removal of a template's Secret covers the bundle that goes with it.
			if maker := e.reissued[e.Resolve(cert.Ref())]; call.Bundle == manifest.Filled && (maker == nil || maker.Secret == nil) {
				e.needsConsentToWipe(t.Object, "its caBundle holds a certificate")
			}
			changed = yamldoc.Delete(clients[i], "caBundle") || changed
			changed = call.Insecure && yamldoc.Delete(clients[i], "insecureSkipTLSVerify") || changed
		}
	}
	return changed
}

// clearNested edits a target whose manifest is a ConfigMap's text.
func (e *editor) clearNested(t model.Target, configMap *yaml.Node) (changed bool) {
	for _, entry := range yamldoc.Entries(yamldoc.Get(configMap, "data")) {
		documents, _ := manifest.ParseDocuments(manifest.File{}, []byte(entry.Value.Value)) // other text holds no target
		pieces, isEdited := make([]piece, len(documents)), false
		for i, d := range documents {
			pieces[i].text = d.Text
			if len(d.Objects) != 1 || d.HasOthers || d.Objects[0].Kind != t.Ref.Resource.Kind || d.Objects[0].Name != t.Ref.Name {
				continue
			}
			root := yamldoc.Copy(d.Objects[0].Node)
			hadBundle, hadAnnotation := e.clearBundles(t, root), e.clearAnnotations(root, true)
			if text, err := yamldoc.Encode(root); err == nil && (hadBundle || hadAnnotation) {
				pieces[i].text, isEdited = text, true
			}
		}
		if isEdited {
			entry.Value.Value, entry.Value.Style, changed = string(join(pieces)), yaml.LiteralStyle, true
		}
	}
	return changed
}

func (e *editor) asksCertManager(o *model.Object) bool {
	return o.Annotations[model.InjectFrom]+o.Annotations[model.InjectFromSecret]+o.Annotations[model.InjectAPIServer] != "" ||
		slices.ContainsFunc(e.Targets, func(t model.Target) bool { return t.Nested && t.Object == o })
}

// clearAnnotations removes those that name a removed Certificate, at any depth, or all of a target's own.
func (e *editor) clearAnnotations(root *yaml.Node, isTarget bool) (changed bool) {
	yamldoc.Walk(root, func(_ string, parent *yaml.Node) {
		annotations := yamldoc.Get(parent, "annotations")
		if annotations == nil {
			return
		}
		source := e.InjectedFrom(yamldoc.Decode[map[string]string](annotations))
		if source != nil && e.removed[source.Object] || isTarget && parent == yamldoc.Get(root, "metadata") {
			for _, key := range []string{model.InjectFrom, model.InjectFromSecret, model.InjectAPIServer} {
				changed = deleteWithParent(parent, "annotations", key) || changed
			}
		}
	})
	return changed
}

// deleteWithParent leaves no empty map behind, which an installer would take for a wish to have none.
func deleteWithParent(node *yaml.Node, parent, key string) bool {
	entries := yamldoc.Get(node, parent)
	deleted := yamldoc.Delete(entries, key)
	if deleted && len(entries.Content) == 0 {
		yamldoc.Delete(node, parent)
	}
	return deleted
}
