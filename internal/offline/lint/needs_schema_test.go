package lint

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// Each way to be given a database's address must be found, whether the database comes later or at the same time.
func TestAddresses(t *testing.T) {
	early := weighted("pre-install,pre-upgrade", -1)
	given := join(
		doc("v1", "ConfigMap", "settings", early, `data: {DB_HOST: store, CACHE_HOST: cache, app.yaml: "database:\n  host: store\n"}`),
		doc("v1", "ConfigMap", "file", early, `data: {app.yaml: "database:\n  host: store.prod.svc.cluster.local\n"}`),
		doc("v1", "Secret", "login", early, "data: {url: cG9zdGdyZXM6Ly9hOmh1bnRlcjJAc3RvcmUvYQ==}, stringData: {dsn: 'a:hunter2@tcp(store:3306)/a'}"),
		service("cache", ""), deployment("cache", "", "containers: [{image: memcached}]"),
	)
	for name, container := range map[string]string{
		"a flag":              "args: [migrate, --db-host, store]",
		"a client":            shell("mysql -hstore -u root shop < /schema.sql"),
		"JDBC":                "env: [{name: FLYWAY_URL, value: 'jdbc:postgresql://store.prod:5432/a'}]",
		"a connection string": "env: [{name: DSN, value: 'user=a host=store dbname=a'}]",
		"a pod's name":        "env: [{name: URL, value: 'mongodb://store-0.store:27017/a'}]",
		"ADO.NET":             "env: [{name: ConnectionStrings__Db, value: 'Data Source=tcp:store,1433;Database=a'}]",
		"a Service's name":    "env: [{name: POSTGRES_SERVICE, value: store}]",
		"a wait for a lock":   "args: [migrate, --lock-wait-timeout=30, --db-host, store]",
		"JavaScript":          shell(`node -e "await migrate('postgres://store/a')"`),
		"two variables":       "env: [{name: H, value: store}, {name: URL, value: 'postgres://$(H)/a'}]",
		"a ConfigMap's key":   "env: [{name: PGHOST, valueFrom: {configMapKeyRef: {name: settings, key: DB_HOST}}}]",
		"a Secret's data":     "env: [{name: URL, valueFrom: {secretKeyRef: {name: login, key: url}}}]",
		"its stringData":      "env: [{name: URL, valueFrom: {secretKeyRef: {name: login, key: dsn}}}]",
		"envFrom":             "args: [migrate], envFrom: [{configMapRef: {name: settings}}]",
		"a prefix":            shell("psql -h $APP_DB_HOST") + ", envFrom: [{prefix: APP_, configMapRef: {name: settings}}]",
		"a mounted file":      "args: [migrate], volumeMounts: [{name: v}]",
	} {
		pod := "volumes: [{name: v, configMap: {name: file}}], containers: [{image: app, " + container + "}]"
		once := doc("batch/v1", "Job", "a-r1", "", "spec: {backoffLimit: 0, template: {spec: {"+pod+"}}}")
		t.Run(name, func(t *testing.T) {
			run(t, []testCase{
				{name: "later", input: chart(given, database(""), job("a", hook("pre-install"), pod)), hides: lines("hunter2"),
					want: lines("warning needs-later-object [argocd helm] Job/a Service/store Deployment/store")},
				{name: "together", input: chart(given, database(""), once), want: lines("warning job-races-server [argocd helm] Job/a-r1 Deployment/store")},
				{name: "with retries", input: chart(given, database(""), job("a-r1", "", pod))},
				{name: "an earlier wave", input: chart(given, database(wave(-1)), once), options: only(timeline.ArgoCD)},
			})
		})
	}
	once := func(annotations, pod string) string {
		return doc("batch/v1", "Job", "a-r1", annotations, "spec: {backoffLimit: 1, template: {spec: {"+pod+"}}}")
	}
	connects := "containers: [{args: ['postgres://store/a']}]"
	run(t, []testCase{
		{name: "any server in shared settings", want: lines("warning needs-later-object [argocd helm] Job/a Service/cache Deployment/cache"),
			input: chart(given, job("a", hook("pre-install"), "containers: [{envFrom: [{configMapRef: {name: settings}}]}]"))},
		{name: "nc waits", input: chart(database(""), once("", connects+", initContainers: [{"+shell("while ! nc -z store 5432; do sleep 1; done")+"}]"))},
		{name: "the tool retries", input: chart(database(""), once("", "containers: [{args: ['-url=jdbc:postgresql://store/a', -connectRetries=60]}]"))},
		{name: "a hook after the release", input: chart(database(""), once(hook("post-install"), connects)),
			want: lines("warning job-races-server [helm] Job/a-r1 Deployment/store"), says: lines("--wait")},
		{name: "an operator's database", input: chart(doc("postgresql.cnpg.io/v1", "Cluster", "main", "", ""), job("a", hook("pre-install"), mounts("main-app"))),
			want: lines("error needs-later-object [argocd helm] Job/a Cluster/main")},
		{name: "and its address", want: lines("warning job-races-server [argocd helm] Job/a-r1 Cluster/main"), input: chart(doc("postgresql.cnpg.io/v1", "Cluster", "main", "", ""),
			once("", "containers: [{env: [{name: URL, valueFrom: {secretKeyRef: {name: main-app, key: uri}}}]}]"))},
		{name: "a client from the server's image", want: lines("warning needs-later-object [argocd helm] Job/a Service/cache Deployment/cache"),
			input: chart(given, job("a", hook("pre-install"), "containers: [{image: memcached, args: [load, 'cache:11211']}]"))},
		{name: "an init container in an earlier wave", want: lines("warning needs-later-object [argocd] Deployment/web Service/store Deployment/store"),
			input: plainFile(database(""), deployment("web", wave(-1), after(shell("until nc -z store 5432; do sleep 1; done"))))},
		{name: "a workload's own settings", input: plainFile(database(""), deployment("web", wave(-1), connects))},
	})
}

