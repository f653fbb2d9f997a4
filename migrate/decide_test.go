package migrate

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

func numbered(versions ...int64) []history.File {
	var files []history.File
	for _, version := range versions {
		files = append(files, history.File{Version: version, Name: fmt.Sprint(version), Kind: history.Numbered})
	}
	return files
}

func TestWhoseDirtyFlagItIs(t *testing.T) {
	at := func(version int64, dirty bool) history.History {
		return history.History{Ready: true, Versions: []int64{version}, Dirty: dirty}
	}
	ours := &history.Entry{Version: 2, Previous: 1}
	source := &Source{format: history.Formats[script.GolangMigrate], files: numbered(1, 2, 3)}
	for name, c := range map[string]struct {
		history  history.History
		entry    *history.Entry
		pending  []history.File
		resumes  bool
		exitCode int
	}{
		"ours":                  {history: at(2, true), entry: ours, pending: numbered(2, 3), resumes: true},
		"no journal":            {history: at(2, true), exitCode: 3},
		"another version":       {history: at(3, true), entry: ours, exitCode: 3},
		"a person forced it on": {history: at(2, false), entry: ours, pending: numbered(3)},
		"a person undid it":     {history: at(1, false), entry: ours, pending: numbered(2, 3)},
	} {
		a, err := source.decide(history.Snapshot{History: c.history, Entry: c.entry}, nil)
		if problem.ExitCode(err) != c.exitCode || !slices.Equal(a.pending, c.pending) || (a.partial != nil) != c.resumes {
			t.Errorf("%s: got %+v, %v", name, a, err)
		}
	}
}

func TestCarryingOutAnAgendaLeavesNothingToDoAndItsDigest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		versions := func(label string, least int) []int64 {
			return slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.Int64Range(1, 9), least, 6, rapid.ID).Draw(t, label)))
		}
		s := &Source{
			format:  history.Formats[rapid.SampledFrom([]script.Format{script.Goose, script.GolangMigrate, script.Dbmate}).Draw(t, "format")],
			files:   numbered(versions("files", 1)...),
			options: Options{AllowOutOfOrder: rapid.Bool().Draw(t, "anyOrder"), NoChecksums: rapid.Bool().Draw(t, "checksums")},
		}
		baseline, applied := rapid.Ptr(rapid.Int64Range(0, 9), true).Draw(t, "baseline"), map[int64]history.Row{}
		for _, version := range versions("applied", 0) {
			applied[version] = history.Row{Origin: history.Ran}
		}
		newest := func() int64 { return history.Newest(slices.Sorted(maps.Keys(applied))) }
		snapshot := func() history.Snapshot {
			seen := history.Snapshot{History: history.History{Ready: true, Versions: slices.Sorted(maps.Keys(applied))}}
			if s.format.NewestOnly() && len(applied) > 0 {
				seen.History.Versions = []int64{newest()}
			}
			if !s.options.NoChecksums {
				seen.Rows = applied
			}
			return seen
		}
		a, err := s.decide(snapshot(), baseline)
		if err != nil {
			return
		}
		if len(a.baseline) > 0 && len(applied) > 0 {
			t.Fatalf("a baseline would be written over %v", applied)
		}
		for _, file := range slices.Concat(a.baseline, a.pending) {
			late := file.Version < newest()
			if _, done := applied[file.Version]; done || late && !s.options.AllowOutOfOrder {
				t.Fatalf("%d would be applied after %v", file.Version, applied)
			}
			if applied[file.Version] = (history.Row{Origin: history.Ran}); late {
				applied[file.Version] = history.Row{Origin: history.RanLate}
			}
		}
		if then, err := s.decide(snapshot(), baseline); err != nil || len(then.pending)+len(then.baseline) > 0 || then.digest != a.digest {
			t.Fatalf("first %+v, then %+v, %v", a, then, err)
		}
	})
}
