package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

const gatewayLock = 0x6761746577617931

var errNeedsBootstrap = errors.New("the database needs bootstrapping; run 'migrations bootstrap'")

// ledger is the database as one release sees it. Like Kong, it overlooks migrations that it does not know.
type ledger struct {
	empty, pending bool
	latest         int
}

func (n *node) schema(ctx context.Context) (s ledger, err error) {
	if err := n.db.QueryRow(ctx, "SELECT to_regclass('schema_meta') IS NULL").Scan(&s.empty); err != nil || s.empty {
		return s, err
	}
	err = n.db.QueryRow(ctx, "SELECT max(version), bool_or(pending) FROM schema_meta WHERE version <= $1", n.version).Scan(&s.latest, &s.pending)
	return s, err
}

func (n *node) migrations(ctx context.Context, command string) error {
	if command == "list" {
		return n.list(ctx)
	}
	change := map[string]func(context.Context, ledger) error{"bootstrap": n.bootstrap, "up": n.up, "finish": n.finish}[command]
	if change == nil {
		return fmt.Errorf("unknown command %q", command)
	}
	return pgx.BeginFunc(ctx, n.db, func(pgx.Tx) error {
		var locked bool
		if err := n.db.QueryRow(ctx, "SELECT pg_try_advisory_xact_lock($1)", int64(gatewayLock)).Scan(&locked); err != nil {
			return err
		}
		if !locked {
			fmt.Println("aborted: another node holds the migration lock") // and Kong, too, exits 0
			return nil
		}
		s, err := n.schema(ctx)
		if err != nil {
			return err
		}
		if s.empty && command != "bootstrap" {
			return errNeedsBootstrap
		}
		if err := change(ctx, s); err != nil {
			return err
		}
		// The history tells what ran, and which releases were serving at that moment.
		_, err = n.db.Exec(ctx, `INSERT INTO history (command, version, serving)
			SELECT $1, $2, coalesce(string_agg(DISTINCT substr(application_name, 7), ','), '')
			FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'proxy-%'`, command, n.version)
		return err
	})
}

// list has Kong's exit codes. 4 means unfinished, whether or not there are new migrations too.
func (n *node) list(ctx context.Context) error {
	s, err := n.schema(ctx)
	if err != nil {
		return err
	}
	if s.empty {
		fmt.Println("Database needs bootstrapping")
		return exitCode(3)
	}
	fmt.Println("Executed migrations: 1 to", s.latest)
	if s.latest < n.version {
		fmt.Println("New migrations available: up to", n.version)
	}
	switch {
	case s.pending:
		fmt.Println("Pending migrations: run 'migrations finish' when ready")
		return exitCode(4)
	case s.latest < n.version:
		return exitCode(5)
	}
	return nil
}

func (n *node) bootstrap(ctx context.Context, s ledger) error {
	if !s.empty {
		fmt.Println("Database already bootstrapped")
		return nil
	}
	fmt.Println("Bootstrapping the database")
	_, err := n.db.Exec(ctx, `
		CREATE TABLE schema_meta (version int PRIMARY KEY, pending bool NOT NULL);
		CREATE TABLE history (id serial, command text, version int, serving text);
		CREATE TABLE routes ()`)
	if err == nil {
		err = n.up(ctx, ledger{})
	}
	if err != nil {
		return err
	}
	return n.finish(ctx, s)
}

// up adds each release's column and keeps the last one's, so that old and new pods can both serve.
func (n *node) up(ctx context.Context, s ledger) error {
	if s.pending {
		return errors.New("the database has pending migrations; run 'migrations finish'")
	}
	for version := s.latest + 1; version <= n.version; version++ {
		fmt.Println("Applying migration", version)
		statements := fmt.Sprintf("ALTER TABLE routes ADD path_v%[1]d text; INSERT INTO schema_meta VALUES (%[1]d, true)", version)
		if _, err := n.db.Exec(ctx, statements); err != nil {
			return err
		}
	}
	return nil
}

// finish drops the columns that only older releases use.
func (n *node) finish(ctx context.Context, _ ledger) error {
	rows, _ := n.db.Query(ctx, "UPDATE schema_meta SET pending = false WHERE pending AND version <= $1 RETURNING version", n.version)
	versions, err := pgx.CollectRows(rows, pgx.RowTo[int])
	if err != nil {
		return err
	}
	for _, version := range versions {
		fmt.Println("Finishing migration", version)
		if _, err := n.db.Exec(ctx, fmt.Sprintf("ALTER TABLE routes DROP IF EXISTS path_v%d", version-1)); err != nil {
			return err
		}
	}
	return nil
}
