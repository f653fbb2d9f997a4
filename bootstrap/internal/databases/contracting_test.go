package databases

import (
	"testing"

	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/steptest"
	"github.com/slipway-k8s/slipway/migrate"
)

func TestWhichFilesPodsCanBear(t *testing.T) {
	old, own := rollout.User{Old: true}, rollout.User{}
	had := func(u rollout.User, versions ...int64) rollout.User { u.Bears = versions; return u }
	const refused = -1
	for _, c := range []struct {
		// files has a letter for each, from version 1: c contracts, e expands.
		files string
		users []rollout.User
		want  int
	}{
		{"ece", nil, 3},
		{"ee", []rollout.User{old}, 2},
		{"ecc", []rollout.User{old}, 1},
		{"c", []rollout.User{had(old, 1)}, 0},
		{"cc", []rollout.User{had(own, 1, 2)}, 2},
		{"cc", []rollout.User{had(own, 1)}, 1}, // the key did not change
		{"ce", []rollout.User{old}, refused},
		{"ce", []rollout.User{had(old, 1), old}, refused},
		{"cec", []rollout.User{had(old, 1)}, 2},
		{"cece", []rollout.User{had(old, 1)}, refused},
	} {
		var pending []migrate.File
		for i, letter := range c.files {
			pending = append(pending, migrate.File{Version: int64(i + 1), Finish: letter == 'c'})
		}
		got, err := bearable("database/main", pending, c.users)
		if problem.ExitCode(err) == 3 {
			got = refused
		}
		if got != c.want {
			t.Errorf("%s beside %+v: got %d (%v), want %d", c.files, c.users, got, err, c.want)
		}
	}
}

// A different value here costs each workload that two configs share a restart.
func TestIdentityKeepsItsStoredFormat(t *testing.T) {
	cfg := steptest.Config(t, `databases:
  - {name: a, connection: {url: {secret: db, key: uri}}, sql: {}}
  - {name: b, commands: {upgrade: [up]}}`)
	if got := identify(cfg.Databases[0]) + " " + identify(cfg.Databases[1]); got != "database/a/113698df database/b/b637d391" {
		t.Errorf("got %s", got)
	}
}