func TestMigrations(t *testing.T) {
	web := deployment("web", "", "containers: [{image: 'app:2'}]")
	migration := func(name, annotations, command string) string {
		return job(name, annotations, "containers: [{image: 'app@sha256:1', "+shell(command)+"}]")
	}
	beside := migration("a-r1", "", "bin/rails db:migrate")
	race := lines("warning pods-race-migration [argocd helm] Job/a-r1 Deployment/web")
	login := "env: [{name: DATABASE_URL, valueFrom: {secretKeyRef: {name: login, key: url}}}]"
	checks := deployment("web", "", after("image: 'app:2', args: [db, check-migrations]"))
	first := lines("warning upgrade-before-bootstrap [argocd] Job/up Job/first-r1")
	run(t, []testCase{
		{name: "Rails", input: chart(web, beside), want: race, says: lines("Slipway's hold")},
		{name: "Alembic", input: chart(web, migration("a-r1", "", "alembic upgrade head")), want: race},
		{name: "by its name", input: chart(web, migration("a-migrate-r1", "", "./run")), want: lines("warning pods-race-migration [argocd helm] Job/a-migrate-r1 Deployment/web")},
		{name: "a tool's own image", want: race, input: chart(deployment("web", "", "containers: [{image: app, "+login+"}]"),
			job("a-r1", "", "containers: [{image: flyway/flyway, args: [migrate], "+login+"}]"))},
		{name: "Entity Framework", input: chart(web, migration("a-r1", "", "./efbundle")), want: race},
		{name: "OpenStack", input: chart(web, migration("a-r1", "", "keystone-manage db_sync")), want: race},
		{name: "an image for the application's migrations", input: chart(web, job("a-r1", "", "containers: [{image: app-migrations}]")), want: race},
		{name: "a database outside the cluster", want: race, input: chart(deployment("web", "", "containers: [{env: [{name: DB_HOST, value: a.b.example.com}]}]"),
			job("a-r1", "", "containers: [{image: flyway, args: ['-url=jdbc:postgresql://a.b.example.com/a', migrate]}]"))},
		{name: "the pods are told not to migrate", input: chart(beside, deployment("web", "", "containers: [{image: app, args: [--auto-migrate=false]}]")), want: race},
		{name: "or the Job is", input: chart(web, migration("a-r1", "", "app warm --skip-migrations"))},
		{name: "a Job that only checks", input: chart(web, migration("a", hook("post-install"), "manage.py migrate --check"))},
		{name: "or checks first", input: chart(web, migration("a-r1", "", "manage.py migrate --check || manage.py migrate")), want: race},
		{name: "a database's Secret, taken whole", want: race, input: chart(deployment("web", "", "containers: [{envFrom: [{secretRef: {name: shop-db}}]}]"),
			job("a-r1", "", "containers: [{image: dbmate, envFrom: [{secretRef: {name: shop-db}}]}]"))},
		{name: "a message", input: chart(web, migration("a-r1", "", "echo 'migrations are done'; app warm"))},
		{name: "their own image pings the server", input: chart(beside, deployment("web", "", after("image: app, "+shell("until pg_isready; do sleep 1; done")))), want: race},
		{name: "they look for a table", input: chart(beside, deployment("web", "", after(shell("until mysql -e 'describe users'; do sleep 1; done"))))},
		{name: "under Flux", input: plainFile(web, beside), options: only(timeline.Flux), want: lines("warning pods-race-migration [flux] Job/a-r1 Deployment/web")},
		{name: "the pods wait only for the server", input: chart(database(""), beside, deployment("web", "", after(shell("until pg_isready -h store; do sleep 1; done")))), want: race},
		{name: "the pods check the schema", input: chart(checks, beside)},
		{name: "with SQL", input: chart(beside, deployment("web", "", after(shell("until psql -c 'select 1 from schema_migrations'; do sleep 1; done"))))},
		{name: "in the main container", input: chart(beside, deployment("web", "", "containers: [{image: app, "+shell("until app migrate status; do sleep 1; done; app serve")+"}]"))},
		{name: "they wait for the Job", input: chart(beside, deployment("web", "", after(shell("kubectl wait job/a-r1"))))},
		{name: "they migrate too", input: chart(beside, deployment("web", "", after("image: app, args: [migrate]")))},
		{name: "an earlier wave", input: plainFile(web, migration("a-r1", wave(-1), "app migrate"))},
		{name: "the database's own image", input: chart(database(""), job("migrate-r1", "", "containers: [{image: postgres, "+shell("psql -h store")+"}]"))},
		{name: "objects, not tables", input: chart(web, migration("a-r1", "", "app migrate-crds"))},

		{name: "pods that check for a late one", input: chart(checks, job("a", hook("post-install,post-upgrade"), "containers: [{image: tool, args: [db, migrate]}]")),
			want: lines("warning job-runs-too-late [argocd helm] Job/a Deployment/web"), says: lines("Slipway's hold")},
		{name: "or for a late upgrade", input: chart(checks, migration("first", hook("pre-install"), "app migrate"), migration("a", hook("post-upgrade"), "app migrate")),
			want: lines("warning job-runs-too-late [helm] Job/a Deployment/web"), says: lines("An upgrade hangs")},
		{name: "or for a table", want: lines("warning job-runs-too-late [argocd helm] Job/a Deployment/web"), input: chart(
			deployment("web", "", after(shell("until psql -h ledger -c 'select 1 from users'; do sleep 1; done"))),
			job("a", hook("post-install"), "containers: [{image: flyway, args: [migrate, '-url=jdbc:postgresql://ledger/a']}]"))},
		{name: "after a setup", input: chart(web, migration("first", hook("pre-install"), "app setup"), migration("a", hook("post-install"), "app migrate"))},
		{name: "a second phase", input: chart(web, migration("first", hook("pre-install"), "rake db:schema:load"), migration("a", hook("post-install"), "rake db:migrate"))},

		{name: "after a tool", input: chart(web, job("first", hook("pre-install"), "containers: [{image: flyway, args: [migrate]}]"), migration("a", hook("post-install"), "app migrate-data"))},

		{name: "a baseline", input: chart(migration("up", hook("pre-upgrade"), "flyway migrate"), migration("first-r1", "", "flyway baseline")), want: first},
		{name: "packages are no schema", input: chart(migration("up", hook("pre-upgrade"), "pip install a && app db upgrade"), migration("first-r1", "", "tool -initSchema")), want: first},
		{name: "a client creates the database", want: first, input: chart(migration("up", hook("pre-upgrade"), "app migrate --db-host ledger"),
			job("first-r1", "", runs("psql -h ledger -c 'create database a'")))},
		{name: "seeds are no schema", input: chart(migration("up", hook("pre-install"), "rake db:migrate"), migration("db-init", hook("post-install"), "rake db:seed"))},
		{name: "an upgrade before the setup", input: chart(migration("up", hook("pre-upgrade"), "tool update-schema"), migration("first-r1", "", "tool setup-schema")), want: first},
		{name: "known by its name", want: lines("warning upgrade-before-bootstrap [argocd] Job/up Job/db-init"),
			input: chart(migration("up", hook("pre-upgrade"), "app db upgrade"), migration("db-init", hook("post-install"), "app start-afresh"))},
		{name: "in other words", input: chart(migration("up", hook("pre-upgrade"), "app upgrade"), migration("first-r1", "", "app install")), want: first},
		{name: "a setup that needs the schema", input: chart(migration("up", hook("pre-install"), "app migrate"), migration("first-r1", "", "app init admin"))},
		{name: "in one phase", input: chart(migration("up", hook("pre-upgrade"), "app db upgrade"), migration("first-r1", weighted("pre-install", 1), "app db init")), want: first},
		{name: "or together", input: chart(migration("up", hook("pre-upgrade"), "app db upgrade"), migration("first-r1", hook("pre-install"), "app db init")), want: first},
		{name: "the same command", input: chart(migration("up", hook("pre-upgrade"), "app migrate"), migration("init-r1", "", "app migrate"))},
	})
}

