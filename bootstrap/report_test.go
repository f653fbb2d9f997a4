package bootstrap_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/internal/test/testenv/pki"
)

const reportConfig = "report: {configMap: report, events: true}\n"

func (a *app) status(args ...string) *job {
	a.t.Helper()
	j := &job{t: a.t}
	cmd := exec.Command(testenv.Binary(a.t), append([]string{"status", "--kubeconfig", a.Admin().Kubeconfig}, args...)...)
	cmd.Env, cmd.Stdout = append(os.Environ(), "KUBECONFIG="+os.DevNull), &j.stdout
	var err error
	if j.Process, err = testenv.Start(cmd); err != nil {
		a.t.Fatal(err)
	}
	return j
}

// events lists Slipway's Events as "Kind/name reason".
func (a *app) events() (events []string, messages string) {
	for _, object := range a.List("events", "") {
		if e := testenv.As[corev1.Event](a.t, &object); e.Source.Component == "slipway" && e.InvolvedObject.UID != "" {
			events, messages = append(events, e.InvolvedObject.Kind+"/"+e.InvolvedObject.Name+" "+e.Reason), messages+e.Message+"\n"
		}
	}
	slices.Sort(events)
	return slices.Compact(events), messages
}

func TestReportHoldsTheLastOutcomeAndItsCause(t *testing.T) {
	a := newHeldApp(t, "Deployment", certificateConfig+reportConfig)
	a.env = []string{"SLIPWAY_JOB=sync", "SLIPWAY_JOB_UID=1"}
	a.status().exits(1, "has no report")
	a.install()
	a.wantNoWrites(func() { a.run("v1").exits(0) })
	a.status().exits(0, "sync", "succeeded", "Secret/tls", "version 1")

	a.migration("2_bad.sql", "SELECT '"+a.db.Server.Password+"'::int;")
	a.apply("v2")
	a.run("v2").exits(1)
	a.run("v2", "--mode", "renew", "--wait=false").exits(0)
	const cause = `2_bad.sql:2 (SELECT ?::int): SQLSTATE 22P02 InvalidTextRepresentation`
	a.status("report").exits(1, "error in sync: database/main: "+cause, "2 of 2 pods serving", "version 1")
	events, messages := a.events()
	// Whether the install replaced a held pod depends on whether that had a node yet.
	events = slices.DeleteFunc(events, func(event string) bool { return event == "ConfigMap/report Deleted" })
	want := []string{
		"ConfigMap/report Created", "ConfigMap/report Migrated", "ConfigMap/report SlipwayFailed",
		"ConfigMap/report Updated", "Deployment/shop SlipwayFailed", "Job/sync SlipwayFailed",
	}
	if !slices.Equal(events, want) || !strings.Contains(messages, cause) {
		t.Errorf("the Events are %q:\n%s", events, messages)
	}

	a.migration("2_bad.sql", "SELECT 1;")
	a.run("v2").exits(0)
	ends := func(secret string) int64 { return pki.Parse(a.Secret(secret)["tls.crt"])[0].NotAfter.Unix() }
	a.status("-o", "json").exits(0, `{"configMap":"report","runs":{"renew":{"outcome":"succeeded","time":"`, `"sync":{"outcome":"succeeded"`,
		fmt.Sprintf(`"certificates":{"Secret/ca":%d,"Secret/tls":%d},"databases":{"main":"2"}}`, ends("ca"), ends("tls")))
	a.start("plan").exits(0, fmt.Sprintf(`"expires":%d`, ends("ca")), fmt.Sprintf(`"expires":%d`, ends("tls")))
}

func TestKilledRunDoesNotLeaveTheLastSuccess(t *testing.T) {
	for name, c := range map[string]struct{ work, sign string }{
		"in a wait": {"waitFor: [Secret/license]", "waiting: Secret/license"},
		"in a task": {slowTask, "begun"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, reportConfig+c.work)
			a.config, a.dir = reportConfig, t.TempDir()
			a.start("run", a.release("first")).exits(0)
			a.wantNoWrites(func() { a.start("run", a.release("first")).exits(0) })
			a.status().exits(0, "succeeded at 2", "release first")

			a.config += c.work
			j := a.start("run", a.release("second")).says(c.sign)
			j.Signal(syscall.SIGKILL)
			j.exits(-1)
			a.status().exits(1, "running since 2", "release second")
		})
	}
}

func TestReportOutlivesATimeout(t *testing.T) {
	a := newApp(t, reportConfig+"waitFor: [Secret/license]")
	a.start("run", "--timeout", "2s").exits(1)
	a.status().exits(1, "Secret/license: timed out", "hint: check its name")
}

func TestReportThatCannotBeWrittenFailsNoRun(t *testing.T) {
	a := newApp(t, certificateConfig)
	a.config += reportConfig
	c := a.call(bootstrap.Options{}.WithGraces(func(g *step.Graces) { g.Denial = 0 })).ends()
	if events := c.events.String(); !strings.Contains(events, "the report was not written") || !strings.Contains(events, "an Event was not written") {
		t.Errorf("got:\n%s", events)
	}
}
