package bootstrap_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/internal/test/testenv/pki"
)

var (
	schedules     = flag.Uint64("schedules", 20, "how many schedules TestInterleavedRuns tries")
	firstSchedule = flag.Uint64("first-schedule", 0, "the seed of the first of them")
)

// Three applications share a webhook configuration and a gateway. The pods of shop also serve gate's certificate.
const neighbourhood = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
  - {name: shop.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: $NS, name: shop}}}
  - {name: till.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: $NS, name: till}}}
  - {name: gate.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: $NS, name: gate}}}
`

var mountedBy = map[string]string{"shop": "shop", "extra": "shop", "gate": "shop", "till": "till"}

// version is one release of an application, which has a Secret and a Service of its own name.
type version struct {
	name, ca      string
	generation    int
	dnsName       string
	mutual, extra bool
}

func (v version) config() string {
	secrets, certificates := v.name, fmt.Sprintf("{secret: %[1]s, services: [%[1]s], dnsNames: [%s], usages: [server]}", v.name, v.dnsName)
	if v.mutual {
		certificates = strings.Replace(certificates, "[server]", "[server, client]", 1)
	}
	if v.extra {
		secrets, certificates = secrets+", extra", certificates+", {secret: extra, services: [extra]}"
	}
	return fmt.Sprintf(`
