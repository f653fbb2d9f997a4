package compat

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

var (
	commandInHelp = regexp.MustCompile(`(?m)^  ([a-z-]+)  +[A-Z]`)
	// flagInHelp finds a flag's names, its type or the words that it takes, and its default.
	flagInHelp   = regexp.MustCompile(`(?m)^ +((?:-\w, )?--[\w-]+)(?: (\S+))?  .*?( \(default .*\))?$`)
	betweenWords = regexp.MustCompile(`[|,]`)
)

func TestEveryCommandKeepsItsFlagsAndDefaults(t *testing.T) {
	t.Parallel()
	help := func(binary string, command ...string) string {
		return start(t, "", "", binary, append(command, "--help")...).exits(0).stdout.String()
	}
	flags := func(binary, command string) (all []string) {
		for _, match := range flagInHelp.FindAllStringSubmatch(help(binary, command), -1) {
			// One entry for each word, since a flag may learn more.
			for _, word := range betweenWords.Split(match[2], -1) {
				all = append(all, command+" "+match[1]+" "+word+match[3])
			}
		}
		return all
	}
	var released, today []string
	for _, match := range commandInHelp.FindAllStringSubmatch(help(latest.binary(t)), -1) {
		released = append(released, flags(latest.binary(t), match[1])...)
		today = append(today, flags(testenv.Binary(t), match[1])...)
	}
	if !slices.Contains(released, "run --mode prepare (default sync)") {
		t.Fatalf("the release's help was misread as %q", released)
	}
	for _, flag := range released {
		if !slices.Contains(today, flag) {
			t.Errorf("%q is gone", flag)
		}
	}
}

func TestExitCodesWithoutACluster(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		args, stdin string
		code        int
	}{
		{"version", "", 0},
		{"copy-to bin", "", 0},
		{"completion bash", "", 0},
		{"validate -f -", readFile(t, latest.tree(t).path("internal/config/testdata/everything.yaml")), 0},
		{"validate -f -", "apiVersion: slipway/v1\nworkload: []", 2},
		{"validate -f absent.yaml", "", 2},
		{"run", "", 2},
		{"run --mode other", "", 2},
		{"other", "", 2},
		{"lint", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", 0},
		{"lint", deadlock(t), 1},
		{"lint", "kind: [", 2},
	} {
		for _, binary := range []string{latest.binary(t), testenv.Binary(t)} {
			if run := start(t, t.TempDir(), c.stdin, binary, strings.Fields(c.args)...); run.Wait() != c.code {
				t.Errorf("%s %s exited %d, want %d:\n%s", binary, c.args, run.Wait(), c.code, run.all())
			}
		}
	}
}

func TestExitCodesInACluster(t *testing.T) {
	a := newApp(t, "ca: {secret: ca}\nwaitFor: [Secret/late]")
	both := func(code int, args ...string) {
		t.Helper()
		a.release(args...).exits(code)
		a.today(args...).exits(code)
	}
	both(0, "plan")
	both(4, "plan", "--check")
	both(1, "run", "--timeout=1s")
	a.Apply("{apiVersion: v1, kind: Secret, metadata: {name: late}}")
	both(0, "run")
	a.Patch("Secret/ca", "{stringData: {tls.key: '-----BEGIN PRIVATE KEY-----'}}")
	both(3, "run")
}

func TestLintKeepsItsJSON(t *testing.T) {
	t.Parallel()
	first := func(binary string) (finding map[string]any) {
		run := start(t, "", deadlock(t), binary, "lint", "-o", "json").exits(1)
		check(t, json.NewDecoder(strings.NewReader(run.stdout.String())).Decode(&finding))
		return finding
	}
	released, today := first(latest.binary(t)), first(testenv.Binary(t))
	for key := range released {
		if _, ok := today[key]; !ok {
			t.Errorf("the field %q is gone", key)
		}
	}
	if released["rule"] == nil || today["rule"] != released["rule"] {
		t.Errorf("the release found %v, and today's binary %v", released, today)
	}
}

// deadlock renders an example that lint finds an error in.
func deadlock(t *testing.T) string {
	t.Helper()
	manifests, err := testenv.Render(testenv.Tool(t, "helm"), latest.tree(t).path("examples/seed-object/broken"), "", "shop")
	check(t, err)
	return manifests
}
