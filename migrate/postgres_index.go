package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// pgIndex is an index that a concurrent build may have made.
type pgIndex struct {
	oid, name       string
	valid, building bool
	named           bool // it has the name that the statement gives
}

func (p *postgres) indexes(ctx context.Context, r recovery) ([]pgIndex, error) {
	which, args := "NOT i.indisvalid AND c.relname ~ '_cc(new|old)[0-9]*$'", []any{r.index}
	if r.method == findIndex {
		which, args = "i.indrelid = to_regclass($2)", append(args, r.table)
	}
	rows, err := p.QueryContext(ctx, `
		SELECT c.oid::text, c.oid::regclass::text, i.indisvalid,
			EXISTS (SELECT FROM pg_stat_progress_create_index b WHERE b.index_relid = c.oid AND b.datname = current_database()),
			coalesce(c.relname = (parse_ident(nullif($1, '')))[1]::name, false)
		FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid WHERE c.relkind = 'i' AND `+which, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var indexes []pgIndex
	for rows.Next() {
		var index pgIndex
		if err := rows.Scan(&index.oid, &index.name, &index.valid, &index.building, &index.named); err != nil {
			return nil, err
		}
		indexes = append(indexes, index)
	}
	return indexes, rows.Err()
}

// witness lists the indexes that are there already. It first drops an invalid
// one of the wanted name, which IF NOT EXISTS would take for the real thing.
func (p *postgres) witness(ctx context.Context, r recovery) (string, error) {
	if r.method == missIndex {
		oids, err := queryStrings(ctx, p, "SELECT coalesce(to_regclass($1)::oid::text, '')", r.index)
		return strings.Join(oids, ""), err
	}
	if r.method != findIndex && r.method != sweepIndexes {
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

func (p *postgres) runAlone(ctx context.Context, st step, _ string) error {
	p.doubted = p.doubted || st.active
	if st.recovery.method == repeat {
		return exec(ctx, p, st.queries[0].text)
	}
	if err := p.patiently(ctx, st.queries[0].text); err != nil || st.recovery.method != findIndex {
		return err
	}
	indexes, err := p.indexes(ctx, st.recovery)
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
	if err := exec(ctx, p, "SET lock_timeout = 0"); err != nil {
		return err
	}
	err = exec(ctx, p, text)
	ctx, cancel := outlive(ctx)
	defer cancel()
	// If this fails, so does whatever is sent next.
	_, _ = p.ExecContext(ctx, "SELECT set_config('lock_timeout', $1, false)", timeout[0])
	return err
}

// generatedName is how PostgreSQL ends the name of an index that was given none.
var generatedName = pattern(`_idx\d*"?$`)

func (p *postgres) judge(ctx context.Context, r recovery, evidence string) (verdict, error) {
	switch r.method {
	case repeat:
		return notApplied, nil
	case missIndex:
		now, err := p.witness(ctx, r)
		if now == "" && evidence != "" {
			return applied, err
		}
		return notApplied, err
	case findIndex, sweepIndexes:
		return p.judgeBuild(ctx, r, strings.Split(evidence, ","))
	default:
		return unknowable, nil
	}
}

func (p *postgres) judgeBuild(ctx context.Context, r recovery, before []string) (verdict, error) {
	indexes, err := p.indexes(ctx, r)
	if err != nil {
		return unknowable, err
	}
	made := slices.DeleteFunc(indexes, func(index pgIndex) bool {
		ours := index.named || r.method == sweepIndexes || r.index == "" && generatedName().MatchString(index.name)
		return !ours || slices.Contains(before, index.oid)
	})
	if r.method == findIndex && len(made) > 1 {
		return unknowable, nil
	}
	for _, index := range made {
		if index.valid {
			return applied, nil
		}
		if err := p.dropIndex(ctx, index); err != nil {
			return unknowable, err
		}
	}
	return notApplied, nil
}

func (p *postgres) dropIndex(ctx context.Context, index pgIndex) error {
	if index.building {
		return problem.Pending("", "another session is building the index %s", index.name)
	}
	return p.patiently(ctx, "DROP INDEX CONCURRENTLY "+index.name)
}
