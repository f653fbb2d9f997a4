package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/testenv"
)

func TestCommandDiesWithAKilledSlipway(t *testing.T) {
	a := settled(t, "echo $$ >pid; "+held)
	a.start("run").await("migrating").Stop()
	testenv.Eventually(t, func() error {
		if stat, err := os.ReadFile(filepath.Join("/proc", a.read("pid"), "stat")); err == nil && !strings.Contains(string(stat), ") Z") {
			return fmt.Errorf("it still runs: %s", stat)
		}
		return nil
	})
}
