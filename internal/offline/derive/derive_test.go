package derive

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/test/apps"
)

func derive(t *testing.T, manifests string) (*Proposal, error) {
	t.Helper()
	documents, err := manifest.ParseDocuments(manifest.File{Name: "input"}, []byte(manifests))
	if err != nil {
		t.Fatal(err)
	}
	var objects []*manifest.Object
	for _, document := range documents {
		objects = append(objects, document.Objects...)
	}
	return Derive(model.Rendered(objects, ""), Options{Guess: true})
}

func mustDerive(t *testing.T, manifests string) *Proposal {
	t.Helper()
	p, err := derive(t, manifests)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func decode(t *testing.T, text string) (value map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return value
}

// prose joins the lines of comments, so that a test can look for a sentence.
func prose(text []byte) string {
	return regexp.MustCompile(`\s*\n\s*#\s*`).ReplaceAllString(string(text), " ")
}

var (
	shop    = apps.Server("shop", apps.TLSMount)
	webhook = apps.Webhook("", "")
	asking  = apps.Webhook(apps.InjectFrom, "")
)

// issued is what cert-manager makes of a Certificate that sets only a name.
const issued = "{secret: shop-tls, dnsNames: [shop.prod.svc], usages: [any], keyAlgorithm: RSA-2048, keyEncoding: PKCS1}"

func TestDerivedConfigs(t *testing.T) {
	ca := apps.NewCA()
	leaf, trusting := ca.Sign("shop", "shop.prod.svc"), apps.Webhook("", "caBundle: "+ca.Cert)
	mounted := func(container, secret string) string {
		return apps.Server("shop", container+", volumeMounts: [{name: v, mountPath: /x/}]|volumes: [{name: v, secret: {"+secret+"}}]")
	}
	for name, c := range map[string]struct {
		manifests string
		// differs holds the sections that are not the usual ones.
		differs, says string
	}{
		"kubebuilder": {
			apps.CRD(apps.InjectFrom, "") + shop + apps.SelfSigned() + asking,
			`caBundles: [CustomResourceDefinition/carts.shop.example, ValidatingWebhookConfiguration/shop]`, "From Certificate/shop and Issuer/self.",
		},
		"a CA issuer keeps its Secret": {shop + apps.Chain() + apps.Webhook("cert-manager.io/inject-ca-from: prod/root", ""), `ca: {secret: root-tls}`, "From Certificate/root."},
		"a Certificate's details": {
			shop + asking + apps.Issuer("self", "selfSigned: {}") + apps.Certificate("shop", "self", `dnsNames: ["*.prod.svc", "NO"], ipAddresses: ["::1"],
				commonName: "a: b", subject: {organizations: ["1.10"]}, usages: [server auth, client auth], privateKey: {algorithm: RSA}`),
			`{certificates: [{secret: shop-tls, keyAlgorithm: RSA-2048, keyEncoding: PKCS1, dnsNames: ["*.prod.svc", "no"], ipAddresses: ["::1"],
				commonName: "a: b", organizations: ["1.10"], usages: [server, client]}]}`, "",
		},
		"a client's Certificate": {
			shop + asking + apps.Chain() + apps.Certificate("agent", "ca", "commonName: agent, usages: [client auth], privateKey: {algorithm: ECDSA, size: 384}"),
			`{ca: {secret: root-tls}, certificates: [` + issued + `,
				{secret: agent-tls, commonName: agent, usages: [client], keyAlgorithm: ECDSA-P384, keyEncoding: PKCS1}]}`, "",
		},
		"certgen": {
			shop + webhook + apps.Certgen("", "--patch-failure-policy=Fail"),
			`certificates: [{secret: shop-tls, dnsNames: [shop, shop.prod.svc], secretKeys: {cert: cert, key: key, ca: ca}}]`, "sets failurePolicy: Fail",
		},
		"certgen's key names": {
			shop + webhook + apps.Certgen("--cert-name=tls.crt, --key-name, tls.key", ""),
			`certificates: [{secret: shop-tls, dnsNames: [shop, shop.prod.svc], secretKeys: {ca: ca}}]`, "runs kube-webhook-certgen",
		},
		"a server that reads its Secret from the API": {
			apps.Server("shop", "") + apps.SelfSigned() + asking, `workloads: [{ref: Deployment/shop, secrets: [shop-tls]}]`, "",
		},
		"a template's leaf": {shop + trusting + apps.Secret("shop-tls", leaf.Data()), `certificates: [{secret: shop-tls, dnsNames: [shop.prod.svc]}]`, "A template generates the keys in Secret/shop-tls"},
		"a template's CA and client": {
			shop + trusting + apps.Secret("shop-tls", leaf.Data()) + apps.Secret("agent", ca.Sign("agent").Data()) +
				apps.Secret("stranger", apps.NewCA().Sign("stranger").Data()) + apps.Secret("root", fmt.Sprintf("data: {ca.crt: %s, ca.key: %s}", ca.Cert, ca.Key)),
			`{ca: {secret: root, secretKeys: {cert: ca.crt, key: ca.key}},
				certificates: [{secret: shop-tls, dnsNames: [shop.prod.svc], usages: [server, client]}, {secret: agent, commonName: agent, usages: [client]}]}`, "",
		},
		"placeholders": {
			shop + apps.Webhook("cert-manager.io/inject-ca-from: none", "caBundle: Cg==") + apps.Secret("shop-tls", `data: {tls.crt: "", tls.key: ""}`),
			`certificates: [{secret: shop-tls, services: [shop]}]`, "A guess: Deployment/shop mounts it at /tls",
		},
		"key names from flags": {
			webhook + mounted(`command: [sh, -c, "exec shop --tls-cert-file /x/c.pem --tls-private-key-file=/x/k.pem"]`, "secretName: s"),
			`certificates: [{secret: s, services: [shop], secretKeys: {cert: c.pem, key: k.pem}}]`, "has --tls-cert-file=/x/c.pem",
		},
		"key names from variables and items": {
			webhook + mounted(`env: [{name: WEBHOOK_CERT, value: /x/a}, {name: WEBHOOK_KEY, value: /x/b}]`, "secretName: s, items: [{key: c, path: a}, {key: k, path: b}]"),
			`certificates: [{secret: s, services: [shop], secretKeys: {cert: c, key: k}}]`, "",
		},
		"certgen's names, with its hooks hidden": {
			webhook + mounted(`args: [--webhook-certificate=/x/cert, --webhook-key=/x/key]`, "secretName: s"),
			`certificates: [{secret: s, services: [shop], secretKeys: {cert: cert, key: key, ca: ca}}]`, "",
		},
		"file names apart from their folder": {
			webhook + mounted(`args: [--webhook-cert-dir=/x, --license-key=a.key, --webhook-cert-name=c.pem, --webhook-key-name=k.pem, --metrics-cert-name=m.pem]`, "secretName: s"),
			`certificates: [{secret: s, services: [shop], secretKeys: {cert: c.pem, key: k.pem}}]`, "",
		},
		"the webhook's among several": {
			webhook + apps.Server("shop", `args: [--db-cert=/db/tls.crt, --tls-cert=/api/tls.crt, --webhook-cert-path=/hook],
				volumeMounts: [{name: a, mountPath: /db}, {name: b, mountPath: /api}, {name: c, mountPath: /hook}]|
				volumes: [{name: a, secret: {secretName: a}}, {name: b, secret: {secretName: b}}, {name: c, projected: {sources: [{secret: {name: s}}]}}]`),
			`certificates: [{secret: s, services: [shop]}]`, "",
		},
		"workloads that share a Secret": {
			apps.APIService("", "") + apps.Server("worker", "args: [--enable-cert-rotation], "+apps.TLSMount) + apps.Server("shop", "args: [--client-ca-file=/tls/ca.crt], "+apps.TLSMount),
			`{certificates: [{secret: shop-tls, services: [shop, worker], usages: [server, client]}],
				caBundles: [APIService/v1.api.shop.example], workloads: [Deployment/shop, Deployment/worker]}`, "so it is for clients too",
		},
		"targets that others apply": {
			shop + apps.SelfSigned() + apps.Doc(`{apiVersion: v1, kind: ConfigMap, metadata: {name: crds}, data: {all: %q}}`, apps.CRD(apps.InjectFrom, "")) +
				apps.Doc(`{apiVersion: shop.example/v1, kind: Settings, metadata: {name: s},
					spec: {mutating: {name: own, annotations: {%s}, client: {service: {name: shop, namespace: prod}}}}}`, apps.InjectFrom),
			`caBundles: [CustomResourceDefinition/carts.shop.example, {ref: MutatingWebhookConfiguration/own, settle: 10s}]`, "an operator writes it",
		},
		"a guarded pre-install hook": {
			shop + apps.SelfSigned() + asking + apps.Cart("helm.sh/hook: pre-install"),
			`objects: [{resource: carts.shop.example, bypassWebhooks: [ValidatingWebhookConfiguration/shop],
				manifest: {apiVersion: shop.example/v1, kind: Cart, metadata: {name: first, namespace: prod}, spec: {open: true, code: "010"}}}]`, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := mustDerive(t, strings.ReplaceAll(c.manifests, "\t", " "))
			want := decode(t, `{apiVersion: slipway/v1, ca: {secret: shop-slipway-ca}, certificates: [`+issued+`],
  caBundles: [ValidatingWebhookConfiguration/shop], workloads: [Deployment/shop], report: {configMap: shop-slipway-report, events: true}}`)
			for section, value := range decode(t, strings.ReplaceAll(c.differs, "\t", " ")) {
				want[section] = value
			}
			if diff := cmp.Diff(want, decode(t, string(p.Config))); diff != "" || len(p.Gaps) > 0 || !strings.Contains(prose(p.Config), c.says) {
				t.Errorf("want no gap, the comment %q and no difference:\n%s\n%s", c.says, diff, p.Config)
			}
		})
	}
}