func TestCycles(t *testing.T) {
	waitsForJob := deployment("server", "", after(shell("kubectl wait job/seed-r1")))
	run(t, []testCase{
		{name: "a Job and its server", input: chart(waitsForJob, service("server", ""), job("seed-r1", "", runs("until curl http://server; do sleep 1; done"))),
			want: lines("warning wait-cycle [argocd helm] Deployment/server Job/seed-r1"), says: lines("Job/seed-r1 appears to connect to Service/server")},
		{name: "three workloads", want: lines("warning wait-cycle [argocd helm] Deployment/a Deployment/b Deployment/c"), input: chart(
			deployment("a", "", after(shell("kubectl rollout status deploy/b"))), deployment("b", "", after(shell("kubectl wait pod -l app=c"))),
			deployment("c", "", after(shell("wait-for-it a:80"))), service("a", ""), deployment("behind", "", after(shell("wait-for-it a:80"))))},
		{name: "Slipway waits for the rollout", input: chart(deployment("server", "", after(shell("kubectl wait job/slipway-r1"))), slipway("", "sync", "workloads: [Deployment/server]")),
			want: lines("warning wait-cycle [argocd helm] Deployment/server Job/slipway-r1")},
		{name: "a Job makes a Secret and then waits", input: chart(server(""), job("seed-r1", "", runs("kubectl create secret tls tls; kubectl rollout status deploy/server")))},
		{name: "a name resolves before its pods are ready", input: chart(waitsForJob, service("server", ""), job("seed-r1", "", runs("until nslookup server; do sleep 1; done")))},
		{name: "an address that the Job may not use", input: chart(waitsForJob, service("server", ""), job("seed-r1", "", "containers: [{env: [{name: LINK, value: 'http://server'}]}]"))},
		{name: "peers", input: chart(service("a", ""), deployment("a", "", after(shell("until nc -z a 80; do sleep 1; done"))))},
	})
}
