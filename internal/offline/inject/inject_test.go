package inject

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/apps"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestWhatTheConfigReplacesIsRemoved(t *testing.T) {
	ca := apps.NewCA()
	acme := apps.Issuer("acme", "acme: {}") + apps.Certificate("public", "acme", "dnsNames: [shop.example]")
	ingress := apps.Doc(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop, namespace: prod, annotations: {cert-manager.io/issuer: self}}}`)
	cron := apps.Doc(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: tidy, namespace: prod}, spec: {jobTemplate: {spec: {template: {spec: {serviceAccountName: certgen}}}}}}`)
	certgen := apps.Certgen("", "")
	account, _, _ := strings.Cut(certgen, "---\napiVersion: batch")
	foreign := "  - {name: other.example, clientConfig: {url: 'https://other.example', caBundle: " + ca.Cert + "}}\n"
	trustMap := func(data string) string {
		return apps.Doc(`{apiVersion: v1, kind: ConfigMap, metadata: {name: trust, namespace: prod}, data: {%s}}`, data)
	}
	guessed, allowed := with(trust), with(trust)
	allowed.AllowRemoval = []string{"Secret/shop-tls"}
	random := with("secrets: [{secret: db, generate: {password: {}}}]")
	random.AllowRemoval = []string{"secret/db"}
	const keep = "kubectl -n prod annotate secrets/shop-tls --overwrite --field-manager=keep helm.sh/resource-policy=keep"
	for name, c := range map[string]struct {
		before, after string
		options       Options
		says          string
	}{
		"kubebuilder":               {before: apps.CRD(apps.InjectFrom, "caBundle: Cg==") + kubebuilder, after: apps.CRD("", "") + shop + webhook, says: "Issuer/self removed"},
		"a chain":                   {before: shop + apps.Chain() + apps.Webhook(apps.InjectFrom+", a: b", ""), after: shop + apps.Webhook("a: b", ""), says: "annotate secret root-tls"},
		"a chain under another CA":  {shop + apps.Chain() + webhook, shop + webhook, with(trust), "Certificate/root removed"},
		"a real issuer stays":       {before: kubebuilder + acme, after: shop + webhook + acme, says: "Certificate/public: it stays with cert-manager"},
		"an issuer that is in use":  {before: kubebuilder + ingress, after: shop + webhook + ingress + apps.Issuer("self", "selfSigned: {}")},
		"certgen":                   {before: shop + webhook + certgen, after: shop + webhook, says: "ClusterRole/certgen removed"},
		"certgen's shared account":  {before: shop + webhook + certgen + cron, after: shop + webhook + cron + account},
		"certgen's failure policy":  {before: shop + webhook + "    failurePolicy: Ignore\n" + apps.Certgen("", "--patch-failure-policy=Fail"), after: shop + webhook + "    failurePolicy: Fail\n"},
		"certgen's APIService":      {before: shop + webhook + apps.APIService("", "insecureSkipTLSVerify: true") + apps.Certgen("", "--apiservice-name=v1.api.shop.example"), after: shop + webhook + apps.APIService("", "")},
		"a template's keys":         {before: shop + apps.Secret("shop-tls", ca.Sign("shop", "shop.prod.svc").Data()) + apps.Webhook("", "caBundle: "+ca.Cert), after: shop + webhook, options: Options{AllowRemoval: allowed.AllowRemoval}},
		"placeholders":              {before: shop + apps.Secret("shop-tls", `data: {tls.crt: ""}`) + apps.Webhook("cert-manager.io/inject-ca-from: none", "caBundle: null"), after: shop + webhook, options: guessed, says: keep},
		"null data":                 {before: shop + webhook + apps.Secret("shop-tls", "data: null"), after: shop + webhook, options: allowed},
		"a Secret with no data":     {before: shop + webhook + apps.Secret("shop-tls", ""), after: shop + webhook + apps.Secret("shop-tls", ""), options: guessed},
		"placeholders among others": {before: shop + webhook + apps.Secret("shop-tls", `stringData: {tls.crt: "", user: shop}`), after: shop + webhook + apps.Secret("shop-tls", "stringData: {user: shop}"), options: guessed},
		"another server's bundle":   {before: shop + apps.Webhook("", "caBundle: Cg==") + foreign, after: shop + webhook + foreign, options: guessed},
		"a random value":            {shop + apps.Secret("db", "stringData: {password: x7kfq}"), shop, random, ""},
		"a ConfigMap's bundle":      {shop + trustMap("ca.crt: '', a: b"), shop + trustMap("a: b"), with("ca: {secret: ca}, caBundles: [ConfigMap/trust]"), ""},
		"a guarded object stays":    {before: kubebuilder + apps.Cart(""), after: shop + webhook + apps.Cart(""), says: "list it under objects"},
		"a hook for uninstalling": {
			before: kubebuilder + apps.Doc(`{apiVersion: v1, kind: Pod, metadata: {name: wipe, annotations: {helm.sh/hook: pre-delete}}}`),
			after:  shop + webhook + apps.Doc(`{apiVersion: v1, kind: Pod, metadata: {name: wipe, annotations: {helm.sh/hook: pre-delete}}}`), says: "would run it at once",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := inject(t, c.before, c.options)
			got := application(t, string(result.Manifests))
			if diff := cmp.Diff(application(t, c.after), got); diff != "" || !strings.Contains(result.says(), c.says) {
				t.Errorf("want the words %q and no difference:\n%s\n%s", c.says, diff, result.says())
			}
			for key, o := range application(t, c.before) {
				if got[key] == nil && !strings.Contains(result.says(), o.GetKind()+"/"+o.GetName()+" removed") {
					t.Errorf("the removal of %s is not listed", key)
				}
			}
		})
	}
}