func TestWhatCannotBeDerivedIsNamedAndLeftAlone(t *testing.T) {
	corporate := apps.NewCA("Example, Inc.")
	mounts := func(a, b string) string {
		return apps.Server("shop", "volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b}]|volumes: [{name: a, secret: {"+a+"}}, {name: b, secret: {"+b+"}}]")
	}
	for says, manifests := range map[string]string{
		"Issuer/acme, may be one that others trust":            shop + asking + apps.Issuer("acme", "acme: {}") + apps.Certificate("shop", "acme", apps.ShopName),
		"Issuer/elsewhere, may be one that others trust":       shop + asking + apps.Certificate("shop", "elsewhere", apps.ShopName),
		"Issuer/corporate, may be one that others trust":       shop + asking + apps.Issuer("corporate", "ca: {secretName: theirs}") + apps.Certificate("shop", "corporate", apps.ShopName),
		"Issuer/loop, may be one that others trust":            shop + apps.Issuer("loop", "ca: {secretName: root-tls}") + apps.Certificate("root", "loop", "") + apps.Certificate("shop", "loop", apps.ShopName),
		"serves Secret/shop-tls, which Certificate/shop makes": shop + webhook + apps.Certificate("shop", "elsewhere", apps.ShopName),
		"it sets uris":                                             apps.Issuer("self", "selfSigned: {}") + apps.Certificate("shop", "self", "uris: [spiffe://shop]"),
		"it sets keystores.jks.create":                             apps.Issuer("self", "selfSigned: {}") + apps.Certificate("shop", "self", "keystores: {jks: {create: true}}"),
		"it is a CA for the application":                           apps.Issuer("self", "selfSigned: {}") + apps.Certificate("shop", "self", "isCA: true, commonName: ca"),
		"Deployment/shop uses its Secret":                          mounts("secretName: root-tls", "secretName: shop-tls") + apps.Chain(),
		"(cert-manager.io/inject-ca-from-secret: prod/own)":        shop + apps.Webhook("cert-manager.io/inject-ca-from-secret: prod/own", ""),
		"(service.beta.openshift.io/inject-cabundle: true)":        shop + apps.Webhook(`service.beta.openshift.io/inject-cabundle: "true"`, ""),
		"mounts no Secret that looks like its certificate":         webhook + mounts("secretName: shop-db-tls", "secretName: shop-tls, optional: true"),
		"may serve either Secret/shop-tls or Secret/webhook-cert":  webhook + mounts("secretName: shop-tls", "secretName: webhook-cert"),
		"shop.prod.svc, and the manifests have no pods behind":     webhook,
		"it has insecureSkipTLSVerify":                             shop + apps.APIService("", "insecureSkipTLSVerify: true"),
		"Secret/shop-tls, which somebody appears to supply":        shop + webhook + apps.Secret("shop-tls", corporate.Sign("shop", "shop.prod.svc").Data()),
		"serves Secret/shop-tls, which somebody appears to supply": shop + apps.Webhook("", "caBundle: "+corporate.Cert),
		"which ExternalSecret/shop-tls makes":                      shop + webhook + apps.Doc(`{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: shop-tls}}`),
		"Deployment/agent may pin it":                              shop + asking + apps.SelfSigned() + apps.Server("agent", apps.TLSMount),
		"not a webhook's, so its peers may pin it":                 apps.SelfSigned(),
		"Ingress/shop also asks Issuer/ca": shop + asking + apps.Chain() +
			apps.Doc(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop, annotations: {cert-manager.io/issuer: ca}}}`),
		"which Service/shop makes":      webhook + strings.Replace(shop, "prod}", "prod, annotations: {service.beta.openshift.io/serving-cert-secret-name: shop-tls}}", 1),
		"the manifests have no webhook": shop,
		"so it appears to create its own": shop + apps.Doc(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r},
  rules: [{apiGroups: ["*"], resources: [validatingwebhookconfigurations], verbs: [create]}]}`) + apps.Doc(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding,
  metadata: {name: r}, roleRef: {kind: ClusterRole, name: r}, subjects: [{kind: ServiceAccount, name: default, namespace: prod}]}`),
	} {
		t.Run(says, func(t *testing.T) {
			if p := mustDerive(t, manifests); !p.IsEmpty || len(p.Gaps) == 0 || !strings.Contains(prose(p.Config), says) {
				t.Errorf("got:\n%s", p.Config)
			}
		})
	}
}

func TestSuggestionsAreCommentsThatValidateOnceUncommented(t *testing.T) {
	p := mustDerive(t, shop+apps.SelfSigned()+asking+apps.Cart(""))
	parse := func(text string) *config.Config {
		cfg, err := config.Parse("config", []byte(text))
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		return cfg
	}
	if cfg := parse(string(p.Config)); len(cfg.Objects) > 0 || len(p.Gaps) != 1 {
		t.Fatalf("want a gap and only comments:\n%s", p.Config)
	}
	cfg := parse(regexp.MustCompile(`(?m)^# (objects:|  - |    )`).ReplaceAllString(string(p.Config), "$1"))
	if got := cfg.Objects[0].Ref().String(); got != "carts.shop.example/first" {
		t.Errorf("the suggested object is %s", got)
	}
}

