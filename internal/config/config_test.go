package config

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/configgen"
)

func everything(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/everything.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	cfg, err := Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestDefaultsAndShortForms(t *testing.T) {
	cfg := mustParse(t, everything(t))
	for _, c := range []struct{ got, want any }{
		{cfg.Timeout.Duration, 36 * time.Hour},
		{*cfg.CA, CA{"shop-ca", "", CAKeys{"tls.crt", "tls.key"}, RSA2048, Duration{20 * year}, 1, Duration{day}, false}},
		{cfg.Certificates[1].Names("prod", cfg.ClusterDomain), []string{"shop", "shop.example", "shop.prod", "shop.prod.svc", "shop.prod.svc.cluster.local"}},
		{[][]Usage{cfg.Certificates[0].Usages, cfg.Certificates[1].Usages}, [][]Usage{{Server}, {Client}}},
		{cfg.CABundles[1].Key, "ca.crt"},
		{len(cfg.VerifyTargets()), 1},
		{cfg.Databases[0].Connection.Port, Value{Literal: "5432"}},
		{cfg.Databases[0].SQL.Path, "/migrations"},
		{cfg.Databases[1].Commands.Upgrade[4:], []string{"060", "{{1}} ${x}", "off"}},
		{*cfg.Databases[0].SQL.Baseline, int64(20240101120000)},
		{cfg.Databases[0].Connection.Pooler, PoolerAuto},
		{cfg.Databases[1].Commands.From.Labels, map[string]string{"db-client": "true"}},
		{cfg.Tasks[0].SuccessCodes, []int{0}},
		{string(cfg.Objects[0].Manifest.JSON), `{"apiVersion":"kamaji.clastix.io/v1alpha1","kind":"DataStore","metadata":{"name":"default"},"spec":{"n":1,"on":"true"}}`},
		// An empty list overrides the default, which nil stands for.
		{[][]string{cfg.Workloads[0].Databases, cfg.Workloads[1].Databases}, [][]string{nil, {}}},
	} {
		if diff := cmp.Diff(c.want, c.got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	clean := everything(t)
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":       string(wide),
		"markers":      "# note\n---\n" + clean + "---\n# nothing more\n",
		"null section": clean + "clusterDomain:\n",
		"letter case": strings.NewReplacer("Deployment", "deployments", "RSA", "rsa", "required", "Required", "1d12h", "1D12H",
			"shop.example", "Shop.Example.", "StatefulSet", "statefulsets.apps", "optional: true", "optional: TRUE").Replace(clean),
	} {
		if diff := cmp.Diff(mustParse(t, clean), mustParse(t, text), cmpopts.EquateComparable(netip.Addr{}), cmpopts.IgnoreUnexported(Config{})); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func mistakesIn(t *testing.T, text string) string {
	t.Helper()
	_, err := Parse("c.yaml", []byte(text))
	if problem.ExitCode(err) != 2 {
		t.Errorf("want exit code 2 for %.200q, got: %v", text, err)
	}
	var lines []string
	for _, p := range problem.All(err) {
		lines = append(lines, strings.TrimSuffix(p.Error()+" | "+p.Hint, " | "))
	}
	return strings.Join(lines, "\n")
}

func TestEveryMistakeIsNamedOnceWithItsLine(t *testing.T) {
	got := mistakesIn(t, `apiVersion: slipway/v1
timeout: 10
ca:
  secrte: shop-ca
  keyAlgorithm: ECDSA-P255
certificates:
  - secret: Shop_TLS
    services: shop
    validity: 1y
    validity: 2y
workloads:
  - Deploymnet/shop
  - {ref: Deployment/shop, databases: [mian]}
databases:
  - name: main
    connection: {host: db, password: hunter2}
    sql: {allowOutOfOrder: yes}
`)
	want := `c.yaml:2: timeout: "10" is not a duration such as 90s, 10m, 24h, 30d or 10y
c.yaml:4: ca: unknown key "secrte" | did you mean "secret"?
c.yaml:5: ca.keyAlgorithm: unknown value "ECDSA-P255" | did you mean "ECDSA-P256"?
c.yaml:7: certificates[0].secret: "Shop_TLS" is not a valid name | a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character
c.yaml:8: certificates[0].services: expected a list, found a single value | write it as [first, second]
c.yaml:10: certificates[0]: duplicate key "validity", first on line 9 | keep one of them
c.yaml:12: workloads[0]: "Deploymnet" is not a built-in kind or plural.group | did you mean "Deployment"?
c.yaml:13: workloads[1].databases[0]: no database is named "mian" | did you mean "main"?
c.yaml:16: databases[0].connection.password: a literal password would be stored in a ConfigMap | ` + secretHint + `
c.yaml:17: databases[0].sql.allowOutOfOrder: "yes" is not true or false`
	if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" {
		t.Error(diff)
	}
}

func TestOneMistakeGivesOneError(t *testing.T) {
	const record = "taskRecord: {configMap: a, release: b}\n"
	const ca = "ca: {secret: ca}\n"
	db := func(fields string) string { return "databases: [{name: a, " + fields + "}]" }
	connection := func(fields string) string { return db("sql: {}, connection: {" + fields + "}") }
	for text, want := range map[string]string{
		"certificates: [{secret: a, services: [a]}]": "ca: missing, and certificates and caBundles need it",
		"ca: {}":                                                     "ca.secret: missing",
		"ca: {secret: ca, generation: 0}":                            "must be 1 or more",
		"ca: {secret: ca, validity: 999y}":                           "limit of 200y",
		"ca: {secret: ca, minOverlap: -1h}":                          "is not a duration",
		"ca: shop-ca":                                                "ca: expected a map",
		ca + "certificates: [{secret: a}]":                           "a server certificate needs a name",
		ca + "certificates: [{secret: a, usages: [client]}]":         "add commonName",
		ca + "certificates: [{secret: a, dnsNames: ['bü.example']}]": "punycode",
		ca + "certificates: [{secret: a, ipAddresses: [1.2.3]}]":     "ipAddresses[0]",
		ca + "certificates: [{secret: a, services: [a]}, {secret: a, services: [b]}]": "Secret/a is already named by certificates[0].secret",
		ca + "certificates: [{secret: a, services: [a], secretKeys: {ca: tls.crt}}]":  "tls.crt in Secret/a is already named",
		ca + "certificates: [{secret: a, ipAddresses: ['']}]":                         "ipAddresses[0]: is empty",
		ca + "caBundles: [Secret/a]":                                                  "a Secret cannot be used here",
		ca + "caBundles: [{ref: APIService/a, key: b}]":                               "only a ConfigMap has keys",
		"secrets: [{secret: a, generate: {k: {length: 2}}}]":                          "must be from 8 to 4096",
		"secrets: [{secret: a, generate: {k: {length: x}}}]":                          "not a whole number",
		"waitFor: [postgres]":                                "is not Kind/name",
		"waitFor: [Cluster/db]":                              "by its plural and group",
		"waitFor: [Secret/a/b]":                              "not a valid object name",
		"waitFor: [{namespace: a}]":                          "waitFor[0].ref: missing",
		"waitFor: [~]":                                       "waitFor[0]",
		"waitFor: [{ref: Job/a, keys: [k]}]":                 "only a Secret or a ConfigMap has keys",
		"workloads: [{kind: Deployment, selector: 'a in'}]":  "is not a label selector",
		"workloads: [{kind: Deployment}]":                    "is not a label selector",
		"workloads: [Job/a]":                                 "a Job cannot be used here",
		"verify: {mode: required}":                           "nothing to verify",
		"verify: {targets: [Service/a]}":                     "there is none",
		"tasks: [{name: a, run: make all}]":                  "expected a list",
		"tasks: [{name: a, run: [a], when: [install]}]":      "needs taskRecord",
		"tasks: [{name: a, run: [a], when: []}]":             "must be [install], [upgrade]",
		record + "tasks: [{name: a, run: [a], template: a}]": "cannot stand beside from, run",
		record + "tasks: [{name: a, template: a}, {name: b, template: a, when: [install]}]":      "is already named by",
		"taskRecord: {configMap: a, release: ''}":                                                "is empty",
		"workloads: [{ref: Deployment/a, held: true}]":                                           "there is no hold",
		"tasks: [{name: a, run: []}]":                                                            "names no program",
		"objects: [{resource: Secret, manifest: {kind: Secret}}]":                                "needs apiVersion, kind and metadata.name",
		"objects: [{resource: a.b, manifest: {apiVersion: c/v1, kind: A, metadata: {name: a}}}]": "does not match the manifest's c/v1 A",
		db("sql: {}"): "connection: missing, and sql needs it",
		db("commands: {upgrade: [a], init: [b]}"):                                                  "would never run without status",
		db("commands: {upgrade: [a], status: {run: [b], states: [{exitCode: 4, needs: finish}]}}"): "no finish command",
		connection("url: 'postgres://u:hunter2/#@db/app'"):                                         "a literal URL with a password",
		connection("url: 'postgres://db/app?password=hunter2'"):                                    "a literal URL with a password",
		connection("url: '${URL}'"):                                                                "${...} is not expanded",
		connection("url: {secret: a}"):                                                             "url.key: missing",
		connection("url: {file: a, env: B}"):                                                       "more than one source",
		connection("host: a, port: 70000"):                                                         "not a port number",
		connection("host: a, pooler: session"):                                                     "use one of: auto, none, transaction",
		db("connection: {host: a}, sql: {baseline: -1}"):                                           "sql.baseline: must be 0 or more",
		db("connection: {host: a}, sql: {baseline: v3}"):                                           "not a whole number",
		db("commands: {upgrade: [a], from: {ref: Deployment/a, labels: {a: [b]}}}"):                "labels.a: expected a single value",
		db("commands: {upgrade: [a], from: {ref: Deployment/a, labels: {a: b c}}}"):                "is not a valid label",
		db("commands: {upgrade: [a], from: {ref: Deployment/a, container: b, sidecars: [b]}}"):     "the container that the command runs in",
		db("commands: {upgrade: [a], from: {ref: Deployment/a, withoutVolumes: [/data]}}"):         "not a valid name",
		ca + "caBundles: [{ref: APIService/a, settle: 10m}]":                                       "no run could end",
		"waitFor: [clusters/db]":                                                                   "by its plural and group",
		"hold: {key: a}":                                                                           "hold.configMap: missing",
		"hold: {configMap: a, key: 'shop:v2'}":                                                     "the same key in the pod template",
		"hold: {configMap: a}\nreport: {configMap: a}":                                             "report.configMap: ConfigMap/a is already named by hold.configMap",
		ca + "caBundles: [ConfigMap/a]\nhold: {configMap: a}":                                      "already named by caBundles[0]",
		"a: [":                 "not valid YAML",
		"ca:\n\tsecret: a":     "c.yaml:3: not valid YAML",
		"---\nca: {secret: a}": "c.yaml:3: a second YAML document",
	} {
		got := mistakesIn(t, "apiVersion: slipway/v1\n"+text)
		if !strings.Contains(got, want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
			t.Errorf("%s\nwant one error with %q and no password, got:\n%s", text, want, got)
		}
	}
}

func TestAPasswordIsNeverEchoed(t *testing.T) {
	places := []string{
		"databases:\n- name: a\n  sql: {}\n  connection:\n    host: db\n    password: PW\n",
		"databases: [{name: a, sql: {}, connection: {host: db, password: PW}}]",
		"databases: [{name: a, sql: {}, connection: {host: db, password:PW}}]",
		"databases: [{name: a, sql: {}, connection: {url: postgres://u:PW@db/a}}]",
		"databases: [{name: a, sql: {}, connection: {host: db, password: {secret: PW, key: k}}}]",
		"databases: [{name: a, sql: {}, connection: {host: db, tls: {key: PW}}}]",
		"secrets:\n- secret: a\n  generate:\n    password: PW\n",
		"tasks:\n- name: a\n  run:\n  - login\n  - PW\n",
		"objects:\n- resource: Secret\n  manifest:\n    stringData:\n      password: PW\n",
	}
	passwords := []string{"{Zq7}", "[Zq7]", "{Zq7: a}", "{Zq7, Zq7}", "a,Zq7", "a,port: Zq7", "!!int Zq7", "!a!Zq7", "!a{Zq7", `"\Zq7"`, "Zq7: a", "{secretZq7}"}
	for _, punctuation := range "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~" {
		passwords = append(passwords, string(punctuation)+"Zq7", "Zq7"+string(punctuation)+"Zq7")
	}
	for _, place := range places {
		for _, password := range passwords {
			text := strings.Replace(place, "PW", password, 1)
			_, err := Parse("c.yaml", []byte("apiVersion: slipway/v1\n"+text))
			for _, p := range problem.All(err) {
				if said := p.Error() + " | " + p.Hint; strings.Contains(said, "q7") || strings.Contains(said, "%!") {
					t.Errorf("%s\ngave %s", text, said)
				}
			}
		}
	}
}

func TestRepeatsShowOnceTheJobsNamespaceIsKnown(t *testing.T) {
	const text = "apiVersion: slipway/v1\nca: {secret: ca}\ncertificates: [{secret: ca, namespace: prod, services: [a]}]"
	if err := mustParse(t, text).SetHome("prod"); problem.ExitCode(err) != 2 || !strings.HasPrefix(err.Error(), "c.yaml:3: certificates[0].secretKeys.cert") {
		t.Errorf("a leaf would overwrite the CA: %v", err)
	}
	original := mustParse(t, text)
	for range 2 {
		if err := original.Clone().SetHome("prod"); err == nil || !strings.HasPrefix(err.Error(), "c.yaml:3: certificates[0].secretKeys.cert") {
			t.Errorf("each clone must know the lines: %v", err)
		}
	}
	for _, fine := range []string{text, everything(t)} {
		if err := mustParse(t, fine).SetHome("staging"); err != nil {
			t.Error(err)
		}
	}
}

func aliasBomb() string {
	text := "apiVersion: slipway/v1\nobjects:\n- resource: Secret\n  manifest:\n    a0: &a0 [x]\n"
	for i := range 30 {
		text += fmt.Sprintf("    a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	return text
}

func TestInputPastALimitIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "the config is empty",
		strings.Repeat("#", MaxSize+1):      "limit of 1 MiB",
		aliasBomb():                         "expand to more than",
		"ca: &a {<<: *a}":                   "nest deeper than",
		"objects: [{manifest: &a {a: *a}}]": "nest deeper than",
	} {
		if got := mistakesIn(t, text); !strings.Contains(got, want) {
			t.Errorf("want %q, got %.300s", want, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{everything(f), aliasBomb(), "ca: &a {<<: [*a, *a]}", "[]", "? [a]\n: b", "\xff\xfe\x00", "objects: [{manifest: {a: .nan}}]"} {
		f.Add([]byte(seed))
	}
	for seed := range uint64(10) {
		f.Add([]byte(configgen.Text(configgen.Config(seed))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		cfg, err := Parse("c.yaml", data)
		if (cfg == nil) == (err == nil) {
			t.Fatalf("got the config %v and the error %v", cfg, err)
		}
		if cfg != nil {
			err = cfg.Clone().SetHome(configgen.Home)
		}
		for _, p := range problem.All(err) {
			if p.Class != problem.ClassInvalid || !strings.HasPrefix(p.Object, "c.yaml") {
				t.Fatalf("an error that does not point at the file: %v", p)
			}
		}
	})
}
