package tasks

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/config"
)

var sample = []config.Task{
	{Name: "create", When: []config.Operation{config.Install}},
	{Name: "seed", When: []config.Operation{config.Install, config.Upgrade}},
	{Name: "admin", When: []config.Operation{config.Install}},
	{Name: "migrate", When: []config.Operation{config.Upgrade}},
}

// play is one run, which fails at the named task. It goes through the stored form, as a new process would.
func play(r record, release, failing string, tasks []config.Task) (_ record, ran []string) {
	r, _ = parseRecord(r.encode())
	r = r.enter(release, tasks)
	for _, task := range tasks {
		if r.whyNotDue(task) != "" {
			continue
		}
		if task.Name == failing {
			break
		}
		r, ran = r.with(task, tasks), append(ran, task.Name)
	}
	return r, ran
}

func TestWhichTasksAreDue(t *testing.T) {
	// Each run is "RELEASE[!FAILING TASK]:TASKS THAT SUCCEED".
	for name, c := range map[string]struct {
		installed bool
		runs      []string
	}{
		"install, re-sync, upgrade, revert": {false, []string{"a:create seed admin", "a:", "b:seed migrate", "b:", "a:seed migrate"}},
		"adoption":                          {true, []string{"a:seed migrate", "a:"}},
		"a failure is tried again":          {false, []string{"a!seed:create", "a:seed admin", "b!migrate:seed", "b:migrate"}},
		"a fix goes on with the install":    {false, []string{"a!admin:create seed", "b:seed admin", "b:", "c:seed migrate"}},
	} {
		r := record{installed: c.installed}
		for i, run := range c.runs {
			head, want, _ := strings.Cut(run, ":")
			release, failing, _ := strings.Cut(head, "!")
			var ran []string
			if r, ran = play(r, release, failing, sample); strings.Join(ran, " ") != want {
				t.Errorf("%s: run %d ran %v, want %q", name, i+1, ran, want)
			}
		}
	}
}

func TestInstallTaskThatComesLaterDoesNotRun(t *testing.T) {
	r, _ := play(record{}, "a", "", sample[:2])
	for _, release := range []string{"a", "b"} {
		if _, ran := play(r, release, "", sample); slices.Contains(ran, "admin") {
			t.Errorf("release %s ran %v", release, ran)
		}
	}
}

func TestInstallTasksSucceedOnceAndBeforeAnyUpgrade(t *testing.T) {
	for seed := range uint64(500) {
		random, r := rand.New(rand.NewPCG(seed, 0)), record{}
		var all, ran []string
		for range 6 {
			r, ran = play(r, string(rune('a'+random.IntN(3))), sample[random.IntN(len(sample))].Name, sample)
			all = append(all, ran...)
		}
		_, ran = play(r, "z", "", sample)
		history := strings.Join(append(all, ran...), " ")
		installing, _, _ := strings.Cut(history, "migrate")
		for _, name := range []string{"create", "admin"} {
			if strings.Count(history, name) != 1 || !strings.Contains(installing, name) {
				t.Fatalf("seed %d: %s", seed, history)
			}
		}
	}
}
