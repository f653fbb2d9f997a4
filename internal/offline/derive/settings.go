package derive

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// setting is a flag, with its dashes, or a variable.
type setting struct{ name, value string }

func (s setting) String() string { return strings.TrimSuffix(s.name+"="+s.value, "=") }

// flagsOf also finds the flags inside a shell's script.
func flagsOf(c *corev1.Container) []setting {
	var flags []setting
	argv := strings.Fields(strings.Join(slices.Concat(c.Command, c.Args), " "))
	for i, arg := range argv {
		name, value, joined := strings.Cut(arg, "=")
		if !strings.HasPrefix(name, "-") {
			continue
		}
		if !joined && i+1 < len(argv) && !strings.HasPrefix(argv[i+1], "-") {
			value = argv[i+1]
		}
		flags = append(flags, setting{name, strings.Trim(value, `"'\`)})
	}
	return flags
}

func settingsOf(c *corev1.Container) []setting {
	all := flagsOf(c)
	for _, env := range c.Env {
		if env.Value != "" {
			all = append(all, setting{env.Name, env.Value})
		}
	}
	return all
}

var word = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)

// says reports whether a name, in any of the usual styles, has one of the words.
func says(name string, words ...string) bool {
	return slices.ContainsFunc(word.FindAllString(name, -1), func(w string) bool { return slices.Contains(words, strings.ToLower(w)) })
}

// Rotator is a workload that renews its certificate by itself, with the setting that says so.
type Rotator struct {
	Workload *manifest.Object
	Setting  string
}

// Rotators returns those that use a Secret.
func (r *Release) Rotators(secret ref.Ref) (all []Rotator) {
	for _, workload := range r.workloadsUsing(secret) {
		for _, c := range workload.Pod.Containers() {
			for _, s := range settingsOf(c) {
				on, err := strconv.ParseBool(s.value)
				if s.value == "" {
					on, err = true, nil
				}
				if err == nil && says(s.name, "cert", "certs", "certificate") && says(s.name, "rotation", "rotator") && on != says(s.name, "disable", "no") {
					all = append(all, Rotator{workload, s.String()})
				}
			}
		}
	}
	return all
}

// writesWebhooks reports whether the manifests let a workload write webhook configurations.
func (r *Release) writesWebhooks(workload *manifest.Object) bool {
	const rbac = "rbac.authorization.k8s.io"
	for _, binding := range r.OfResource(rbac, "clusterrolebindings", "") {
		for _, subject := range binding.Binding.Subjects {
			if subject.Name != workload.Pod.Account() || !manifest.SameNamespace(subject.Namespace, workload.Namespace) {
				continue
			}
			for _, role := range r.Find(rbac, "ClusterRole", "", binding.Binding.RoleRef.Name) {
				if r.grantsWebhooks(role) {
					return true
				}
			}
		}
	}
	return false
}

func (r *Release) grantsWebhooks(role *manifest.Object) bool {
	rules := slices.Clone(role.Rules)
	if aggregation := yamldoc.Decode[struct{ AggregationRule rbacv1.AggregationRule }](role.Node).AggregationRule; aggregation.ClusterRoleSelectors != nil {
		for _, part := range r.OfResource(role.Group, role.Plural, "") {
			for _, selector := range aggregation.ClusterRoleSelectors {
				if labels.SelectorFromValidatedSet(selector.MatchLabels).Matches(labels.Set(part.Labels)) {
					rules = append(rules, part.Rules...)
				}
			}
		}
	}
	return slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
		return says(strings.Join(rule.Resources, " "), ref.ValidatingWebhook.Plural, ref.MutatingWebhook.Plural) &&
			says(strings.Join(rule.Verbs, " "), "create", "update", "patch")
	})
}
