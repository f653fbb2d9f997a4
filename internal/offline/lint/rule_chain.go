package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// BreaksChain reports whether a finding of the rule keeps the API server from a server that it calls.
func (r Rule) BreaksChain() bool {
	return r == WebhookHasNoServer || r == CertificateLacksName || r == CABundleNeverSet || r == CABundleTwoWriters
}

// brokenChains follows each call of the API server from its Service, through the pods and their Secret, to the names and the caBundle.
func brokenChains(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, o := range kit.Filter(t.Objects, func(o *model.Object) bool { return len(o.Calls) > 0 }) {
		target := model.Target{Ref: o.Ref(), Annotations: o.Annotations, Object: o}
		verdicts = append(verdicts, twoWriters(t.Chart, target)...)
		for _, call := range kit.Filter(o.Calls, func(c manifest.Call) bool {
			return c.Service.Name != "" && !strings.Contains(c.Host(), "$")
		}) {
			switch chain := t.Chart.Follow(target, call); {
			case len(chain.Servers) == 0:
				verdicts = append(verdicts, noServer(t.Chart, o, call)...)
			case !call.Insecure:
				verdicts = append(verdicts, lacksName(t.Chart, target, call, chain)...)
				verdicts = append(verdicts, neverSet(t.Chart, target, call, chain)...)
			}
		}
	}
	return verdicts
}

// noServer passes over a Service that the input lacks altogether: that is taken to be in the cluster.
func noServer(chart *model.Chart, target *model.Object, call manifest.Call) []verdict {
	services := chart.FindNear(target, "", "Service", call.Service.Namespace, call.Service.Name)
	elsewhere := chart.FindNear(target, "", "Service", "", call.Service.Name)
	v := verdict{rule: WebhookHasNoServer, inferred: true}
	switch {
	case len(services) == 0 && len(elsewhere) > 0:
		v.objects = []*model.Object{target, elsewhere[0]}
		v.why = fmt.Sprintf("The API server calls %s, but that Service is in the namespace %s.", call.Host(), elsewhere[0].Namespace)
		v.fix = "Correct the namespace in the clientConfig."
	case len(services) > 0 && len(services[0].Service.Selector) > 0 && chart.IsWhole:
		v.objects = []*model.Object{target, services[0]}
		v.why = fmt.Sprintf("The API server calls %s, whose selector matches no workload in the manifests.", services[0])
		v.fix = "Correct the selector. If an operator makes those pods, silence this rule."
	default:
		return nil
	}
	return []verdict{v}
}

func lacksName(chart *model.Chart, target model.Target, call manifest.Call, chain model.Chain) []verdict {
	trusted := kit.Filter(chain.Served, func(s model.Served) bool { return isTrusted(chart, target, call, s) })
	hasVariable := func(s model.Served) bool { return strings.Contains(strings.Join(s.Names, " "), "$") }
	if len(trusted) == 0 || len(chain.For(call)) > 0 || slices.ContainsFunc(trusted, hasVariable) {
		return nil
	}
	s := trusted[0]
	return []verdict{{
		rule: CertificateLacksName, objects: []*model.Object{target.Object, s.Maker},
		why: fmt.Sprintf("The API server calls %s, and %s serves Secret/%s, whose certificate lacks that name. Every call fails.",
			call.Host(), chain.Servers[0], s.Secret.Name),
		fix: fmt.Sprintf("Add %s to the names that %s gives it.", call.Host(), s.Maker),
		// A caBundle in the manifests may be for another of the pod's Secrets.
		inferred: s.Maker.Secret != nil,
	}}
}

// isTrusted reports whether the caBundle comes from where the certificate does.
func isTrusted(chart *model.Chart, target model.Target, call manifest.Call, s model.Served) bool {
	source, certgen := chart.InjectedFrom(target.Annotations), chart.PatchedBy(target.Ref)
	switch c := chart.CertificateOf(s.Secret); {
	case s.Maker.Slipway != nil:
		return slices.Contains(chart.Publishing(target.Ref), s.Maker.Slipway) &&
			kit.Every(target.Object.Calls, func(other manifest.Call) bool {
				return other.Service == call.Service
			})
	case s.Maker.Secret != nil:
		return call.Bundle == manifest.Filled && s.Maker.KeyPair().IsFromTemplate()
	case c != nil:
		return source != nil && (c == source || c.Parent != nil && (c.Parent == source || c.Parent == source.Parent))
	}
	return certgen != nil && certgen.Secret == s.Secret
}

func neverSet(chart *model.Chart, target model.Target, call manifest.Call, chain model.Chain) []verdict {
	if call.Bundle == manifest.Filled || hasWriter(chart, target, chain) {
		return nil
	}
	// Of cert-manager's annotations, only these two name something that the input can lack.
	named := cmp.Or(target.Annotations[model.InjectFrom], target.Annotations[model.InjectFromSecret])
	isStale, candidates := kit.HasAny(target.Publishers(), model.InjectFrom, model.InjectFromSecret), chain.For(call)
	if isStale && len(candidates) == 0 {
		candidates = chain.Served
	} else if !isStale && len(target.Publishers()) > 0 {
		return nil
	}
	for _, s := range candidates {
		v := verdict{rule: CABundleNeverSet, objects: []*model.Object{target.Object, s.Maker}, inferred: true}
		switch c := chart.CertificateOf(s.Secret); {
		case s.Maker.Slipway != nil:
			v.fix = "Add it to caBundles in Slipway's config."
		case c != nil && c.IsPrivate():
			v.fix = fmt.Sprintf("Annotate it with %s: %s/%s.", model.InjectFrom, cmp.Or(c.Namespace, call.Service.Namespace), c.Name)
		default:
			continue
		}
		v.why = fmt.Sprintf("%s serves Secret/%s, whose CA is private, and nothing gives that CA to the API server. Every call fails.",
			chain.Servers[0], s.Secret.Name)
		if isStale {
			v.why += fmt.Sprintf(" cert-manager's annotation names %s, which is not in the manifests.", named)
		}
		return []verdict{v}
	}
	return nil
}

// hasWriter reports whether something in the input writes a target's caBundle, or may.
func hasWriter(chart *model.Chart, target model.Target, chain model.Chain) bool {
	return chart.InjectedFrom(target.Annotations) != nil || len(chart.Publishing(target.Ref))+len(chart.Patchers(target.Ref.Name)) > 0 ||
		chart.PatchedBy(target.Ref) != nil ||
		len(target.Publishers()) == 0 && slices.ContainsFunc(chain.Servers, func(o *model.Object) bool {
			return chart.MayWrite(o, target.Ref)
		})
}

func twoWriters(chart *model.Chart, target model.Target) []verdict {
	v := verdict{rule: CABundleTwoWriters, objects: []*model.Object{target.Object},
		fix: "Remove the annotation " + model.InjectOpenShift + "."}
	switch jobs := chart.Publishing(target.Ref); {
	case !slices.Contains(target.Publishers(), model.InjectOpenShift):
		return nil
	case len(jobs) > 0:
		v.why = fmt.Sprintf("An annotation has OpenShift fill the caBundle, which %s also fills. The Job refuses to, on any cluster.",
			jobs[0])
	case len(target.Publishers()) > 1:
		v.why, v.inferred = "Annotations ask both cert-manager and OpenShift for the caBundle. On OpenShift they overwrite each other.",
			true
	default:
		return nil
	}
	return []verdict{v}
}
