package charttest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// helmRelease is the chart under a real Helm, on a control plane with no node: its Jobs never end.
type helmRelease struct {
	t                *testing.T
	ns               *testenv.Space
	helm, kubeconfig string
}

func underEachHelm(t *testing.T, test func(*testing.T, helmRelease)) {
	t.Parallel()
	for _, helm := range []string{"helm3", "helm4"} {
		t.Run(helm, func(t *testing.T) {
			t.Parallel()
			ns := testenv.Namespace(t)
			test(t, helmRelease{t, ns, helm, ns.Admin().Kubeconfig})
		})
	}
}

func (h helmRelease) try(tool string, args ...string) (string, error) {
	cmd := exec.Command(testenv.Tool(h.t, tool), append(args, "--namespace", h.ns.Name)...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+h.kubeconfig, "HOME="+h.t.TempDir())
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (h helmRelease) run(tool string, args ...string) string {
	h.t.Helper()
	output, err := h.try(tool, args...)
	if err != nil {
		h.t.Fatalf("%s %v: %v\n%s", tool, args, err, output)
	}
	return output
}

func (h helmRelease) upgrade(flags ...string) []string {
	return append([]string{"upgrade", "--install", "shop", testenv.Path(h.t, "chart"), "--reuse-values", "--set", "image.repository=example.com/slipway"}, flags...)
}

// wantJobs compares the release's Jobs, each marked if the live ConfigMap supersedes it.
func (h helmRelease) wantJobs(when string, want ...string) {
	h.t.Helper()
	digest := h.run("kubectl", "get", "configmap", "shop-slipway", "--output", "jsonpath={.metadata.annotations.slipway/job}")
	var got []string
	for _, object := range h.ns.List("Job", "app.kubernetes.io/name=slipway") {
		job := testenv.As[batchv1.Job](h.t, &object)
		if flagOf(job.Spec.Template, "--release") != "shop-slipway="+digest {
			job.Name += " (superseded)"
		}
		got = append(got, job.Name)
	}
	if slices.Sort(got); !cmp.Equal(want, got) {
		h.t.Errorf("%s: want the Jobs %q, got %q", when, want, got)
	}
}

func (h helmRelease) deleteJobs() {
	h.run("kubectl", "delete", "job", "-l", "app.kubernetes.io/name=slipway,app.kubernetes.io/instance=shop")
}

func TestFailedHelmUpgradesJobIsSuperseded(t *testing.T) {
	underEachHelm(t, func(t *testing.T, h helmRelease) {
		fail := func(release string) {
			if output, err := h.try(h.helm, h.upgrade("--set", "app.release="+release, "--wait", "--wait-for-jobs", "--timeout", "3s")...); err == nil {
				t.Fatalf("the upgrade did not wait for its Job:\n%s", output)
			}
		}
		h.run(h.helm, h.upgrade()...)
		fail("a")
		h.run(h.helm, "rollback", "shop", "1")
		h.wantJobs("after a rollback", "shop-slipway-r1")
		fail("b")
		h.run(h.helm, h.upgrade("--set", "app.release=c")...)
		h.wantJobs("after a fix", "shop-slipway-r4 (superseded)", "shop-slipway-r5")
		h.deleteJobs()
		h.run(h.helm, h.upgrade()...)
		h.wantJobs("after cleaning up and running again", "shop-slipway-r6")
	})
}

func TestJobNamedByDigestLeavesNoDiff(t *testing.T) {
	underEachHelm(t, func(t *testing.T, h helmRelease) {
		notes := h.run(h.helm, h.upgrade("--set", "jobName=digest,config.hold.configMap=held,config.report.configMap=report")...)
		name := h.ns.List("Job", "app.kubernetes.io/name=slipway")[0].GetName()
		for _, want := range []string{"job/" + name, "describe configmap report", "ConfigMap/held"} {
			if !strings.Contains(notes, want) {
				t.Errorf("the notes lack %q:\n%s", want, notes)
			}
		}
		before := h.run(h.helm, "get", "manifest", "shop")
		h.deleteJobs()
		h.run(h.helm, h.upgrade()...)
		if diff := cmp.Diff(before, h.run(h.helm, "get", "manifest", "shop")); diff != "" {
			t.Error(diff)
		}
		h.wantJobs("after deleting it", name)
		h.run(h.helm, h.upgrade("--set", "app.release=2")...) // the API server refuses a changed Job under its old name
	})
}

// kustomized builds the docs' kustomization over a parent chart's output, split as the docs name it.
func kustomized(t *testing.T, page, imageSuffix string) release {
	t.Helper()
	text, err := os.ReadFile(testenv.Path(t, "docs", page))
	_, block, found := strings.Cut(string(text), "# kustomization.yaml")
	if err != nil || !found {
		t.Fatalf("no kustomization in %s: %v", page, err)
	}
	block, _, _ = strings.Cut(block, "```")
	block = strings.Replace(block, `newTag: "236"`, `newTag: "236"`+imageSuffix, 1)
	_, values, _ := strings.Cut(string(text), "# values for kustomize")
	values, _, _ = strings.Cut(values, "```")
	dir, parent := t.TempDir(), parentChart(t, "slipway", ".")
	write(t, filepath.Join(dir, "kustomization.yaml"), "#"+block)
	write(t, filepath.Join(dir, "values.yaml"), "slipway:\n  mode: sync"+strings.ReplaceAll(values, "\n", "\n  "))
	for file, shown := range map[string][]string{
		"shop.yaml":    {"-s", "templates/shop.yaml"},
		"slipway.yaml": {"-s", "charts/slipway/templates/job.yaml", "-s", "charts/slipway/templates/renewal.yaml"},
	} {
		args := append([]string{"shop", "--namespace", "prod", "--values", filepath.Join(dir, "values.yaml")}, shown...)
		rendered, err := testenv.Render(testenv.Tool(t, "helm4"), parent, heldValues, args...)
		if err != nil {
			t.Fatal(err)
		}
		write(t, filepath.Join(dir, file), rendered)
	}
	cmd := exec.Command(testenv.Tool(t, "kubectl"), "kustomize", dir)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return parse(t, string(output), nil)
}

func TestKustomizeCarriesANewImageIntoTheJob(t *testing.T) {
	t.Parallel()
	for _, suffix := range []string{"", `, digest: "sha256:` + strings.Repeat("a", 64) + `"`} {
		held := kustomized(t, "hold.md", suffix)
		got := []string{held.heldKey(t)}
		renew := testenv.As[batchv1.CronJob](t, held["CronJob/shop-slipway-renew"]).Spec.JobTemplate.Spec.Template
		for _, pod := range []corev1.PodTemplateSpec{held.pod(t, "shop-slipway-r1"), renew} {
			c := pod.Spec.Containers[0]
			got = append(got, c.Env[len(c.Env)-1].Value, c.Args[len(c.Args)-1])
		}
		const lastFlag = "--hold-key=$(SLIPWAY_HOLD)"
		if diff := cmp.Diff([]string{"236", "236", lastFlag, "236", lastFlag}, got); diff != "" {
			t.Error(diff)
		}
	}
	if got := kustomized(t, "flux.md", "").pod(t, "shop-slipway-r1").Annotations["app-image"]; got != "example.com/shop:236" {
		t.Errorf("without a hold, the Job has the image %q", got)
	}
}
