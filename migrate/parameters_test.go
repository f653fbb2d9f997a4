package migrate_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/migrate"
)

// vacantHost has no server. Being on loopback, it sends nothing out if it is dialled by mistake.
const vacantHost = "127.0.0.2"

func TestLibpqParameters(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	u, err := url.Parse(d.url)
	must(t, err)
	const all = "keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=2&tcp_user_timeout=9000&gssencmode=disable&" +
		"replication=false&requiressl=0&sslcompression=0&ssl_min_protocol_version=TLSv1.2&load_balance_hosts=random&fallback_application_name=shop"
	password, _ := u.User.Password()
	for _, text := range []string{
		d.url + "?" + all,
		strings.Replace(d.url, "127.0.0.1", vacantHost, 1) + "?hostaddr=127.0.0.1&fallback_application_name=shop",
		"hostaddr=127.0.0.1 port=" + u.Port() + " user=postgres dbname=" + d.name + " password=" + password + " " + strings.ReplaceAll(all, "&", " "),
	} {
		newRunner(t, text, files{"1_a.up.sql": "CREATE TABLE a AS SELECT current_setting('application_name')"}).succeeds(t)
		d.expect(t, "TABLE a", "shop")
		d.exec(t, "DROP TABLE a, schema_migrations")
	}
	for _, parameter := range []string{"gssencmode=require", "sslcrl=/crl", "requiressl=1", "keepalives_idle=soon", "ssl_min_protocol_version=SSLv3", "currentSchema=app", "statement_timeout=soon"} {
		name, _, _ := strings.Cut(parameter, "=")
		newRunner(t, d.url+"?"+parameter, gooseSet()).exits(t, 2, name)
	}
	newRunner(t, testenv.PgBouncer(t, testenv.Database(t), "transaction")+"?pgbouncer=true", gooseSet()).exits(t, 2, "parameter: pgbouncer")
}

func TestRefusalThatOnlyMentionsAParameterIsWaitedOut(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	role := "parameter_" + d.name
	d.exec(t, "CREATE ROLE "+role+" LOGIN PASSWORD 'hunter2' CONNECTION LIMIT 0")
	r := newRunner(t, d.url, gooseSet())
	r.connection.User, r.connection.Password = role, "hunter2"
	if _, err := r.do(t.Context(), migrate.Database.Plan); !problem.IsPending(err) || !strings.Contains(err.Error(), "too many connections") {
		t.Errorf("got %v", err)
	}
}

func TestLeastTLSVersionIsEnforced(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t, "server")
	dir := files{"cert": cert, "key": key}.write(t, t.TempDir())
	server, err := testenv.StartPostgres("ssl=on", "ssl_cert_file="+dir+"/cert", "ssl_key_file="+dir+"/key", "ssl_max_protocol_version=TLSv1.2")
	must(t, err)
	defer server.Stop()
	r := newRunner(t, server.URL("postgres")+"?sslmode=require&ssl_min_protocol_version=TLSv1.3", gooseSet())
	if _, err := r.do(t.Context(), migrate.Database.Plan); err == nil || !strings.Contains(err.Error(), "protocol version") {
		t.Errorf("got %v", err)
	}
	// The name is checked, and the address is dialled.
	r.connection = migrate.Connection{URL: strings.Replace(server.URL("postgres"), "127.0.0.1", vacantHost, 1) + "?hostaddr=127.0.0.1", TLS: migrate.TLS{CA: cert}}
	if _, err := r.do(t.Context(), migrate.Database.Plan); err == nil || !strings.Contains(err.Error(), "x509") {
		t.Errorf("got %v", err)
	}
	newRunner(t, "jdbc:"+server.URL("postgres")+"?ssl=true&ssl_min_protocol_version=TLSv1.2", gooseSet()).exits(t, 0, "does not check the server's certificate")
}

func TestJDBCParameters(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		newRunner(t, "jdbc:"+d.url+"?useSSL=false&serverTimezone=UTC&useUnicode=true&characterEncoding=UTF-8&allowPublicKeyRetrieval=true", gooseSet()).succeeds(t)
		for _, name := range []string{"createDatabaseIfNotExist", "trustCertificateKeyStoreUrl", "ssl-ca", "sslaccept", "strict", "no_such_variable"} {
			newRunner(t, d.url+"?"+name+"=true", gooseSet()).exits(t, 2, name)
		}
		// This MariaDB has no TLS, and this MySQL a certificate that nobody signed.
		asks := map[string]string{"mariadb": "useSSL=true", "mysql": "useSSL=true&verifyServerCertificate=true"}[d.server]
		if _, err := newRunner(t, d.url+"?"+asks, gooseSet()).do(t.Context(), migrate.Database.Plan); err == nil || !strings.Contains(err.Error(), "cannot connect") {
			t.Errorf("got %v", err)
		}
	})
}

// Galera, for one, has no GET_LOCK.
func TestNoLockInTheURL(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		url := testenv.SQLProxy(t, d.url, func(request []byte) testenv.Cut {
			if strings.Contains(string(request), "_LOCK(") {
				t.Errorf("it sent %q", request)
			}
			return testenv.NoCut
		}, nil)
		newRunner(t, url+"&x-no-lock=true", migrateSet()).exits(t, 0, "nothing keeps two runs apart")
		d.expect(t, migrateVersion, "10")
	})
}

func TestWrongEngineIsNamed(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		u, err := url.Parse(d.url)
		must(t, err)
		for _, mode := range []string{"", "disable", "require"} {
			r := newRunner(t, "", gooseSet())
			r.connection = migrate.Connection{Host: u.Hostname(), Port: u.Port(), Database: d.name, User: "admin", TLS: migrate.TLS{Mode: mode}}
			r.exits(t, 2, "is a MySQL server", "hint: set engine: mysql")
		}
		byAddress := "host=" + vacantHost + " hostaddr=" + u.Hostname() + " port=" + u.Port() + " user=admin dbname=" + d.name
		newRunner(t, byAddress, gooseSet()).exits(t, 2, u.Host+" is a MySQL server")
	})
}

func TestPoolerSetting(t *testing.T) {
	t.Parallel()
	server := testenv.Database(t)
	set := files{"1_a.up.sql": "CREATE TABLE a (n int)", "2_b.up.sql": "CREATE INDEX CONCURRENTLY i ON a (n)"}
	direct := newRunner(t, server.URL, set)
	direct.connection.Pooler = "transaction"
	direct.exits(t, 3, "cannot run in a transaction")

	proxied := newRunner(t, testenv.PgBouncer(t, server, "session"), set)
	proxied.connection.Pooler = "auto"
	proxied.exits(t, 3, "set connection.pooler: none")
	proxied.connection.Pooler = "none"
	proxied.succeeds(t)
	fromPostgres(server).expect(t, "SELECT indisvalid FROM pg_index WHERE indrelid = 'a'::regclass", "true")

	direct.connection = migrate.Connection{URL: "mysql://u@127.0.0.1:1/db", Pooler: "transaction"}
	direct.exits(t, 2, "is for PostgreSQL")
}
