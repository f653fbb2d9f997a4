package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestDemoShowsBothRuns(t *testing.T) {
	var out testenv.Buffer
	err := (&demo{out: &out, dir: t.TempDir()}).run()
	want := regexp.MustCompile(`(?s)shop-tls +created.*migrated.*opened the key.*carts.*denied the request.*has the key.*slipway status.*database/main.*audit log: 0\n.*no kubelet`)
	if err != nil || !want.MatchString(out.String()) || strings.Contains(out.String(), "warning") {
		t.Errorf("the demo ended with %v after:\n%s", err, &out)
	}
}
