package lint

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// Rule is a stable name: users put it in annotations and scripts.
type Rule string

// The rules. docs/lint.md describes each.
const (
	NeedsLaterObject        Rule = "needs-later-object"
	NeedsDeletedObject      Rule = "needs-deleted-object"
	HookRecreated           Rule = "hook-recreated"
	JobRunsTooLate          Rule = "job-runs-too-late"
	UpgradeBeforeBootstrap  Rule = "upgrade-before-bootstrap"
	PodsRaceMigration       Rule = "pods-race-migration"
	JobRacesServer          Rule = "job-races-server"
	WaitCycle               Rule = "wait-cycle"
	JobImmutable            Rule = "job-immutable"
	JobTTLReruns            Rule = "job-ttl-reruns"
	HookTTLZero             Rule = "hook-ttl-zero"
	JobNameChanges          Rule = "job-name-changes"
	JobNeverEnds            Rule = "job-never-ends"
	WebhookBlocksOwnPods    Rule = "webhook-blocks-own-pods"
	WebhookBlocksBootstrap  Rule = "webhook-blocks-bootstrap"
	WebhookBlocksObject     Rule = "webhook-blocks-object"
	ResourceBeforeWebhook   Rule = "resource-before-webhook"
	PlaceholderCABundle     Rule = "placeholder-ca-bundle"
	PlaceholderSecret       Rule = "placeholder-secret"
	CertificateFromTemplate Rule = "certificate-from-template"
	CertManagerAssumed      Rule = "cert-manager-assumed"
	WebhookHasNoServer      Rule = "webhook-has-no-server"
	CertificateLacksName    Rule = "certificate-lacks-name"
	CABundleNeverSet        Rule = "ca-bundle-never-set"
	CABundleTwoWriters      Rule = "ca-bundle-two-writers"
	JobJoinsService         Rule = "job-joins-service"
	HookBlocksRetry         Rule = "hook-blocks-retry"
	ClaimWaitsForPod        Rule = "claim-waits-for-pod"
	CRDTwoOwners            Rule = "crd-two-owners"
	ResourceBeforeCRD       Rule = "resource-before-crd"
	SlipwayInvalidConfig    Rule = "slipway-invalid-config"
	SlipwayWrongWave        Rule = "slipway-wrong-wave"
	SlipwayMissingObject    Rule = "slipway-missing-object"
	HoldNeverReleased       Rule = "hold-never-released"
	HoldBlocksMigration     Rule = "hold-blocks-migration"
)

var summaries = map[Rule]string{
	NeedsLaterObject:        "Something that a pod needs is applied only after it.",
	NeedsDeletedObject:      "Something that a pod needs has been deleted by then.",
	HookRecreated:           "A hook is deleted and made again while pods use it.",
	JobRunsTooLate:          "A Job runs only after the pods that wait for it.",
	UpgradeBeforeBootstrap:  "A migration runs before the Job that creates the schema.",
	PodsRaceMigration:       "Nothing holds new pods back while a migration runs.",
	JobRacesServer:          "A Job that does not retry starts together with its server.",
	WaitCycle:               "Pods and Jobs wait for each other.",
	JobImmutable:            "An upgrade tries to change a Job's pod template.",
	JobTTLReruns:            "A Job deletes itself, and the installer makes it again.",
	HookTTLZero:             "A hook can vanish before Argo CD sees it finish.",
	JobNameChanges:          "A Job is named after the time of rendering.",
	JobNeverEnds:            "A sidecar keeps a Job from completing.",
	WebhookBlocksOwnPods:    "A webhook must admit the pods that serve it.",
	WebhookBlocksBootstrap:  "A webhook blocks the Job that gives it its certificate.",
	WebhookBlocksObject:     "An object is sent to a webhook that cannot answer.",
	ResourceBeforeWebhook:   "Flux may apply a custom resource before its webhook answers.",
	PlaceholderCABundle:     "An installer writes a placeholder over a caBundle.",
	PlaceholderSecret:       "An installer writes a placeholder over a Secret's data.",
	CertificateFromTemplate: "Each render holds a new CA or certificate.",
	CertManagerAssumed:      "The manifests leave to cert-manager what Slipway's config also does.",
	WebhookHasNoServer:      "The API server calls a Service with no pods behind it.",
	CertificateLacksName:    "A server's certificate lacks the name that the API server checks.",
	CABundleNeverSet:        "Nothing gives the API server the CA of a private certificate.",
	CABundleTwoWriters:      "OpenShift is asked for a caBundle that something else also writes.",
	JobJoinsService:         "A Service sends an application's requests to a Job's pod.",
	HookBlocksRetry:         "A failed hook stays, and stops Helm's next upgrade.",
	ClaimWaitsForPod:        "Argo CD waits for a claim that is bound only once a later pod exists.",
	CRDTwoOwners:            "Two installs own one CRD.",
	ResourceBeforeCRD:       "A custom resource is applied before its CRD.",
	SlipwayInvalidConfig:    "Slipway's config has a mistake.",
	SlipwayWrongWave:        "Slipway's Job is applied too early or too late.",
	SlipwayMissingObject:    "Slipway's config names an object that the manifests lack.",
	HoldNeverReleased:       "No Job opens the key that held pods wait for.",
	HoldBlocksMigration:     "Slipway needs the pods that it holds.",
}

// Rules lists all rules, in the order of their names.
func Rules() []Rule { return slices.Sorted(maps.Keys(summaries)) }

// IgnoreAnnotation lists, with commas between them, the rules to silence on an object.
const IgnoreAnnotation = "slipway/lint-ignore"

// Ignore silences a rule: everywhere, or if Kind is set, on that object.
type Ignore struct {
	Rule       Rule
	Kind, Name string
}

// ParseIgnore reads RULE or RULE:Kind/name.
func ParseIgnore(text string) (Ignore, error) {
	rule, object, narrowed := strings.Cut(strings.TrimSpace(text), ":")
	kind, name, _ := strings.Cut(object, "/")
	if narrowed && (kind == "" || name == "") {
		return Ignore{}, fmt.Errorf("%q is not Kind/name", object)
	}
	return Ignore{Rule(strings.ToLower(rule)), kind, name}, checkRule(rule)
}

func checkRule(name string) error {
	const longest = 64
	rule := Rule(strings.ToLower(name))
	if summaries[rule] != "" {
		return nil
	}
	distance := func(other Rule) int {
		return levenshtein.ComputeDistance(string(other), string(rule[:min(len(rule), longest)]))
	}
	return fmt.Errorf("there is no rule %q; did you mean %s?", name,
		slices.MinFunc(Rules(), func(a, b Rule) int { return distance(a) - distance(b) }))
}

// CheckAnnotations refuses a misspelt rule in an IgnoreAnnotation, which would silence nothing.
func CheckAnnotations(objects []*manifest.Object) error {
	var errs []error
	for _, o := range objects {
		for _, name := range model.Words(o.Annotations[IgnoreAnnotation]) {
			if err := checkRule(name); err != nil {
				at := fmt.Sprintf("%s:%d", o.Source.File.Name, o.Source.Line)
				errs = append(errs, problem.Invalid(at, "%s of %s: %w", IgnoreAnnotation, plain(o.String()), err))
			}
			if len(errs) == maxObjects {
				return errors.Join(errs...)
			}
		}
	}
	return errors.Join(errs...)
}
