// Package configgen draws random configs that both Slipway and its chart accept.
// Names come from small pools, so that one object is often named for several reasons.
package configgen

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/ref"
)

// Home is the namespace to run in. Configs sometimes spell it out.
const Home = "prod"

// Map is a YAML map.
type Map = map[string]any

// Config returns the config for a seed. Through the chart it needs renewal.schedule or renewal.external.
func Config(seed uint64) Map {
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	cfg := g.with(Map{"apiVersion": "slipway/v1"}, Map{
		"timeout":       pick(g, "4m", "1d"),
		"clusterDomain": "cluster.example",
		"secrets":       list(g, g.secret),
		"waitFor":       list(g, g.wait),
		"databases":     list(g, g.database),
		"tasks":         list(g, g.task),
		"objects":       list(g, g.object),
		"hold":          g.with(Map{"configMap": "held"}, Map{"key": "v1.2", "wake": g.flip()}),
		"report":        g.with(Map{"configMap": "report"}, Map{"events": g.flip()}),
	})
	if cfg["tasks"] != nil {
		cfg["taskRecord"] = Map{"configMap": "tasks", "release": "v1.2"}
	}
	if g.IntN(4) > 0 {
		cfg["workloads"] = list(g, func(i int) any { return g.workload(i, cfg["databases"] != nil, cfg["hold"] != nil) })
	}
	if g.IntN(4) > 0 {
		g.trust(cfg)
	}
	return cfg
}

// Text returns a config or chart values as JSON, which is also YAML.
func Text(m Map) string {
	text, _ := json.Marshal(m) // it holds only maps, lists and plain values
	return string(text)
}

type generator struct{ *rand.Rand }

func (g generator) flip() bool { return g.IntN(2) == 0 }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// list draws one to three items, and gives each its index to keep names apart.
func list(g generator, item func(i int) any) []any {
	items := make([]any, 1+g.IntN(3))
	for i := range items {
		items[i] = item(i)
	}
	return items
}

// with adds about half of the optional keys to the required ones.
func (g generator) with(required, optional Map) Map {
	for _, key := range slices.Sorted(maps.Keys(optional)) {
		if g.flip() {
			required[key] = optional[key]
		}
	}
	return required
}

func (g generator) namespace() string { return pick(g, Home, Home, "edge", "data") }

// name is sometimes so long that a child Job's name is cut.
func (g generator) name(i int) string {
	return fmt.Sprint(pick(g, "shop", "shop", "shop", strings.Repeat("long.", 11)), i)
}

func (g generator) spell(kind ref.Resource) string {
	qualified := strings.TrimSuffix(kind.Plural+"."+kind.Group, ".")
	if kind.Kind == "" {
		return qualified
	}
	return pick(g, kind.Kind, kind.Kind, strings.ToLower(kind.Kind), kind.Plural, qualified)
}

// target is a reference, in the short form if it drew no option.
func (g generator) target(kind ref.Resource, name string, options Map) any {
	t := g.with(Map{"ref": g.spell(kind) + "/" + name}, options)
	if g.flip() {
		g.with(t, Map{"namespace": g.namespace(), "optional": g.flip()})
	}
	if len(t) == 1 {
		return t["ref"]
	}
	return t
}

func (g generator) workloadKind() ref.Resource {
	return pick(g, ref.Deployment, ref.StatefulSet, ref.StatefulSet, ref.DaemonSet)
}

func (g generator) anyKind() ref.Resource {
	return pick(g, pick(g, ref.BuiltIn()...), ref.Resource{Plural: "carts", Group: "shop.example"})
}

func (g generator) secret(i int) any {
	generate := Map{"password": g.with(Map{}, Map{"length": 8 + g.IntN(60)})}
	return g.with(Map{"secret": g.name(i), "generate": generate}, Map{"namespace": g.namespace()})
}

func (g generator) trust(cfg Map) {
	cfg["ca"] = g.with(Map{"secret": "ca"}, Map{
		"namespace": g.namespace(), "secretKeys": Map{"cert": "ca.crt", "key": "ca.key"},
		"keyAlgorithm": "RSA-2048", "validity": "6y", "generation": 2, "supplied": g.flip(), "minOverlap": "1h",
	})
	verify := g.with(Map{}, Map{"mode": pick(g, "auto", "disabled")})
	if g.flip() {
		verify["targets"] = list(g, g.verifyTarget)
	}
	g.with(cfg, Map{"certificates": list(g, g.certificate), "caBundles": list(g, g.bundle), "verify": verify})
}

func (g generator) certificate(i int) any {
	return g.with(Map{"secret": g.name(i), "services": []any{"shop"}}, Map{
		"namespace": g.namespace(), "dnsNames": []any{"*.shop.example"}, "ipAddresses": []any{"::1", "192.0.2.1"},
		"usages": []any{"client", "server"}, "commonName": "shop", "organizations": []any{"Shop, Inc."},
		"keyAlgorithm": "ECDSA-P384", "keyEncoding": "PKCS1",
		"validity": "90d", "secretKeys": Map{"cert": "cert", "key": "key", "ca": "ca"},
	})
}

func (g generator) bundleKind() ref.Resource {
	return pick(g, ref.ValidatingWebhook, ref.MutatingWebhook, ref.CRD, ref.APIService)
}

func (g generator) bundle(i int) any {
	if g.IntN(4) == 0 {
		return g.target(ref.ConfigMap, g.name(i), Map{"key": "trust.pem"})
	}
	return g.target(g.bundleKind(), g.name(i), Map{"settle": "5s"})
}

func (g generator) verifyTarget(i int) any {
	if g.flip() {
		return g.target(ref.Service, g.name(i), Map{"port": 8443})
	}
	return g.target(g.bundleKind(), g.name(i), nil)
}

func (g generator) wait(i int) any {
	if g.IntN(4) == 0 {
		return g.target(pick(g, ref.Secret, ref.ConfigMap), g.name(i), Map{"keys": []any{"uri"}})
	}
	return g.target(pick(g, g.anyKind(), ref.StatefulSet), g.name(i), Map{"condition": "Ready"})
}

func (g generator) object(i int) any {
	kind := g.anyKind()
	manifest := Map{
		"apiVersion": strings.TrimPrefix(kind.Group+"/v1", "/"), "kind": cmp.Or(kind.Kind, "Cart"),
		"metadata": Map{"name": g.name(i + 10)}, // no other section has this name
	}
	o := Map{"resource": g.spell(kind), "manifest": manifest}
	g.with(pick(g, o, manifest["metadata"].(Map)), Map{"namespace": g.namespace()})
	return g.with(o, Map{"bypassWebhooks": list(g, func(i int) any {
		return g.target(pick(g, ref.ValidatingWebhook, ref.MutatingWebhook), g.name(i), nil)
	})})
}

func (g generator) workload(i int, hasDatabases, hasHold bool) any {
	options := Map{"secrets": []any{g.name(0), "license"}, "databases": []any{}}
	if hasHold {
		options["held"] = g.flip()
	}
	if hasDatabases && g.flip() {
		options["databases"] = []any{"db0"}
	}
	if g.IntN(4) == 0 {
		options["namespace"] = g.namespace()
		return g.with(Map{"kind": g.spell(g.workloadKind()), "selector": "app=shop"}, options)
	}
	return g.target(g.workloadKind(), g.name(i), options)
}
