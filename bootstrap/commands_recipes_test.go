package bootstrap_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/testenv"
)

// recipe returns a tool's config from the manual, changed to run as a child process.
func recipe(t *testing.T, tool string) string {
	t.Helper()
	page, err := os.ReadFile(testenv.Path(t, "docs", "recipes.md"))
	_, section, found := strings.Cut(string(page), "\n## "+tool+"\n")
	if err != nil || !found {
		t.Fatalf("no recipe for %s: %v", tool, err)
	}
	_, section, _ = strings.Cut(section, "apiVersion: slipway/v1\n")
	config, _, _ := strings.Cut(section, "```")
	return strings.Replace(config, "commands:\n      from: Deployment/shop\n", lockingConnection+"\n    commands:\n", 1)
}

func TestRecipesWithTheRealTools(t *testing.T) {
	t.Parallel()
	for tool, folder := range map[string]string{"Django": "shop/migrations", "Alembic": "versions"} {
		t.Run(tool, func(t *testing.T) {
			a := newCommandApp(t, recipe(t, tool))
			a.env = append(a.env, "PATH="+filepath.Dir(testenv.Tool(t, "alembic"))+":"+os.Getenv("PATH"), "PYTHONPATH=.", "DJANGO_SETTINGS_MODULE=settings")
			a.check(os.CopyFS(a.dir, os.DirFS(filepath.Join("testdata", strings.ToLower(tool)))))
			second, aside := filepath.Join(a.dir, folder, "0002_total.py"), filepath.Join(a.dir, "aside")
			expectColumns := func(want string) {
				t.Helper()
				var got string
				a.check(a.db.QueryRow("SELECT string_agg(column_name, ' ' ORDER BY column_name) FROM information_schema.columns WHERE table_name = 'carts'").Scan(&got))
				if got != want {
					t.Fatalf("the columns are %q, want %q", got, want)
				}
			}

			a.check(os.Rename(second, aside))
			a.start("run").exits(0, reported("database/main migrated ran upgrade"))
			expectColumns("id")

			a.check(os.Rename(aside, second))
			a.start("run").exits(0, reported("database/main migrated ran upgrade"), reported("Deployment/shop restarted schema changed"))
			expectColumns("id total")

			mark := a.Mark()
			a.start("run").exits(0, reported("database/main unchanged"))
			a.check(os.Rename(second, aside))
			a.start("run").exits(0, reported("database/main unchanged"))
			expectColumns("id total")
			if writes := a.Writes(a.id, mark); len(writes) > 0 {
				t.Errorf("a repeat and a rollback sent %v", writes)
			}
		})
	}
}