func TestWhatCannotBeMadeSafeIsRefused(t *testing.T) {
	ca := apps.NewCA()
	leaf := ca.Sign("shop", "shop.prod.svc")
	const noBundle = "ca: {secret: ca}, certificates: [{secret: shop-tls, services: [shop]}]"
	injected := func(name string) string { return string(inject(t, kubebuilder, Options{Name: name}).Manifests) }
	for says, c := range map[string]struct {
		manifests string
		options   Options
	}{
		"Certificate/shop: it and the config both write":           {shop + webhook + apps.Certificate("shop", "acme", apps.ShopName), with(trust)},
		"ExternalSecret/shop-tls: it and the config both write":    {shop + webhook + apps.Doc(`{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: shop-tls}}`), with(trust)},
		"shop: its caBundle comes from Certificate/shop":           {kubebuilder, with(noBundle)},
		"shop: its caBundle comes from Job/certgen-post":           {shop + webhook + apps.Certgen("", ""), with(noBundle)},
		"shop: its caBundle comes from Secret/shop-tls":            {shop + apps.Secret("shop-tls", leaf.Data()) + apps.Webhook("", "caBundle: "+ca.Cert), with(noBundle)},
		"Deployment/hook: it may write Secret/hook-tls":            {fixture(t, "operator-rotates"), with(ownTrust)},
		"it may write ValidatingWebhookConfiguration/hook":         {strings.Replace(fixture(t, "operator-rotates"), "[secrets]", "[pods]", 1), with(ownTrust)},
		"(ca-bundle-never-set)":                                    {manifests: fixture(t, "stale-namespace")},
		"(ca-bundle-two-writers)":                                  {manifests: fixture(t, "openshift-annotation")},
		"(certificate-lacks-name)":                                 {kubebuilder, with(strings.Replace(trust, "services: [shop]", "dnsNames: [other]", 1))},
		"Certificate/peer: it and the config both write":           {fixture(t, "cluster-issuer"), with("ca: {secret: ca}, certificates: [{secret: peer-tls, services: [peer]}]")},
		"Secret/db: it holds password, which the config fills, so": {shop + apps.Secret("db", "stringData: {password: x7kfq}"), with("secrets: [{secret: db, generate: {password: {}}}]")},
		"Secret/shop-tls: it holds tls.crt, tls.key":               {manifests: shop + apps.Secret("shop-tls", leaf.Data()) + apps.Webhook("", "caBundle: "+ca.Cert)},
		"Secret/shop-tls: the config fills it":                     {shop + webhook + apps.Secret("shop-tls", "data: {}"), with(trust)},
		"shop: its caBundle holds a certificate":                   {shop + apps.Webhook("", "caBundle: "+ca.Cert), with(trust)},
		"Cart/first: the config creates it":                        {kubebuilder + apps.Cart(""), with(trust + ", objects: [{resource: carts.shop.example, manifest: {apiVersion: shop.example/v1, kind: Cart, metadata: {name: first}}}]")},
		"ConfigMap/trust: its key ca.crt holds a value":            {shop + apps.Doc(`{apiVersion: v1, kind: ConfigMap, metadata: {name: trust}, data: {ca.crt: ours}}`), with("ca: {secret: ca}, caBundles: [ConfigMap/trust]")},
		`values: unknown field "toleration"`:                       {kubebuilder, Options{ValuesName: "values", Values: []byte("toleration: []")}},
		"Secret/db: it holds password, which the config fills":     {shop + apps.Secret("db", "stringData: {password: x7kfq, user: shop}"), with("secrets: [{secret: db, generate: {password: {}}}]")},
		"Secret/db: its values would move into the config":         {shop + apps.Secret("db", "data: {a: Yg==}"), with("objects: [{resource: Secret, manifest: {apiVersion: v1, kind: Secret, metadata: {name: db}}}]")},
		"(slipway-wrong-wave)":                                     {shop + apps.Webhook(`argocd.argoproj.io/sync-wave: "1"`, ""), with(trust)},
		"do not say which namespace":                               {strings.ReplaceAll(shop, ", namespace: prod", ""), with("ca: {secret: ca}")},
		"a literal URL with a password":                            {shop, with(`databases: [{name: main, connection: {url: "u:pw@tcp(db)/shop"}, sql: {}}]`)},
		"a literal password in it": {shop + apps.Doc(`{apiVersion: shop.example/v1, kind: Cart, metadata: {name: a, namespace: prod}, spec: {url: "mysql://u:pw@db"}}`),
			with("objects: [{resource: carts.shop.example, manifest: {apiVersion: shop.example/v1, kind: Cart, metadata: {name: a}}}]")},
		"ServiceAccount/shop-slipway: the manifests already": {manifests: kubebuilder + apps.Doc(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: shop-slipway}}`)},
		"already hold Slipway's chart":                       {strings.ReplaceAll(injected("a"), injectedAnnotation, "other"), with(trust)},
		"two injected applications":                          {manifests: injected("a") + injected("b")},
		"this is a kustomization":                            {manifests: kubebuilder + apps.Doc(`{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}`)},
		`config:1: unknown key "certificate"`:                {shop, with("certificate: []")},
		`--name: "Shop" is not a valid name`:                 {kubebuilder, Options{Name: "Shop"}},
		`--renewal: "daily" is not a cron schedule`:          {kubebuilder, Options{Renewal: "daily"}},
	} {
		t.Run(says, func(t *testing.T) {
			result, err := try(c.manifests, c.options)
			if result != nil || problem.ExitCode(err) != 2 || !strings.Contains(err.Error(), says) || problem.From(err).Hint == "" {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestOtherDocumentsKeepTheirBytes(t *testing.T) {
	odd := "---\n# Source: shop/templates/odd.yaml\napiVersion: v1   # why\nkind:   ConfigMap\nmetadata: &m {name: odd}\ndata:\n    a: >\n      folded\n      text\n" +
		"---\n# Source: shop/templates/empty.yaml\n---\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: windows}\r\n"
	if got := string(inject(t, odd+kubebuilder, Options{}).Manifests); !strings.HasPrefix(got, odd+shop) {
		t.Errorf("got:\n%s", got)
	}
}

func TestEveryFormOfInputGivesTheSameObjects(t *testing.T) {
	var items []string
	parsed, _ := testenv.ParseObjects(kubebuilder)
	for _, o := range parsed {
		text, _ := json.MarshalIndent(o, "", "\t")
		items = append(items, strings.ReplaceAll(string(text), "/", `\/`))
	}
	clean := inject(t, kubebuilder, Options{})
	for name, input := range map[string]string{
		"JSON": strings.Join(items, "\n"), "a List": `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(items, ",") + "]}",
		"Windows": "\ufeff" + strings.ReplaceAll(kubebuilder, "\n", "\r\n"), "no last line break": strings.TrimSpace(kubebuilder),
		"a directive": "%YAML 1.1\n" + kubebuilder,
	} {
		result := inject(t, input, Options{})
		if diff := cmp.Diff(application(t, string(clean.Manifests)), application(t, string(result.Manifests))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if name == "Windows" && result.job(t).GetName() != clean.job(t).GetName() {
			t.Error("line endings alone rerun the Job")
		}
	}
}

func TestJobIsNamedAfterEverythingElse(t *testing.T) {
	names := map[string]bool{}
	for _, result := range []*Result{
		inject(t, kubebuilder, with(trust)),
		inject(t, kubebuilder, with(trust+", timeout: 4m")),
		inject(t, strings.ReplaceAll(kubebuilder, "shop:1", "shop:2"), with(trust)),
		inject(t, kubebuilder, Options{}),
		inject(t, kubebuilder, Options{RunID: "2"}),
		inject(t, kubebuilder, Options{Image: "example.com/slipway:2"}),
	} {
		job := result.job(t)
		if names[job.GetName()] || !regexp.MustCompile(`^shop-slipway-d0[0-9a-f]{10}$`).MatchString(job.GetName()) {
			t.Errorf("want a new name, got %s", job.GetName())
		}
		names[job.GetName()] = true
	}
	commented := with(trust)
	commented.Config = append(commented.Config, " # why"...)
	if name := inject(t, kubebuilder, commented).job(t).GetName(); !names[name] {
		t.Error("a comment reruns the Job")
	}
}

func TestEachRenderOfATemplatesCAGivesTheSameBytes(t *testing.T) {
	render := func() string {
		ca := apps.NewCA()
		return string(inject(t, shop+apps.Secret("shop-tls", ca.Sign("shop", "shop.prod.svc").Data())+apps.Webhook("", "caBundle: "+ca.Cert), Options{AllowRemoval: []string{"Secret/shop-tls"}}).Manifests)
	}
	if diff := cmp.Diff(render(), render()); diff != "" {
		t.Error(diff)
	}
}

func TestJobComesAfterTheWorkloadsAndBeforeTheWebhooksInTheirWave(t *testing.T) {
	const wave = `argocd.argoproj.io/sync-wave: "3"`
	result := inject(t, strings.Replace(shop, "labels:", "annotations: {"+wave+"}, labels:", 1)+apps.Webhook(wave, ""), with(trust+", workloads: [Deployment/shop]"))
	text := string(result.Manifests)
	if job := strings.Index(text, "kind: Job"); job < strings.Index(text, "kind: Deployment") || job > strings.Index(text, "kind: Validating") {
		t.Errorf("got:\n%s", text)
	}
	if got := result.job(t).GetAnnotations()[model.ArgoWave]; got != "3" {
		t.Errorf("the Job's wave is %q", got)
	}
}

func TestListedObjectMovesIntoTheConfig(t *testing.T) {
	entry := func(more string) Options {
		return with(trust + ", objects: [{resource: carts.shop.example, manifest: {apiVersion: shop.example/v1, kind: Cart, metadata: {name: first}" + more + "}}]")
	}
	for want, options := range map[string]Options{`"spec":{"code":"010","open":true}`: entry(""), `"spec":{"own":1}`: entry(", spec: {own: 1}")} {
		options.AllowRemoval = []string{"Cart/first"}
		result := inject(t, kubebuilder+apps.Cart(""), options)
		all := parse(t, string(result.Manifests))
		if all["Cart/prod/first"] != nil || !strings.Contains(string(all.config(t).Objects[0].Manifest.JSON), want) {
			t.Errorf("want %s in the config alone, got:\n%s", want, result.Manifests)
		}
	}
}

func TestHold(t *testing.T) {
	const sections = `hold: {configMap: held}, waitFor: [Deployment/db], databases: [{name: main, connection: {host: db}, sql: {}}],
  workloads: [{kind: Deployment, selector: app}, {ref: Deployment/static, databases: []}]`
	manifests := apps.Server("shop", "|initContainers: [{name: own, image: own}]") + apps.Server("db", "") + apps.Server("static", "") +
		apps.Doc(`{apiVersion: v1, kind: ConfigMap, metadata: {name: sql-5h7kt2bm9c}, data: {1_a.sql: "SELECT 1;"}}`)
	options := with(sections)
	options.Name, options.MigrationsConfigMap, options.HoldImage = "shop", "sql", "example.com/slipway:pinned"
	initContainers := func(result *Result, name string) []corev1.Container {
		return testenv.As[appsv1.Deployment](t, parse(t, string(result.Manifests))["Deployment/prod/"+name]).Spec.Template.Spec.InitContainers
	}
	key := func(manifests string, options Options) string {
		result := inject(t, manifests, options)
		held, job := initContainers(result, "shop"), testenv.As[batchv1.Job](t, result.job(t)).Spec.Template.Spec
		key := held[0].Env[0].ValueFrom.ConfigMapKeyRef.Key
		if len(held) != 2 || held[0].Image != options.HoldImage || len(initContainers(result, "db"))+len(initContainers(result, "static")) > 0 ||
			!strings.Contains(strings.Join(job.Containers[0].Args, " "), "--hold-key "+key+" ") || job.Volumes[1].ConfigMap.Name != "sql-5h7kt2bm9c" {
			t.Fatalf("got:\n%s", result.Manifests)
		}
		return key
	}
	// A new key restarts users' pods, so this value must never change.
	const first = "254ee51b8a7ca08c"
	if got := key(manifests, options); got != first {
		t.Errorf("the key is %s", got)
	}
	for change, isNew := range map[[2]string]bool{
		{"shop:1", "shop:2"}: true, {"SELECT 1", "SELECT 2"}: true, {"sql: {}", "sql: {table: t}"}: true, {"held}", "held, key: v2}"}: true,
		{"static:1", "static:2"}: false, {"hold:", "timeout: 1m, hold:"}: false, {image, image + "1"}: false,
	} {
		changed := options
		changed.Config, changed.Image = []byte(strings.ReplaceAll(string(options.Config), change[0], change[1])), strings.ReplaceAll(image, change[0], change[1])
		if got := key(strings.ReplaceAll(manifests, change[0], change[1]), changed); (got != first) != isNew {
			t.Errorf("after %q the key is %s", change, got)
		}
	}
	if left := initContainers(inject(t, string(inject(t, manifests, options).Manifests), with("ca: {secret: ca}")), "shop"); len(left) != 1 {
		t.Errorf("a config without a hold leaves %v", left)
	}
}
