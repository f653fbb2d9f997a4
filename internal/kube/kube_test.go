package kube

import (
	"strconv"
	"sync"
	"testing"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// That an apply with resourceVersion 1 can only create is not documented, and racing runs rely on it.
func TestCreateHasOneWinner(t *testing.T) {
	ns := testenv.Namespace(t)
	client, err := Connect(Options{Kubeconfig: ns.Admin().Kubeconfig})
	if err != nil {
		t.Fatal(err)
	}
	for round := range 20 {
		at := ref.Secret.Named("", "race-"+strconv.Itoa(round))
		errs := make([]error, 8)
		var racers sync.WaitGroup
		for i := range errs {
			racers.Go(func() {
				_, errs[i] = client.Create(t.Context(), at, &Object{Object: map[string]any{"stringData": map[string]any{"by": strconv.Itoa(i)}}})
			})
		}
		racers.Wait()
		stored := string(ns.Secret(at.Name)["by"])
		for i, err := range errs {
			if won := strconv.Itoa(i) == stored; won != (err == nil) || !won && !problem.IsPending(err) {
				t.Errorf("round %d: racer %s's value is stored, and racer %d got: %v", round, stored, i, err)
			}
		}
	}
}
