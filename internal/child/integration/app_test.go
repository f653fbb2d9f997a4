package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/slipway-k8s/slipway/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const shop = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 0
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: shop, image: "example.com/shop:1"}]}`

// connection is the config for the Secret that every app has.
const connection = "connection: {url: {secret: db, key: uri}}"

// app is a namespace with a Deployment, a database, and a folder that the commands run in.
type app struct {
	*testenv.Space
	t   *testing.T
	db  *testenv.DB
	id  testenv.Identity
	dir string
}

func newApp(t *testing.T, config string) *app {
	t.Helper()
	t.Parallel()
	a := &app{Space: testenv.Namespace(t), t: t, db: testenv.Database(t), dir: t.TempDir()}
	a.Apply(shop + "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {uri: '" + a.db.URL + "'}}")
	config = "apiVersion: slipway/v1\n" + config
	a.id = a.Grant(config)
	a.write("slipway.yaml", config)
	return a
}

func (a *app) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a *app) write(name, text string) {
	a.t.Helper()
	a.check(os.WriteFile(filepath.Join(a.dir, name), []byte(text), 0o600))
}

// read returns a file's words, or nothing if it is absent.
func (a *app) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(a.dir, name))
	return strings.Join(strings.Fields(string(text)), " ")
}

func (a *app) label() string {
	return testenv.As[appsv1.Deployment](a.t, a.Get("Deployment/shop")).Spec.Template.Labels["slipway/schema"]
}

type process struct {
	*testenv.Process
	t *testing.T
}

func (a *app) start(args ...string) process {
	a.t.Helper()
	cmd := exec.Command(testenv.Binary(a.t), append(args, "-f", "slipway.yaml", "--kubeconfig", a.id.Kubeconfig)...)
	cmd.Dir = a.dir
	cmd.Env = append(os.Environ(),
		"PATH="+filepath.Dir(testenv.Tool(a.t, "alembic"))+":"+os.Getenv("PATH"),
		"PGHOST=127.0.0.1", "PGPORT="+strconv.Itoa(a.db.Server.Port), "PGDATABASE="+a.db.Name, "PGUSER=postgres", "PGPASSWORD="+a.db.Server.Password,
		"PYTHONPATH=.", "DJANGO_SETTINGS_MODULE=settings")
	started, err := testenv.Start(cmd)
	a.check(err)
	a.t.Cleanup(started.Stop)
	return process{started, a.t}
}

// says compares without regard to the width of the columns.
func (p process) says(text string) bool {
	return strings.Contains(strings.Join(strings.Fields(p.Output()), " "), text)
}

func (p process) await(text string) process {
	p.t.Helper()
	testenv.Eventually(p.t, func() error {
		if !p.says(text) {
			return fmt.Errorf("no %q in:\n%s", text, p.Output())
		}
		return nil
	})
	return p
}

func (p process) exits(code int, texts ...string) process {
	p.t.Helper()
	if got := p.Wait(); got != code {
		p.t.Fatalf("exit %d, want %d:\n%s", got, code, p.Output())
	}
	for _, text := range texts {
		if !p.says(text) {
			p.t.Fatalf("no %q in:\n%s", text, p.Output())
		}
	}
	return p
}
