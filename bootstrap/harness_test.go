package bootstrap_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// app runs the real binary in a namespace of its own, with the rights that the chart derives from its config.
type app struct {
	*testenv.Space
	t      *testing.T
	config string
	id     testenv.Identity
	// dir and env are for the commands that slipway runs.
	dir string
	env []string
}

func newApp(t *testing.T, config string, values ...string) *app {
	t.Helper()
	t.Parallel()
	a := &app{Space: testenv.Namespace(t), t: t, config: config}
	a.id = a.Grant(config, values...)
	return a
}

// edit changes the config in a way that needs no new rights.
func (a *app) edit(from, to string) {
	a.t.Helper()
	if !strings.Contains(a.config, from) {
		a.t.Fatalf("the config has no %q", from)
	}
	a.config = strings.Replace(a.config, from, to, 1)
}

// job is one invocation of slipway.
type job struct {
	*testenv.Process
	t      *testing.T
	stdout testenv.Buffer
}

func (a *app) start(args ...string) *job {
	a.t.Helper()
	j := &job{t: a.t}
	cmd := exec.Command(testenv.Binary(a.t), slices.Concat(args[:1], []string{"-f", "-", "-o", "json", "--timeout", "2m", "--kubeconfig", a.id.Kubeconfig}, args[1:])...)
	cmd.Dir, cmd.Env = a.dir, slices.Concat(os.Environ(), a.env, []string{"KUBECONFIG=" + os.DevNull})
	cmd.Stdin, cmd.Stdout = strings.NewReader("apiVersion: slipway/v1\n"+a.Expand(a.config)), &j.stdout
	var err error
	if j.Process, err = testenv.Start(cmd); err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(j.Stop)
	return j
}

func (j *job) all() string { return j.stdout.String() + j.Output() }

// exits waits for the exit code, and checks that each text was printed.
func (j *job) exits(code int, texts ...string) *job {
	j.t.Helper()
	if got := j.Wait(); got != code {
		j.t.Fatalf("exit code %d, want %d:\n%s", got, code, j.all())
	}
	for _, text := range texts {
		if !strings.Contains(j.all(), text) {
			j.t.Errorf("the output lacks %q:\n%s", text, j.all())
		}
	}
	return j
}

// says waits until the running job has printed each text.
func (j *job) says(texts ...string) *job {
	j.t.Helper()
	for _, text := range texts {
		err := j.Await(func() error {
			if !strings.Contains(j.all(), text) {
				return fmt.Errorf("the output lacks %q", text)
			}
			return nil
		})
		if err != nil {
			j.t.Fatal(err)
		}
	}
	return j
}

// interrupt ends a wait, whose error has the hint that the wait itself keeps back at first.
func (j *job) interrupt(texts ...string) {
	j.t.Helper()
	j.Signal(syscall.SIGTERM)
	j.exits(1, texts...)
}

// changes lists each "object action" that changed something, once, sorted.
func (j *job) changes() []string {
	j.t.Helper()
	var changes []string
	for line := range strings.Lines(j.stdout.String()) {
		var o report.Outcome
		if err := json.Unmarshal([]byte(line), &o); err != nil {
			j.t.Fatalf("%q is not JSON: %v", line, err)
		}
		if o.Action.Changes() {
			changes = append(changes, o.Object+" "+string(o.Action))
		}
	}
	slices.Sort(changes)
	return slices.Compact(changes)
}

func (a *app) wantNoWrites(do func()) {
	a.t.Helper()
	mark := a.Mark()
	do()
	if writes := a.Writes(a.id, mark); len(writes) > 0 {
		a.t.Errorf("want no write, got %v", writes)
	}
}

// sync checks three promises at once: a plan foretells the changes without a
// write, a run makes them, and a repeat run sends no write.
func (a *app) sync(changes ...string) *job {
	a.t.Helper()
	want := func(what string, j *job) {
		a.t.Helper()
		expanded := strings.FieldsFunc(a.Expand(strings.Join(changes, "\n")), func(r rune) bool { return r == '\n' })
		if diff := cmp.Diff(slices.Sorted(slices.Values(expanded)), j.changes(), cmpopts.EquateEmpty()); diff != "" {
			a.t.Fatalf("the %s's changes (-want +got):\n%s\n%s", what, diff, j.all())
		}
	}
	a.wantNoWrites(func() { want("plan", a.start("plan", "--check").exits(4*min(1, len(changes)))) })
	run := a.start("run").exits(0)
	want("run", run)
	a.wantNoWrites(func() { a.start("run").exits(0) })
	return run
}

func b64(data []byte) string { return base64.StdEncoding.EncodeToString(data) }

// secretYAML takes keys and values in turn.
func secretYAML(name string, data ...any) string {
	var entries []string
	for pair := range slices.Chunk(data, 2) {
		entries = append(entries, fmt.Sprintf("%s: %q", pair[0], b64(fmt.Appendf(nil, "%s", pair[1]))))
	}
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, data: {%s}}", name, strings.Join(entries, ", "))
}
