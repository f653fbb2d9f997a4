package lint

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// scenarios gives the rules that each broken example breaks. All else under examples/ must be clean.
func scenarios() map[string][]Rule {
	return map[string][]Rule{
		"crd-race/broken":           {CRDTwoOwners, ResourceBeforeCRD},
		"ha-webhook/broken":         {PlaceholderCABundle, PlaceholderSecret},
		"init-or-upgrade/broken":    {JobImmutable, NeedsLaterObject, UpgradeBeforeBootstrap},
		"post-install-certs/broken": {JobRunsTooLate},
		"seed-object/broken":        {CertificateFromTemplate, WebhookBlocksObject},
	}
}

func TestExamples(t *testing.T) {
	root := copyExamples(t)
	for name := range scenarios() {
		for _, dir := range []string{name, path.Dir(name) + "/fixed"} {
			if _, err := os.Stat(filepath.Join(root, dir)); err != nil {
				t.Error(err)
			}
		}
	}
	for _, name := range exampleFolders(root) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(root, name)
			if !hasFile(dir, "Chart.yaml") {
				checkRules(t, scenarios()[name], "", dir)
				return
			}
			checkRules(t, scenarios()[name], render(t, dir))
			others, _ := filepath.Glob(filepath.Join(dir, "*.yaml"))
			for _, values := range others {
				if base := filepath.Base(values); base != "Chart.yaml" && base != "values.yaml" {
					checkRules(t, scenarios()[name], render(t, dir, "--values", values))
				}
			}
		})
	}
}

func TestFluxExamplesWithTheirChartsRendered(t *testing.T) {
	root := copyExamples(t)
	certs := render(t, filepath.Join(root, "crd-race/certs"), "--set", "installCRDs=true")
	checkRules(t, []Rule{CRDTwoOwners, ResourceBeforeCRD, ResourceBeforeWebhook}, certs, filepath.Join(root, "crd-race/broken"))
	checkRules(t, nil, certs, filepath.Join(root, "crd-race/fixed"))

	flux := filepath.Join(root, "quickstart/flux") + "/"
	script := exec.Command("sh", flux+"render.sh")
	script.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull, "PATH="+filepath.Dir(testenv.Tool(t, "helm"))+":"+os.Getenv("PATH"))
	if out, err := script.CombinedOutput(); err != nil {
		t.Fatalf("render.sh: %v\n%s", err, out)
	}
	checkRules(t, nil, "", flux+"beside.yaml", flux+"consumer", flux+"rendered/app")
	checkRules(t, nil, "", flux+"prepare.yaml", flux+"consumer", flux+"rendered")
}

func TestEveryWayToRunTheChartIsRecognisedAndClean(t *testing.T) {
	chart := filepath.Join(copyExamples(t), "quickstart/chart")
	rendered := render(t, chart, "--set", "slipway.preInstall.enabled=true,slipway.renewal.schedule=@daily,slipway.app.image=example.com/shop:1")
	checkRules(t, nil, rendered)

	var modes []string
	for _, job := range model.New(parse(t, files{"-": rendered}), "").Runners {
		if job.Slipway != nil {
			modes = append(modes, job.Slipway.Mode)
		}
	}
	if slices.Sort(modes); !slices.Equal(modes, []string{"prepare", "sync"}) {
		t.Errorf("lint found Slipway Jobs in the modes %q", modes)
	}
}

// copyExamples returns a copy of examples/ in which each chart that depends on Slipway's has it.
func copyExamples(t *testing.T) string {
	t.Helper()
	root := filepath.Join(t.TempDir(), "examples")
	if err := os.CopyFS(root, os.DirFS(testenv.Path(t, "examples"))); err != nil {
		t.Fatal(err)
	}
	for _, name := range exampleFolders(root) {
		dir := filepath.Join(root, name)
		if text, _ := os.ReadFile(filepath.Join(dir, "Chart.yaml")); strings.Contains(string(text), "name: slipway") {
			_ = os.RemoveAll(filepath.Join(dir, "charts")) // left by someone who tried the example
			if err := os.CopyFS(filepath.Join(dir, "charts/slipway"), os.DirFS(testenv.Path(t, "chart"))); err != nil {
				t.Fatal(err)
			}
		}
	}
	return root
}

// exampleFolders lists the charts, and the outermost folders of each example that hold YAML.
func exampleFolders(root string) []string {
	var names []string
	covered := "\x00"
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, _ error) error {
		manifests, _ := filepath.Glob(filepath.Join(root, name, "*.yaml"))
		switch {
		case !entry.IsDir():
		case hasFile(root, name, "Chart.yaml"):
			names = append(names, name)
			return fs.SkipDir
		case len(manifests) > 0 && !strings.HasPrefix(name, covered):
			names, covered = append(names, name), name+"/"
		}
		return nil
	})
	return names
}

func hasFile(elem ...string) bool {
	_, err := os.Stat(filepath.Join(elem...))
	return err == nil
}

func render(t *testing.T, chart string, args ...string) string {
	t.Helper()
	rendered, err := testenv.Render(testenv.Tool(t, "helm"), chart, "", append(args, "--include-crds", "--namespace", "prod", "example")...)
	if err != nil {
		t.Fatal(err)
	}
	return rendered
}

func checkRules(t *testing.T, want []Rule, rendered string, paths ...string) {
	t.Helper()
	input, err := manifest.Load(append(paths, "-"), strings.NewReader(rendered))
	if err != nil {
		t.Fatal(err)
	}
	found := Check(input.Objects, Options{})
	var got []Rule
	for _, finding := range found {
		got = append(got, finding.Rule)
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, slices.Compact(got)); diff != "" {
		var text strings.Builder
		_ = WriteText(&text, found)
		t.Errorf("rules (-want +got):\n%s\n%s", diff, &text)
	}
}
