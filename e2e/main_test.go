// Package e2e installs the examples on a real node, with the real installers.
package e2e

import (
	"testing"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }
