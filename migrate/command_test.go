package migrate

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-k8s/slipway/internal/config"
)

func TestInterpret(t *testing.T) {
	states := []config.State{
		{ExitCode: 3, Needs: config.NeedsInit},
		{ExitCode: 4, Output: "New migrations available", Needs: config.NeedsFinishFirst},
		{ExitCode: 4, Needs: config.NeedsFinish},
		{ExitCode: 0, Output: "[ ]", Needs: config.NeedsUpgrade},
		{ExitCode: 1, Output: "ahead", Needs: config.NeedsNothing},
	}
	for _, c := range []struct {
		exitCode int
		output   string
		need     config.Need
		known    bool
	}{
		{0, "[X] 0001", "", true},
		{0, "[X] 0001\n[ ] 0002", config.NeedsUpgrade, true},
		{3, "", config.NeedsInit, true},
		{4, "Pending migrations:\nNew migrations available:", config.NeedsFinishFirst, true},
		{4, "Pending migrations:", config.NeedsFinish, true},
		{1, "the database is ahead", config.NeedsNothing, true},
		{1, "connection refused [ ]", "", false},
		{137, "", "", false},
	} {
		if need, known := Interpret(states, c.exitCode, c.output); need != c.need || known != c.known {
			t.Errorf("exit %d with %q: got %q, %v; want %q, %v", c.exitCode, c.output, need, known, c.need, c.known)
		}
	}
}

// twoPhase models a tool whose upgrade refuses to start until the last one is finished.
type twoPhase struct{ empty, behind, unfinished bool }

func (m twoPhase) status() config.Need {
	switch {
	case m.empty:
		return config.NeedsInit
	case m.unfinished && m.behind:
		return config.NeedsFinishFirst
	case m.unfinished:
		return config.NeedsFinish
	case m.behind:
		return config.NeedsUpgrade
	}
	return ""
}

func TestCommandsConvergeDespiteRunsThatDoNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := twoPhase{rapid.Bool().Draw(t, "empty"), rapid.Bool().Draw(t, "behind"), rapid.Bool().Draw(t, "unfinished")}
		upgraded := false
		for phase, next := range []func(config.Need, []config.Need) (config.Need, error){NextBeforeRollout, NextAfterRollout} {
			var ran []config.Need
			for idle := rapid.IntRange(0, mostRuns-1).Draw(t, "idle"); ; {
				command, err := next(m.status(), ran)
				if err != nil {
					t.Fatalf("after %v: %v", ran, err)
				}
				if command == "" {
					break
				}
				ran = append(ran, command)
				switch {
				case idle > 0:
					idle--
				case command == config.NeedsInit:
					m = twoPhase{}
				case command == config.NeedsUpgrade && !m.unfinished:
					m, upgraded = twoPhase{unfinished: true}, true
				case command == config.NeedsFinish && (phase == 1 || !upgraded):
					m.unfinished = false
				default:
					t.Fatalf("%s ran in phase %d on %+v", command, phase, m)
				}
			}
		}
		if m.status() != "" {
			t.Fatalf("ended at %+v", m)
		}
	})
}

func TestCommandsEndWhateverStatusSays(t *testing.T) {
	needs := rapid.SampledFrom([]config.Need{config.NeedsInit, config.NeedsUpgrade, config.NeedsFinish, config.NeedsFinishFirst})
	rapid.Check(t, func(t *rapid.T) {
		var ran []config.Need
		for range 3*mostRuns + 1 {
			command, err := NextBeforeRollout(needs.Draw(t, "need"), ran)
			if err != nil || command == "" {
				return
			}
			if command == config.NeedsFinish && slices.Contains(ran, config.NeedsUpgrade) {
				t.Fatalf("finish would follow %v before the rollout", ran)
			}
			ran = append(ran, command)
		}
		t.Fatalf("still going after %v", ran)
	})
}

func TestNoMigrationStartsAfterTheRollout(t *testing.T) {
	for _, need := range []config.Need{config.NeedsInit, config.NeedsUpgrade, config.NeedsFinishFirst} {
		if command, err := NextAfterRollout(need, nil); command != "" || err == nil || !strings.Contains(err.Error(), string(need)) {
			t.Errorf("%s: got %q, %v", need, command, err)
		}
	}
}
