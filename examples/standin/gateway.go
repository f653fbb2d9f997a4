package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// gateway behaves like Kong towards its database. It connects as the PG*
// variables say. GATEWAY_VERSION stands for the release in the image: release N
// knows migrations 1 to N.
func gateway(ctx context.Context, args []string) error {
	version, err := strconv.Atoi(os.Getenv("GATEWAY_VERSION"))
	if err != nil {
		return fmt.Errorf("GATEWAY_VERSION: %w", err)
	}
	switch {
	case len(args) == 2 && args[0] == "migrations":
		return withNode(ctx, "migrations", version, func(n *node) error { return n.migrations(ctx, args[1]) })
	case len(args) == 1 && args[0] == "wait":
		return waitForSchema(ctx, version)
	case len(args) > 0 && args[0] == "start":
		return withNode(ctx, "proxy", version, func(n *node) error { return n.start(ctx, args[1:]) })
	}
	return errors.New("usage: gateway start | wait | migrations list|bootstrap|up|finish")
}

// node is one gateway process and its connection.
type node struct {
	db      *pgx.Conn
	version int
}

// withNode names the connection after its purpose and release, which shows who is still running.
func withNode(ctx context.Context, purpose string, version int, use func(*node) error) error {
	db, err := pgx.Connect(ctx, fmt.Sprintf("connect_timeout=5 application_name=%s-%d", purpose, version))
	if err != nil {
		return errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	defer db.Close(ctx)
	return use(&node{db, version})
}

// usable fails while migrations are missing. Unfinished ones are no obstacle.
func (n *node) usable(ctx context.Context) error {
	s, err := n.schema(ctx)
	switch {
	case err != nil:
		return err
	case s.empty:
		return errNeedsBootstrap
	case s.latest < n.version:
		return errors.New("there are new migrations; run 'migrations up' to proceed")
	}
	return nil
}

// waitForSchema is the init container that keeps a pod from crash-looping until the migration is done.
func waitForSchema(ctx context.Context, version int) error {
	for last := ""; ; {
		err := withNode(ctx, "wait", version, func(n *node) error { return n.usable(ctx) })
		if err == nil {
			return nil
		}
		if err.Error() != last {
			last = err.Error()
			log.Print(last)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func (n *node) start(ctx context.Context, args []string) error {
	flags, s := serverFlags("gateway start")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if err := n.usable(ctx); err != nil {
		return err
	}
	return s.serve(ctx, nil, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "gateway %d\n", n.version)
	}))
}
