package cli

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestPluginConfinesEveryFlagThatNamesAFile(t *testing.T) {
	injectCommand().Flags().VisitAll(func(flag *pflag.Flag) {
		if strings.Contains(flag.Usage, " file") && !slices.Contains(fileFlags, flag.Name) {
			t.Errorf("through --%s, an Application could read any file of the plugin's container", flag.Name)
		}
	})
}

// repoServer has what the patch relies on in Argo CD's own manifests.
const repoServer = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: argocd-repo-server}, spec: {template: {spec: {
  initContainers: [{name: copyutil, image: argocd}], containers: [{name: argocd-repo-server, image: argocd}],
  volumes: [{name: var-files, emptyDir: {}}, {name: plugins, emptyDir: {}}]}}}}`

func TestPatchAddsThePluginToTheRepoServer(t *testing.T) {
	patch := exec.Command(testenv.Tool(t, "kubectl"), "patch", "--local", "--kubeconfig=/dev/null", "--filename=-", "--output=yaml",
		"--patch-file", testenv.Path(t, "hack", "argocd-plugin", "repo-server.yaml"))
	patch.Stdin = strings.NewReader("---\n" + repoServer)
	out, err := patch.CombinedOutput()
	var patched appsv1.Deployment
	if err != nil || yaml.UnmarshalStrict(out, &patched) != nil {
		t.Fatalf("%v: %s", err, out)
	}
	pod := patched.Spec.Template.Spec
	if len(pod.InitContainers) != 2 || len(pod.Containers) != 2 || pod.Containers[0].Image != "argocd" {
		t.Fatalf("want the repo server first, and a container and an init container added:\n%s", out)
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, mount := range c.VolumeMounts {
			if !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
				t.Errorf("%s mounts %s, which the pod lacks", c.Name, mount.Name)
			}
		}
	}
}
