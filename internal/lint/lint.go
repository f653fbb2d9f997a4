// Package lint finds install deadlocks in rendered manifests. It sorts the
// objects into releases, works out when each installer applies each object, and
// runs rules over the result. It does no I/O.
package lint

import "github.com/slipway-k8s/slipway/internal/lint/manifest"

// Installer is a tool that applies manifests.
type Installer string

// The installers.
const (
	ArgoCD Installer = "argocd"
	Helm   Installer = "helm"
	Flux   Installer = "flux"
)

// Installers lists them all, in the order in which findings name them.
func Installers() []Installer { return []Installer{ArgoCD, Helm, Flux} }

// Options say how the manifests will be installed.
type Options struct {
	// For lists the installers to check. If it is empty, the manifests decide.
	For []Installer
	// Namespace is where objects go that name none. It may be empty.
	Namespace string
}

// Rule is a stable name: users put it in annotations and scripts.
type Rule string

// The rules. docs/lint.md describes each.
const (
	JobRunsTooLate         Rule = "job-runs-too-late"
	NeedsLaterObject       Rule = "needs-later-object"
	JobImmutable           Rule = "job-immutable"
	JobTTLReruns           Rule = "job-ttl-reruns"
	HookTTLZero            Rule = "hook-ttl-zero"
	WebhookBlocksOwnPods   Rule = "webhook-blocks-own-pods"
	WebhookBlocksBootstrap Rule = "webhook-blocks-bootstrap"
	WebhookBlocksObject    Rule = "webhook-blocks-object"
	PlaceholderCABundle    Rule = "placeholder-ca-bundle"
	PlaceholderSecret      Rule = "placeholder-secret"
	CRDTwoOwners           Rule = "crd-two-owners"
	ResourceBeforeCRD      Rule = "resource-before-crd"
	ResourceBeforeWebhook  Rule = "resource-before-webhook"
	SlipwayInvalidConfig   Rule = "slipway-invalid-config"
	SlipwayWrongWave       Rule = "slipway-wrong-wave"
	SlipwayMissingObject   Rule = "slipway-missing-object"
)

// A check judges one release under one installer.
type check func(*install) []verdict

func checks() []check {
	return []check{
		jobRunsTooLate, needsLaterObject, needsLaterService,
		jobImmutable, jobTTL,
		webhookBlocksOwnPods, webhookBlocksBootstrap, webhookBlocksObject,
		placeholderCABundle, placeholderSecret,
		crdTwoOwners, resourceBeforeCRD, resourceBeforeWebhook,
		slipwayInvalidConfig, slipwayTooEarly, slipwayTooLate, slipwayMissingObject,
	}
}

// Check returns the findings, errors first.
func Check(objects []*manifest.Object, options Options) []Finding {
	var found findings
	w := newWorld(objects, options.Namespace)
	for _, r := range w.releases {
		for _, installer := range r.installers(options.For) {
			in := newInstall(w, r, installer)
			for _, check := range checks() {
				for _, v := range check(in) {
					found.add(v, installer)
				}
			}
		}
	}
	return found.merged()
}

// Errors counts the findings that are certain.
func Errors(all []Finding) int {
	return len(filter(all, func(f Finding) bool { return f.Severity == Error }))
}
