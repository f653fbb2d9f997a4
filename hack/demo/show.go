package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// command runs slipway as the Job's ServiceAccount.
func (d *demo) command(args ...string) error {
	d.say("$ slipway %s", strings.Join(args, " "))
	cmd := exec.Command(d.slipway, append(args, "--kubeconfig", d.job.Kubeconfig)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = d.dir, d.out, d.out
	process, err := testenv.Start(cmd)
	if err != nil {
		return err
	}
	if code := process.Wait(); code != 0 {
		return fmt.Errorf("slipway exited with %d", code)
	}
	return nil
}

// runSlipway returns the writes that the API server's audit log saw.
func (d *demo) runSlipway() (int, error) {
	mark, err := d.cluster.Audit.Mark()
	if err != nil {
		return 0, err
	}
	if err := d.command("run", "-f", "config/slipway.yaml", "--hold-key", d.holdKey, "--wait=false"); err != nil {
		return 0, err
	}
	requests, err := d.cluster.Audit.Requests(d.job.User, mark)
	writes := len(slices.DeleteFunc(requests, func(r testenv.Request) bool { return !r.IsWrite() }))
	d.say("Writes in the API server's audit log: %d", writes)
	return writes, err
}

func (d *demo) firstRun() error {
	// As under an installer, they are there before the Job has started.
	if err := d.awaitHeldPods(); err != nil {
		return err
	}
	_, err := d.runSlipway()
	return err
}

func (d *demo) secondRun() error {
	writes, err := d.runSlipway()
	if err == nil && writes > 0 {
		return errors.New("the second run should have written nothing")
	}
	return err
}

func (d *demo) showTables() error {
	db, err := sql.Open("pgx", d.postgres.URL("postgres"))
	if err != nil {
		return err
	}
	defer db.Close()
	var tables sql.NullString
	if err := db.QueryRow("SELECT string_agg(tablename, ', ' ORDER BY tablename) FROM pg_tables WHERE schemaname = 'public'").Scan(&tables); err != nil {
		return err
	}
	if !tables.Valid {
		return errors.New("the database has no tables")
	}
	d.say("%s", tables.String)
	return nil
}

func (d *demo) showAdmission() error {
	if err := d.startWebhook(); err != nil {
		return err
	}
	create := func(name, labels string) error {
		_, err := d.cluster.Apply(namespace, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {example.com/guarded: 'true', %s}}}", name, labels))
		return err
	}
	if err := d.webhook.Await(func() error { return create("good-cart", "") }); err != nil {
		return err
	}
	d.say("ConfigMap/good-cart: admitted")
	err := create("bad-cart", "standin/deny: 'true'")
	if err == nil || !strings.Contains(err.Error(), "denied the request") {
		return errors.Join(errors.New("the webhook should have denied bad-cart"), err)
	}
	d.say("%v", err)
	return nil
}

func (d *demo) showHoldAndReport() error {
	const hold = "ConfigMap/shop-held-until-migrated"
	object, err := d.cluster.Get(namespace, hold)
	if err != nil {
		return err
	}
	if _, open, _ := unstructured.NestedString(object.Object, "data", d.holdKey); !open {
		return fmt.Errorf("%s lacks the key %s", hold, d.holdKey)
	}
	d.say("%s has the key %s", hold, d.holdKey)
	return d.command("status", "shop-slipway-report", "-n", namespace)
}

func (d *demo) awaitHeldPods() error {
	return testenv.Poll(func() error {
		pods, err := d.cluster.List(namespace, "Pod", "")
		if err == nil && len(pods) == 0 {
			return errors.New("the Deployment has no pod")
		}
		return err
	})
}
