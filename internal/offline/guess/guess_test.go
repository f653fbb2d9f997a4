package guess

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
)

func TestTraits(t *testing.T) {
	for _, c := range []struct {
		text     string
		has, not Trait
	}{
		{"rails db:migrate", Migrates, Bootstraps | Waits},
		{"kong migrations bootstrap", Migrates | Bootstraps, ChangesNothing},
		{"manage.py migrate --check", ChangesNothing, 0},
		{"serve --skip-migrations", 0, Migrates},
		{"migrate-crd-storage-version", 0, Migrates},
		{"until pg_isready; do sleep 1; done", Loops | Pings, Migrates},
		{"cloud-sql-proxy", Serves, 0},
		{"while true; do tail log; done", Serves, 0},
	} {
		if got := TraitsOf(c.text); got&c.has != c.has || got&c.not != 0 {
			t.Errorf("%s: got %b, want %b and not %b", c.text, got, c.has, c.not)
		}
	}
}

func TestRead(t *testing.T) {
	for text, want := range map[string]string{
		"kubectl -n db wait --for=condition=complete job/init": "awaits db Job/init",
		"kubectl get secret tls --ignore-not-found":            "",
		"until nc -z db.data.svc 5432; do sleep 1; done":       "calls db in data",
		"psql -h store -c 'select 1'":                          "calls store in ",
		"curl https://www.example.com/x/y":                     "",
		"echo http://shop:80 # psql -h db":                     "",
	} {
		var got []string
		facts := Read(text, func(string) bool { return false })
		for _, r := range kit.Filter(facts.Requests, func(r Request) bool { return r.Awaited }) {
			got = append(got, fmt.Sprint("awaits ", r.Namespace, " ", r.Resource.Named("", r.Name)))
		}
		for _, h := range facts.Hosts {
			got = append(got, "calls "+h.Service+" in "+h.Namespace)
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestFlagsAndVariables(t *testing.T) {
	lookup := func(name string) string { return map[string]string{"NS": "prod"}[name] }
	for want, argv := range map[string][]string{
		"a": {"--name=a"}, "b": {"-n", "b"}, "c": {"-n", "a", "--name", "c"}, "": {"--name", "--other"},
		"d": {"sh", "-c", `exec x --name "d"`}, "a.prod": {"--name=a.$(NS)"}, "prod-$B": {"--name=${NS}-$(B)"},
	} {
		if got := Expand(Flag(argv, "-n", "--name"), lookup); got != want {
			t.Errorf("%q: got %q, want %q", argv, got, want)
		}
	}
}

func TestNames(t *testing.T) {
	for name, want := range map[string]bool{"migrate-r3": true, "migrate-x7kfq": true, "migrate-1.2": true, "migrate": false,
		"s3-sync": false} {
		if IsVersioned(name) != want {
			t.Errorf("%s: want versioned: %t", name, want)
		}
	}
	for name, want := range map[string]bool{"shop-postgresql": true, "db": true, "feedback": false} {
		if IsDatabaseName(name) != want {
			t.Errorf("%s: want a database: %t", name, want)
		}
	}
}