ca: {secret: %s, generation: %d, minOverlap: 0s}
certificates: [%s]
caBundles: [%s, ConfigMap/gateway]
workloads: [{ref: Deployment/%s, secrets: [%s]}]
verify: {mode: disabled}`, v.ca, v.generation, certificates, webhookRef, mountedBy[v.name], secrets)
}

// story is what a seed decides before the first request.
type story struct {
	// installed is what ran before, if anything.
	installed            []version
	old, new, till, gate version
	oldMode              bootstrap.Mode
	// chart gives shop's runs a Release.
	chart bool
	// revert makes the new release ask for what was installed.
	revert bool
	// lateWrite, if set, counts to a write of the old run that is on its way as the new release is applied.
	// It arrives after delay more requests.
	lateWrite, delay int
}

func newStory(random *rand.Rand) (s story) {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	maybeRotated := func(v version) version {
		v.generation += random.IntN(2)
		return v
	}
	shop := version{name: "shop", ca: "ca", generation: 1, dnsName: "first.example", mutual: oneIn(3)}
	till := version{name: "till", ca: "ca", generation: 1, dnsName: "till.example", mutual: oneIn(4)}
	gate := version{name: "gate", ca: "gate-ca", generation: 1, dnsName: "gate.example"}
	if oneIn(3) {
		till.ca = "till-ca"
	}
	if !oneIn(4) {
		s.installed = []version{shop, till, gate}
	}
	s.old, s.till, s.gate = maybeRotated(shop), maybeRotated(till), maybeRotated(gate)
	if oneIn(2) {
		s.old.dnsName = "old.example"
	}
	s.new = maybeRotated(s.old)
	s.new.dnsName, s.new.extra = "new.example", oneIn(3)
	s.oldMode, s.chart = []bootstrap.Mode{bootstrap.Sync, bootstrap.Renew}[random.IntN(2)], !oneIn(3)
	// Without a Release, a CA's Secret can be renamed only while that CA is at rest.
	if oneIn(2) && till.ca != shop.ca && (s.chart || s.installed != nil && s.old.generation == 1) {
		s.new.ca = "new-ca"
	}
	if s.chart && s.installed != nil && oneIn(3) {
		shop.dnsName, s.revert = "new.example", true
		s.installed[0], s.old, s.new = shop, shop, shop
		s.old.dnsName = "old.example"
	}
	if s.chart && (s.revert || oneIn(2)) {
		s.lateWrite, s.delay = 1+random.IntN(5), []int{5, 20, 60, 1000}[random.IntN(4)]
		if s.revert {
			s.lateWrite = 1 + random.IntN(2)
		}
	}
	return s
}

// cluster mirrors what the runs have stored, and plays the pods, which read their Secrets once.
type cluster struct {
	*testenv.Space
	t              *testing.T
	stored, served map[string][]byte
	// bundles has the gateway's, and that of each webhook entry.
	bundles map[string][]byte
	// newest says that shop's certificate has had the new release's name.
	newest bool
	// reverted says that it had that name before the old run too.
	reverted bool
	// verdicts saves checking the same signatures after every write.
	verdicts map[[2]string]error
}

func (c *cluster) verify(cert, bundle []byte) error {
	key := [2]string{string(cert), string(bundle)}
	if _, known := c.verdicts[key]; !known {
		c.verdicts[key] = pki.Verify(cert, bundle, "", time.Now())
	}
	return c.verdicts[key]
}

func (c *cluster) names(secret string) []string {
	if certs := pki.Parse(c.stored[secret]); len(certs) > 0 {
		return certs[0].DNSNames
	}
	return nil
}

// see takes in a write that was stored, and checks what must hold after each.
func (c *cluster) see(obj *testenv.Object) {
	switch name := obj.GetName(); obj.GetKind() {
	case "Secret":
		if mountedBy[name] != "" {
			c.stored[name] = testenv.As[corev1.Secret](c.t, obj).Data["tls.crt"]
		}
	case "ConfigMap":
		c.bundles[name] = []byte(testenv.As[corev1.ConfigMap](c.t, obj).Data["ca.crt"])
	case "ValidatingWebhookConfiguration":
		for _, entry := range testenv.As[registrationv1.ValidatingWebhookConfiguration](c.t, obj).Webhooks {
			c.bundles[entry.ClientConfig.Service.Name] = entry.ClientConfig.CABundle
		}
	case "Deployment":
		for secret, cert := range c.stored {
			if mountedBy[secret] == name {
				c.served[secret] = cert
			}
		}
	}
	for state, certs := range map[string]map[string][]byte{"stored": c.stored, "served": c.served} {
		for secret, cert := range certs {
			for _, client := range []string{"gateway", strings.Replace(secret, "extra", "shop", 1)} {
				if err := c.verify(cert, c.bundles[client]); err != nil {
					c.t.Fatalf("the bundle of %s does not trust the %s certificate of %s: %v", client, state, secret, err)
				}
			}
		}
	}
	newest := slices.Contains(c.names("shop"), "new.example")
	if c.newest && !newest && !c.reverted {
		c.t.Fatal("the new release's name was taken back")
	}
	c.newest = newest
}

// TestInterleavedRuns lets the requests of an old and a new release and of two neighbours through
// one by one, in a seeded order, and kills runs. A failure shows every write.
func TestInterleavedRuns(t *testing.T) {
	t.Parallel()
	for seed := *firstSchedule; seed < *firstSchedule+*schedules; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, rand.New(rand.NewPCG(seed, 0)))
		})
	}
}

// The old run publishes its CA just after the new run's first look, and would then store a certificate under it.
// Few seeds find this order.
func TestRenameWhileTheCAIsBeingCreated(t *testing.T) {
	t.Parallel()
	for writes := 2; writes <= 7; writes++ {
		t.Run(fmt.Sprint(writes), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			s := newScheduler(t, c.Space, rand.New(rand.NewPCG(0, 0)), c.see)
			start := func(name, ca string) *run {
				v := version{name: "shop", ca: ca, generation: 1, dnsName: name + ".example"}
				return s.start(name, v.config(), bootstrap.Options{Release: c.release(name)})
			}
			old := start("old", "ca")
			s.advanceToWrite(old, 2)
			newer := start("new", "new-ca")
			s.advanceToWrite(newer, 2)
			s.advanceToWrite(old, 4)
			s.advanceToWrite(newer, writes)
			s.finish(old)
			if s.finish(newer); !c.newest {
				t.Fatalf("shop ends with the names %v", c.names("shop"))
			}
		})
	}
}

// release applies one, and returns it.
func (c *cluster) release(digest string) bootstrap.Release {
	c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: config, annotations: {slipway/job: " + digest + "}}}")
	return bootstrap.Release{ConfigMap: "config", Digest: digest}
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{
		Space: testenv.Namespace(t), t: t,
		stored: map[string][]byte{}, served: map[string][]byte{}, bundles: map[string][]byte{}, verdicts: map[[2]string]error{},
	}
	c.Apply(neighbourhood + workloadYAML("Deployment", "shop", "shop", "replicas: 0") + workloadYAML("Deployment", "till", "till", "replicas: 0"))
	return c
}

func simulate(t *testing.T, random *rand.Rand) {
	story, c := newStory(random), newCluster(t)
	c.reverted = story.revert
	s := newScheduler(t, c.Space, random, c.see)
	s.logf("%+v", story)
	for _, v := range story.installed {
		s.finish(s.start("installed "+v.name, v.config(), bootstrap.Options{}))
	}
	interleave(s, c, story)

	if !c.newest {
		t.Fatalf("shop ends with the names %v", c.names("shop"))
	}
	for secret := range mountedBy {
		if wanted := secret != "extra" || story.new.extra; !bytes.Equal(c.stored[secret], c.served[secret]) || wanted != (c.stored[secret] != nil) {
			t.Fatalf("the pods do not serve a stored certificate of %s", secret)
		}
	}
	// A config follows the rotation of a shared CA only when it runs, and again once the other has dropped the old one.
	if story.till.ca == story.new.ca && max(story.till.generation, story.new.generation) > 1 {
		for _, v := range []version{story.till, story.new, story.till} {
			s.finish(s.start("following "+v.name, v.config(), bootstrap.Options{}))
		}
	}
	cas := map[string]bool{}
	for _, v := range []version{story.new, story.till, story.gate} {
		if r := s.finish(s.start("further "+v.name, v.config(), bootstrap.Options{})); r.writes > 0 {
			t.Fatalf("a further run of %s sent %d writes", v.name, r.writes)
		}
		if !bytes.Equal(c.bundles[v.name], c.Secret(v.ca)["tls.crt"]) || len(pki.Parse(c.bundles[v.name])) != 1 {
			t.Fatalf("the webhook of %s does not trust just its signer", v.name)
		}
		cas[v.ca] = true
	}
	if strings.Contains(s.log.String(), "had been dropped") {
		t.Fatal("a run took the CA's Secret for a restored backup")
	}
	if got := len(pki.Parse(c.bundles["gateway"])); got != len(cas) {
		t.Fatalf("the gateway trusts %d CAs, want %d", got, len(cas))
	}
}

// interleave returns once the four runs have ended. One that is killed starts again, as a Job's pod does.
func interleave(s *scheduler, c *cluster, story story) {
	release := func(digest string) (r bootstrap.Release) {
		if story.chart {
			r = c.release(digest)
		}
		return r
	}
	const old, newer = 0, 3
	runs := []*run{
		s.start("old", story.old.config(), bootstrap.Options{Mode: story.oldMode, Release: release("old")}),
		s.start("till", story.till.config(), bootstrap.Options{}),
		s.start("gate", story.gate.config(), bootstrap.Options{}),
	}
	upgradeAt, turn, kills := s.random.IntN(150), []int{2, 8, 40}[s.random.IntN(3)], s.random.IntN(4)
	arrives := 0
	if story.lateWrite > 0 {
		s.advanceToWrite(runs[old], story.lateWrite)
		upgradeAt, arrives = 0, story.delay
	}
	for step, i := 0, 0; len(runs) <= newer || slices.ContainsFunc(runs, (*run).live); step++ {
		// Without a Release, only the old run's having settled the certificate says that it is the older.
		ordered := story.chart || !runs[old].live() || runs[old].atWorkloads && slices.Contains(c.names("shop"), story.old.dnsName)
		if len(runs) == newer && step >= upgradeAt && ordered {
			runs = append(runs, s.start("new", story.new.config(), bootstrap.Options{Release: release("new")}))
		}
		if !runs[i].live() || s.random.IntN(turn) == 0 {
			i = s.random.IntN(len(runs))
		}
		if i == old && step < arrives && runs[newer].live() {
			i = newer
		}
		if !s.advance(runs[i]) || kills == 0 || s.random.IntN(12) > 0 {
			continue
		}
		kills--
		s.kill(runs[i])
		// Nor can anything else tell a new run of the old config from a rollback.
		if i != old || story.chart || len(runs) == newer {
			runs[i] = s.start(runs[i].name, runs[i].config, runs[i].options)
		}
	}
	for _, r := range runs[old+1:] {
		if r.result.Superseded {
			s.t.Fatalf("%s stood down", r.name)
		}
	}
}
