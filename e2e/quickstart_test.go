package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

const secondMigration = "ALTER TABLE carts ADD COLUMN total numeric;"

func TestQuickstartWithArgoCD(t *testing.T) {
	s := newShop(t)
	argo := s.ArgoFrom(s.Read("examples/quickstart/argocd.yaml"), "spec: {syncPolicy: {retry: {limit: 0}}}")
	s.deliverDatabaseLate()
	argo.AwaitSuccess()
	s.checkInstalled()

	sync := func() { argo.Push(); argo.AwaitSuccess() }
	s.Edit(shopValues, "timeout: 4m", "timeout: 3m")
	s.checkRunsAndWritesNothing("a change to the config", sync)
	// With the hold's image pinned, a new Slipway leaves the pods alone.
	s.Edit(shopValues, `tag: "1"`, `tag: "2"`+"\n  holdContainer: {image: "+cluster.SlipwayImage+"}")
	s.checkRunsAndWritesNothing("a change to Slipway's image", sync)

	s.addMigration("00002_total.sql", secondMigration)
	s.checkRestarts(1, "a new migration", sync)
	s.checkSchema("2")

	// What Slipway wrote is not drift, and survives the healing of what is.
	argo.Push()
	if status := argo.Status(); status.Sync.Status != "Synced" || len(status.History) != 4 {
		t.Errorf("the application is %s after %d syncs, want Synced after 4", status.Sync.Status, len(status.History))
	}
	s.checkNoRollout("self-heal", func() {
		s.Kubectl("scale", "deployment/shop", "--replicas=4")
		s.Eventually("Argo CD to heal the Deployment", func() error {
			if replicas := *cluster.Get[appsv1.Deployment](s.App, "shop").Spec.Replicas; replicas != 3 {
				return fmt.Errorf("it has %d replicas", replicas)
			}
			return nil
		})
		argo.AwaitSuccess()
	})
	checkEveryReplicaAdmits(t, s.App, shopPods)
}

func TestQuickstartWithHelm(t *testing.T) {
	t.Parallel()
	for _, version := range []cluster.HelmVersion{cluster.Helm3, cluster.Helm4} {
		t.Run(string(version), func(t *testing.T) {
			s := newShop(t)
			helm := s.Helm(version, shopChart)
			installed := s.Go(func() error { return helm.TryInstall() })
			s.deliverDatabaseLate()
			installed()
			s.checkInstalled()
			upgradeAndRollBack(s, helm)
		})
		t.Run(string(version)+" with preInstall", func(t *testing.T) {
			s := newShop(t)
			helm := s.Helm(version, shopChart)
			installed := s.Go(func() error { return helm.TryInstall("--set", "slipway.preInstall.enabled=true") })
			s.deliverDatabaseLate()
			installed()
			s.checkInstalled()

			hook := cluster.Get[batchv1.Job](s.App, s.Namespace+"-slipway-prepare")
			if created := cluster.Get[corev1.Secret](s.App, "shop-tls").CreationTimestamp; hook.Status.CompletionTime.Before(&created) {
				t.Error("the hook did not create the certificate")
			}
			s.checkRunsAndWritesNothing("an upgrade with no change", func() { helm.Install("--set", "slipway.preInstall.enabled=true") })
		})
	}
}

func upgradeAndRollBack(s shop, helm *cluster.Helm) {
	upgrade := func() { helm.Install() }
	s.checkRunsAndWritesNothing("an upgrade with no change", upgrade)

	s.addMigration("00002_total.sql", secondMigration)
	s.checkRestarts(1, "a new migration", upgrade)
	s.checkSchema("2")

	// Helm puts back the earlier key, which is still open. The run closes the later one.
	s.checkRestarts(1, "a rollback", func() { s.checkRunOnlyMovesKeys("a rollback", func() { helm.Rollback("2") }) })
	checkJobSaid(s.t, s.App, "warning: database/main")
	s.checkSchema("2")
	s.checkRestarts(1, "rolling forward", func() { s.checkRunOnlyMovesKeys("rolling forward", upgrade) })

	for _, file := range []string{"values.yaml", "templates/service.yaml", "templates/webhook.yaml"} {
		s.Edit(shopChart+"/"+file, "shop-webhook", "shop-admission")
	}
	s.checkRestarts(1, "a renamed Service", upgrade)
	checkEveryReplicaAdmits(s.t, s.App, shopPods)

	s.addMigration("00003_typo.sql", "ALTER TABLE cart ADD COLUMN note text;")
	s.checkRestarts(0, "a failed migration", func() {
		helmInstaller{helm, s.t, s.App}.fail()
		awaitFailedRun(s.App)
	})
	checkJobSaid(s.t, s.App, "00003_typo.sql", `relation "cart" does not exist`)
}

func TestQuickstartWithFlux(t *testing.T) {
	t.Parallel()
	for _, layout := range []string{"beside", "prepare"} {
		t.Run(layout, func(t *testing.T) {
			s := newShop(t)
			render := func() {
				_, err := s.Run("examples/quickstart/flux/render.sh", s.Namespace)
				s.Check(err)
			}
			flux := s.Flux("examples/quickstart/flux/" + layout + ".yaml")
			reconcile := func() error { _, err := flux.ReconcileAll(); return err }

			render()
			installed := s.Go(reconcile)
			s.deliverDatabaseLate()
			installed()
			s.checkInstalled()
			cluster.Get[corev1.ConfigMap](s.App, "first-cart")

			since := time.Now()
			changes, err := flux.ReconcileAll()
			s.Check(err)
			if strings.Count(changes, " unchanged") != strings.Count(changes, "\n")+1 || len(s.Requests(since)) > 0 {
				t.Errorf("a second reconciliation must find no drift and run no Job:\n%s", changes)
			}

			s.addMigration("00002_total.sql", secondMigration)
			render()
			s.checkRestarts(1, "a new migration", func() { s.Check(reconcile()) })
			s.checkSchema("2")

			s.Edit(shopValues, cluster.StandinImage, "example.com/standin:2")
			render()
			job := cluster.Get[batchv1.Job](s.App, "shop-slipway-r1").UID
			s.checkRestarts(1, "a new image", func() { s.Check(reconcile()) })
			if cluster.Get[batchv1.Job](s.App, "shop-slipway-r1").UID == job {
				t.Error("a new image did not rerun the Job")
			}
		})
	}
}