func TestNothingOfAJobsCommandIsPrinted(t *testing.T) {
	for hook, isTask := range map[string]bool{"": true, "argocd.argoproj.io/hook: Sync": false} {
		p := mustDerive(t, shop+apps.Doc(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrations, namespace: prod, annotations: {%s}},
  spec: {template: {spec: {containers: [{name: main, image: "example.com/shop:1", args: [migrate, "postgres://u:hunter2@db/shop"]}]}}}}`, hook))
		if text := fmt.Sprintf("%s%s%v", p.Config, p.Values, p.Gaps); strings.Contains(text, "hunter2") || strings.Contains(text, "tasks:") != isTask {
			t.Errorf("with %q, got:\n%s", hook, text)
		}
	}
}

func TestObjectsThatTheWebhookPassesOverAreNotSuggested(t *testing.T) {
	for _, manifests := range []string{
		asking + "    failurePolicy: Ignore\n" + apps.Cart(""),
		asking + "    objectSelector: {matchLabels: {guarded: 'true'}}\n" + apps.Cart(""),
		asking + apps.Cart("helm.sh/hook: post-install"),
	} {
		if p := mustDerive(t, shop+apps.SelfSigned()+manifests); strings.Contains(string(p.Config), "objects") {
			t.Errorf("got:\n%s", p.Config)
		}
	}
}

func TestOtherNamespacesAreSpeltOut(t *testing.T) {
	edge := strings.NewReplacer("prod", "edge", "{name: shop, annotations", "{name: edge, annotations").Replace(shop + apps.SelfSigned() + asking)
	got := decode(t, string(mustDerive(t, shop+apps.SelfSigned()+asking+edge).Config))
	want := decode(t, `{certificates: [`+issued+`, `+strings.Replace(issued, "[shop.prod.svc]", "[shop.edge.svc], namespace: edge", 1)+`],
  workloads: [{ref: Deployment/shop, namespace: edge}, Deployment/shop]}`)
	for section := range want {
		if diff := cmp.Diff(want[section], got[section]); diff != "" {
			t.Error(diff)
		}
	}
}

func TestANameThatNoConfigCouldHoldIsRefused(t *testing.T) {
	_, err := derive(t, shop+webhook+strings.ReplaceAll(apps.Certgen("", ""), "host=shop", "host=$(SERVICE)"))
	if err == nil || !strings.Contains(err.Error(), `"$service" is not a DNS name`) {
		t.Errorf("got %v", err)
	}
}
