package lint

import (
	"io"
	"testing"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// FuzzCheck takes any input that the reader accepts through every rule.
func FuzzCheck(f *testing.F) {
	f.Add(templates(crd(""), server(""), webhook("", "*", ""), store("main", ""), slipway("", "sync", certificates+"workloads: [Deployment/a]")), "")
	f.Add(templates(job("a", hook("pre-install"), mounts("b")), core("Secret", "b", ""), job("migrate", hook("post-install"), mounts("b"))), "")
	f.Add(join(kustomization("app", "wait: true, dependsOn: [{name: app}]"), templates(crd(""))), join(helmRelease(""), store("a", ""), kustomization("app", "")))
	f.Fuzz(func(t *testing.T, root, folder string) {
		first, _ := manifest.Parse(manifest.File{Path: "/repo/a.yaml"}, []byte(root))
		second, _ := manifest.Parse(manifest.File{Path: "/repo/app/a.yaml"}, []byte(folder))
		found := Check(append(first, second...), Options{For: timeline.Installers()})
		for _, finding := range found {
			if finding.Why == "" || finding.Fix == "" || len(finding.Objects) == 0 || len(finding.Installers) == 0 {
				t.Errorf("a finding is not whole: %+v", finding)
			}
		}
		if err := WriteText(io.Discard, found); err != nil {
			t.Error(err)
		}
	})
}
