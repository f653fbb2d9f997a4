// Demo runs the quickstart twice on a throwaway control plane and PostgreSQL.
// It checks what it shows, so it also serves as a smoke test of a binary.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const namespace = "shop"

type demo struct {
	out     io.Writer
	dir     string
	slipway string
	standin string

	cluster  *testenv.ControlPlane
	postgres *testenv.Postgres
	webhook  *testenv.Process
	port     int
	job      testenv.Identity
	holdKey  string
}

func main() {
	binary := flag.String("slipway", "", "the binary to run; by default, one built from the checkout")
	flag.Parse()
	if err := runUntilInterrupted(*binary); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// runUntilInterrupted keeps every file under one folder, so that Ctrl-C leaves nothing behind.
func runUntilInterrupted(binary string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "slipway-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.Setenv("TMPDIR", dir); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- (&demo{out: os.Stdout, dir: dir, slipway: binary}).run() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (d *demo) run() error {
	defer d.stop()
	for _, step := range []struct {
		title string
		do    func() error
	}{
		{"Building, and starting etcd, kube-apiserver, the controllers and PostgreSQL on loopback", d.start},
		{"Applying examples/quickstart/chart, all but its Job", d.apply},
		{"First run, with the Job's config and ServiceAccount", d.firstRun},
		{"The database's tables", d.showTables},
		{"The API server calls the webhook, which serves the new certificate", d.showAdmission},
		{"The key that new pods wait for is open, and the report has the outcome", d.showHoldAndReport},
		{"Second run", d.secondRun},
	} {
		d.say("\n== %s", step.title)
		if err := step.do(); err != nil {
			return err
		}
	}
	d.say(`
Left out: there is no kubelet, so no pod ran. Slipway and the webhook were local processes,
and --wait=false skipped waiting for the rollout and verifying its replicas.
"make e2e" does all of that on a real node.`)
	return nil
}

func (d *demo) say(format string, args ...any) { _, _ = fmt.Fprintf(d.out, format+"\n", args...) }

func (d *demo) stop() {
	if d.webhook != nil {
		d.webhook.Stop()
	}
	if d.postgres != nil {
		d.postgres.Stop()
	}
	if d.cluster != nil {
		d.cluster.Stop()
	}
}
