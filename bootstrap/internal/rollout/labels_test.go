package rollout

import (
	"encoding/json"
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/test/steptest"
)

func labelled(secrets, schema string) (w Workload) {
	w.Template.Labels = map[string]string{secretsLabel: secrets, schemaLabel: schema}
	return w
}

func TestRestartBecause(t *testing.T) {
	want := func(secrets, schema string) record {
		r := record{secretsLabel: {Label: secrets}, schemaLabel: {Label: schema}}
		maps.DeleteFunc(r, func(_ string, s stamp) bool { return s.Label == "" })
		return r
	}
	unknown := inputReader{schemas: map[string]Schema{"main": {Unknown: true}}}.wanted(Workload{Inputs: Inputs{Databases: []string{"main"}}})
	for _, c := range []struct {
		have   Workload
		want   record
		reason string
	}{
		{labelled("a", "b"), want("a", "b"), ""},
		{labelled("a", "b"), want("a", ""), ""},
		{labelled("a", "b"), unknown, ""},
		{Workload{}, want("a", "b"), "its pods may predate the certificates and schema"},
		{labelled("a", "b"), want("a", "c"), "schema changed"},
		{labelled("a", "b"), want("c", "d"), "certificates and schema changed"},
	} {
		if got := c.have.restartBecause(c.want, "certificates"); got != c.reason {
			t.Errorf("%v to %v: got %q, want %q", c.have.Template.Labels, c.want, got, c.reason)
		}
	}
}

// patched applies a restart as the API server would.
func (w Workload) patched(t interface{ Fatal(...any) }, want record) Workload {
	d := appsv1.Deployment{ObjectMeta: w.ObjectMeta, Spec: appsv1.DeploymentSpec{Template: w.Template}}
	text, err := json.Marshal(w.restartPatch(want, true))
	if err = errors.Join(err, json.Unmarshal(text, &d)); err != nil {
		t.Fatal(err)
	}
	w.state = stateOfDeployment(d)
	return w
}

// A different label here restarts every workload that Slipway manages.
func TestLabelsAndRecordKeepTheirStoredFormat(t *testing.T) {
	tls, b := ref.Secret.Named("", "tls"), ref.Secret.Named("", "b")
	reader := inputReader{
		env:     step.Env{Config: steptest.Config(t, "ca: {secret: ca}\ncertificates: [{secret: tls, services: [a]}]")},
		digests: map[ref.Ref]string{tls: "1", b: "2"}, schemas: map[string]Schema{"main": {ID: "database/main/x", Digest: "3"}},
	}
	w := Workload{Inputs: Inputs{Secrets: []ref.Ref{tls, b}, Databases: []string{"main"}}}
	w = w.patched(t, reader.wanted(w))
	want := map[string]string{"slipway/secrets": "458beb42fdc08b73f4afcd4e6672af04", "slipway/schema": "4cee3fe2c937119cdd5bac4b2901d61f"}
	if diff := cmp.Diff(want, w.Template.Labels); diff != "" {
		t.Error(diff)
	}
	const record = `{"slipway/schema":{"label":"4cee3fe2c937119cdd5bac4b2901d61f","inputs":{"database/main/x":"bee2212fa3d87f6fe8bd91ed960c260a"}},` +
		`"slipway/secrets":{"label":"458beb42fdc08b73f4afcd4e6672af04","inputs":{"certificate/tls":"70f07227d3c035efe8fc1f9e4a4dd57a","secret/b":"39b5831ad5de6fa63f6af2ed93bfae05"}}}`
	if got := w.Annotations["slipway/inputs"]; got != record {
		t.Errorf("the record is %s", got)
	}
}

// Configs with overlapping inputs run in any order, while the inputs change and change back.
func TestSharedWorkloadRestartsExactlyWhenAnInputChanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		configs := [][]string{{"a"}, {"b"}, {"a", "c"}}
		values := map[string]string{"a": "0", "b": "0", "c": "0"}
		// loaded has the values that some run has restarted the pods for.
		loaded := map[string]string{}
		var w Workload
		for range 30 {
			values[rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "input")] = rapid.SampledFrom([]string{"0", "0", "0", "1"}).Draw(t, "value")
			var inputs []input
			stale := false
			for _, name := range rapid.SampledFrom(configs).Draw(t, "config") {
				inputs, stale = append(inputs, input{name, name, values[name]}), stale || loaded[name] != values[name]
				loaded[name] = values[name]
			}
			want := record{secretsLabel: stampOf(inputs)}
			if restarts := w.restartBecause(want, "Secrets") != ""; restarts != stale {
				t.Fatalf("restarts is %v for %v with %v", restarts, inputs, w.Annotations)
			}
			if stale {
				w = w.patched(t, want)
			}
		}
	})
}

func TestRecordOfOtherLabelsIsIgnored(t *testing.T) {
	want := record{secretsLabel: stampOf([]input{{"a", "a", "1"}})}
	w := Workload{}.patched(t, want)
	w.Template.Labels[secretsLabel] = "put back by a rollback"
	if got := w.restartBecause(want, "Secrets"); got != "Secrets changed" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheKubeletsWordSparesAPodItsRestart(t *testing.T) {
	secret := time.Unix(1000, 0)
	at := func(seconds int64) time.Time { return time.Unix(secret.Unix()+seconds, 0) }
	for name, c := range map[string]struct {
		pod  Pod
		want bool
	}{
		"waits for its volumes":      {Pod{created: at(-2), sandbox: corev1.ConditionFalse}, true},
		"mounted them since":         {Pod{created: at(-2), sandbox: corev1.ConditionTrue, sandboxSince: at(0), started: true}, true},
		"mounted an earlier Secret":  {Pod{created: at(-2), sandbox: corev1.ConditionTrue, sandboxSince: at(-1)}, false},
		"has run, and lost its node": {Pod{created: at(-2), sandbox: corev1.ConditionFalse, started: true}, false},
		"has waited too long":        {Pod{created: at(-60), sandbox: corev1.ConditionFalse}, false},
		"has no word of a kubelet":   {Pod{created: at(-2)}, false},
	} {
		if got := c.pod.mountsAfter(secret); got != c.want {
			t.Errorf("a pod that %s: got %v", name, got)
		}
	}
}

func TestNeighboursDatabasesOfOneNameAndVersionEachRestart(t *testing.T) {
	var w Workload
	for i, step := range []struct {
		id, version string
		restarts    bool
	}{{"a", "1", true}, {"b", "2", true}, {"a", "3", true}, {"b", "3", true}, {"a", "3", false}, {"b", "3", false}} {
		want := record{schemaLabel: stampOf([]input{{"main", step.id, step.version}})}
		before := w.Template.Labels[schemaLabel]
		if w.restartBecause(want, "") != "" {
			w = w.patched(t, want)
		}
		if restarted := w.Template.Labels[schemaLabel] != before; restarted != step.restarts {
			t.Errorf("at %d, restarted is %v", i, restarted)
		}
	}
}
