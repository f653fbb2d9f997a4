package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// app is a namespace in which both binaries run one config, with the rights that the release's chart derives from it.
type app struct {
	*testenv.Space
	t      *testing.T
	from   version
	config string
	id     testenv.Identity
	// dir is the working directory, for SQL files and commands.
	dir string
}

func newApp(t *testing.T, config string) *app { return newAppOf(t, latest, config) }

func newAppOf(t *testing.T, from version, config string) *app {
	t.Helper()
	t.Parallel()
	a := &app{Space: testenv.Namespace(t), t: t, from: from, config: config, dir: t.TempDir()}
	a.grant("sync")
	return a
}

// grant makes later runs use the rights that the release's chart gives a mode.
func (a *app) grant(mode string) {
	a.t.Helper()
	a.id = a.GrantChart(a.from.tree(a.t).path("chart"), "mode: "+mode+"\nconfig:\n  "+strings.ReplaceAll(a.config, "\n", "\n  "))
}

// edit changes the config in a way that needs no new rights.
func (a *app) edit(from, to string) {
	a.t.Helper()
	if !strings.Contains(a.config, from) {
		a.t.Fatalf("the config has no %q", from)
	}
	a.config = strings.Replace(a.config, from, to, 1)
}

func (a *app) write(name, text string) {
	a.t.Helper()
	writeFile(a.t, filepath.Join(a.dir, name), text)
}

// addDatabase stores a URL under the key uri of a Secret.
func (a *app) addDatabase(secret, url string) {
	a.t.Helper()
	a.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {uri: %q}}", secret, url))
}

// addWorkload applies a workload that mounts the Secret tls. More fields of its spec may follow.
func (a *app) addWorkload(kind, name string, spec ...string) {
	a.t.Helper()
	a.Apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s, labels: {part-of: shop}}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec:
      containers: [{name: app, image: "example.com/app:1", volumeMounts: [{name: tls, mountPath: /tls}]}]
      volumes: [{name: tls, secret: {secretName: tls}}]
  %[3]s`, kind, name, strings.Join(spec, "\n  ")))
}

// wantRestarts counts how often do changes a workload's spec.
func (a *app) wantRestarts(workload string, want int64, do func()) {
	a.t.Helper()
	before := a.Get(workload).GetGeneration()
	do()
	if got := a.Get(workload).GetGeneration() - before; got != want {
		a.t.Errorf("%s was restarted %d times, want %d", workload, got, want)
	}
}

// release starts the release's run or plan.
func (a *app) release(args ...string) *invocation {
	a.t.Helper()
	return a.start(a.from.binary(a.t), args)
}

// today starts today's run or plan. The test fails if that asks for a right that the release did not have.
func (a *app) today(args ...string) *invocation {
	a.t.Helper()
	id, mark := a.id, a.Mark()
	i := a.start(testenv.Binary(a.t), args)
	i.afterExit = func() {
		a.t.Helper()
		for _, request := range a.Requests(id, mark) {
			if request.Response.Code == http.StatusForbidden {
				a.t.Errorf("the release's RBAC does not allow %v", request)
			}
		}
	}
	return i
}

func (a *app) start(binary string, args []string) *invocation {
	a.t.Helper()
	args = slices.Concat(args[:1], []string{"-f", "-", "-o", "json", "--timeout", "2m", "--kubeconfig", a.id.Kubeconfig}, args[1:])
	i := start(a.t, a.dir, "apiVersion: slipway/v1\n"+a.Expand(a.config), binary, args...)
	i.expand = a.Expand
	return i
}

// wantSettled checks that today's plan finds nothing to do, and that today's run sends no write. It returns that run.
func (a *app) wantSettled(flags ...string) *invocation {
	a.t.Helper()
	mark := a.Mark()
	a.today(append([]string{"plan", "--check"}, flags...)...).changes()
	run := a.today(append([]string{"run"}, flags...)...).changes()
	if writes := a.Writes(a.id, mark); len(writes) > 0 {
		a.t.Errorf("want no write, got %v", writes)
	}
	return run
}

// invocation is one run of either binary.
type invocation struct {
	*testenv.Process
	t         *testing.T
	stdout    testenv.Buffer
	expand    func(string) string
	afterExit func()
}

func start(t *testing.T, dir, stdin, binary string, args ...string) *invocation {
	t.Helper()
	i := &invocation{t: t, afterExit: func() {}}
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "KUBECONFIG="+os.DevNull)
	cmd.Stdin, cmd.Stdout = strings.NewReader(stdin), &i.stdout
	var err error
	i.Process, err = testenv.Start(cmd)
	check(t, err)
	t.Cleanup(i.Stop)
	return i
}

func (i *invocation) all() string { return i.stdout.String() + i.Output() }

// exits waits for the exit code.
func (i *invocation) exits(code int) *invocation {
	i.t.Helper()
	if got := i.Wait(); got != code {
		i.t.Fatalf("exit code %d, want %d:\n%s", got, code, i.all())
	}
	i.afterExit()
	return i
}

// line is a line of -o json, as the release defined it.
type line struct{ Step, Object, Action string }

// lines returns the JSON output, sorted and without the reasons, whose wording may change.
func (i *invocation) lines() []line {
	i.t.Helper()
	var lines []line
	for text := range strings.Lines(i.stdout.String()) {
		var fields map[string]any
		check(i.t, json.Unmarshal([]byte(text), &fields))
		field := func(name string) string {
			value, ok := fields[name].(string)
			if !ok {
				i.t.Fatalf("%s has no text under %q", text, name)
			}
			return value
		}
		field("reason")
		lines = append(lines, line{field("step"), field("object"), field("action")})
	}
	slices.SortFunc(lines, func(a, b line) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return slices.Compact(lines)
}

// changes waits for exit code 0, and checks what was changed. Each change is "object action".
func (i *invocation) changes(want ...string) *invocation {
	i.t.Helper()
	var got []string
	for _, l := range i.exits(0).lines() {
		if slices.Contains([]string{"created", "updated", "migrated", "restarted"}, l.Action) {
			got = append(got, l.Object+" "+l.Action)
		}
	}
	var expanded []string
	for _, change := range want {
		expanded = append(expanded, i.expand(change))
	}
	slices.Sort(got)
	slices.Sort(expanded)
	if diff := cmp.Diff(expanded, slices.Compact(got), cmpopts.EquateEmpty()); diff != "" {
		i.t.Fatalf("the changes (-want +got):\n%s\n%s", diff, i.all())
	}
	return i
}
