// Package lint finds install deadlocks in rendered manifests. It does no I/O.
//
// A rule is a function from a timeline, which holds the model of the chart, to verdicts. The files rule_*.go have
// them, and explain.go puts the needs that a timeline misses into words. finding.go joins verdicts of one cause.
package lint

import (
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/needs"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// Options say how the manifests will be installed.
type Options struct {
	// For lists the installers to check. If it is empty, the manifests decide.
	For []timeline.Installer
	// Namespace is where objects go that name none. It may be empty.
	Namespace string
	Ignore    []Ignore
}

// A check judges one timeline for what is not a need.
type check func(*timeline.Timeline) []verdict

func checks(g *needs.Graph, op timeline.Operation) []check {
	withNeeds := func(rule func(*needs.Graph, *timeline.Timeline) []verdict) check {
		return func(t *timeline.Timeline) []verdict { return rule(g, t) }
	}
	switch op {
	case timeline.Install:
		return []check{
			withNeeds(cycles), holds, jobNeverEnds,
			webhookBlocksOwnPods, webhookBlocksBootstrap, withNeeds(webhookBlocksObject), resourceBeforeWebhook,
			crdTwoOwners, resourceBeforeCRD, certManagerAssumed, slipwayInvalidConfig, slipwayMissingObject,
			brokenChains, claimWaitsForPod,
		}
	case timeline.Upgrade:
		return []check{
			jobImmutable, jobTTL, jobNameChanges, jobNeverEnds, webhookBlocksHook,
			placeholderCABundle, placeholderSecret, certificateFromTemplate, jobJoinsService, hookBlocksRetry,
		}
	}
	return []check{jobNeverEnds}
}

// Check returns the findings, errors first.
func Check(objects []*manifest.Object, options Options) []Finding {
	chart, found := model.New(objects, options.Namespace), newFindings(options.Ignore)
	g := needs.New(chart)
	for _, r := range chart.Releases {
		for _, installer := range timeline.Choose(r, options.For) {
			for t := range timeline.Of(chart, r, installer) {
				unmetNeeds(g, t, func(v verdict) { found.add(v, installer) })
				for _, check := range checks(g, t.Operation) {
					for _, v := range check(t) {
						found.add(v, installer)
					}
				}
			}
		}
	}
	return found.list()
}

// Errors counts the findings that are certain.
func Errors(all []Finding) int {
	return len(kit.Filter(all, func(f Finding) bool { return f.Severity == Error }))
}
