package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// pgIndex is an index that a concurrent build may have made.
type pgIndex struct {
	oid, name       string
	valid, building bool
	named           bool // it has the name that the statement gives
}

func (p *postgres) indexes(ctx context.Context, r script.Recovery) ([]pgIndex, error) {
	which, args := "NOT i.indisvalid AND c.relname ~ '_cc(new|old)[0-9]*$'", []any{r.Index}
	if r.Method == script.FindIndex {
		which, args = "i.indrelid = to_regclass($2)", append(args, r.Table)
	}
	var indexes []pgIndex
	var index pgIndex
	err := p.Each(ctx, `
		SELECT c.oid::text, c.oid::regclass::text, i.indisvalid,
			EXISTS (SELECT FROM pg_stat_progress_create_index b WHERE b.index_relid = c.oid AND b.datname = current_database()),
			coalesce(c.relname = (parse_ident(nullif($1, '')))[1]::name, false)
		FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid WHERE c.relkind = 'i' AND `+which, args,
		func() { indexes = append(indexes, index) }, &index.oid, &index.name, &index.valid, &index.building, &index.named)
	if err != nil {
		return nil, err
	}
	return indexes, nil
}

// CaptureEvidence lists the indexes that are there already. It first drops an invalid
// one of the wanted name, which IF NOT EXISTS would take for the real thing.
func (p *postgres) CaptureEvidence(ctx context.Context, r script.Recovery) (string, error) {
	if r.Method == script.FindNoIndex {
		oids, err := queryStrings(ctx, p, "SELECT coalesce(to_regclass($1)::oid::text, '')", r.Index)
		return strings.Join(oids, ""), err
	}
	if r.Method != script.FindIndex && r.Method != script.SweepIndexes {
		return "", nil
	}
	indexes, err := p.indexes(ctx, r)
	var oids []string
	for _, index := range indexes {
		if index.named && !index.valid {
			if err := p.dropIndex(ctx, index); err != nil {
				return "", err
			}
			continue
		}
		oids = append(oids, index.oid)
	}
	return strings.Join(oids, ","), err
}

func (p *postgres) RunAlone(ctx context.Context, st script.Step, _ string) error {
	p.locksUnverified = p.locksUnverified || st.Active
	defer p.start(st.Queries[0])()
	if st.Recovery.Method == script.Repeat {
		return p.Exec(ctx, st.Queries[0].Text)
	}
	if err := p.patiently(ctx, st.Queries[0].Text); err != nil || st.Recovery.Method != script.FindIndex {
		return err
	}
	indexes, err := p.indexes(ctx, st.Recovery)
	for _, index := range indexes {
		if index.named && !index.valid {
			return fmt.Errorf("the index %s is not valid", index.name)
		}
	}
	return err
}

// patiently runs a statement without the lock timeout. A concurrent build
// blocks no reader, waits for every older transaction, and is spoilt by giving up.
func (p *postgres) patiently(ctx context.Context, text string) error {
	timeout, err := queryStrings(ctx, p, "SHOW lock_timeout")
	if err != nil {
		return err
	}
	if err := p.Exec(ctx, "SET lock_timeout = 0"); err != nil {
		return err
	}
	err = p.Exec(ctx, text)
	ctx, cancel := Outlive(ctx)
	defer cancel()
	// If this fails, so does whatever is sent next.
	_, _ = p.ExecContext(ctx, "SELECT set_config('lock_timeout', $1, false)", timeout[0])
	return err
}

// generatedName is how PostgreSQL ends the name of an index that was given none.
var generatedName = lazy.MustCompile(`_idx\d*"?$`)

func (p *postgres) DidApply(ctx context.Context, r script.Recovery, evidence string) (Verdict, error) {
	switch r.Method {
	case script.Repeat:
		return NotApplied, nil
	case script.FindNoIndex:
		now, err := p.CaptureEvidence(ctx, r)
		if now == "" && evidence != "" {
			return Applied, err
		}
		return NotApplied, err
	case script.FindIndex, script.SweepIndexes:
		return p.didBuild(ctx, r, strings.Split(evidence, ","))
	default:
		return Unknown, nil
	}
}

func (p *postgres) didBuild(ctx context.Context, r script.Recovery, before []string) (Verdict, error) {
	indexes, err := p.indexes(ctx, r)
	if err != nil {
		return Unknown, err
	}
	made := slices.DeleteFunc(indexes, func(index pgIndex) bool {
		ours := index.named || r.Method == script.SweepIndexes || r.Index == "" && generatedName.MatchString(index.name)
		return !ours || slices.Contains(before, index.oid)
	})
	if r.Method == script.FindIndex && len(made) > 1 {
		return Unknown, nil
	}
	for _, index := range made {
		if index.valid {
			return Applied, nil
		}
		if err := p.dropIndex(ctx, index); err != nil {
			return Unknown, err
		}
	}
	return NotApplied, nil
}

func (p *postgres) dropIndex(ctx context.Context, index pgIndex) error {
	if index.building {
		return problem.Pending("", "another session is building the index %s", index.name)
	}
	return p.patiently(ctx, "DROP INDEX CONCURRENTLY "+index.name)
}
