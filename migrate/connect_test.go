package migrate_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/migrate"
)

// createUser adds an owner of the database.
func (d db) createUser(t *testing.T, user, password string) {
	t.Helper()
	quoted := strings.ReplaceAll(password, "'", "''")
	if d.isMySQL {
		d.exec(t, fmt.Sprintf("CREATE USER %[2]s IDENTIFIED BY '%[3]s'; GRANT ALL ON %[1]s.* TO %[2]s", d.name, user, strings.ReplaceAll(quoted, `\`, `\\`)))
	} else {
		d.exec(t, fmt.Sprintf("CREATE USER %s PASSWORD '%s'; ALTER DATABASE %s OWNER TO %[1]s", user, quoted, d.name))
	}
}

func TestAnyPasswordInAnyForm(t *testing.T) {
	const password = `p@ss:/w?r#d &='"\%zz é(+`
	onEveryServer(t, func(t *testing.T, d db) {
		user := "user_" + d.name
		d.createUser(t, user, password)
		u, err := url.Parse(d.url)
		must(t, err)
		where := u.Host + u.Path
		connections := []migrate.Connection{
			{Engine: u.Scheme, Host: u.Hostname(), Port: u.Port(), Database: d.name, User: user, Password: password},
			{URL: u.Scheme + "://" + url.UserPassword(user, password).String() + "@" + where},
			{URL: u.Scheme + "://" + user + ":" + password + "@" + where + "?x-no-lock=a@127.0.0.1"},
			{URL: u.Scheme + "+driver://" + where + "?user=" + user + "&password=" + strings.ReplaceAll(url.QueryEscape(password), "+", "%20")},
			{URL: u.Scheme + "://other:wrong@127.0.0.1:1/none", Port: u.Port(), Database: d.name, User: user, Password: password},
		}
		if d.isMySQL {
			dsn := user + ":" + password + "@tcp(" + u.Host + ")" + u.Path + "?parseTime=true"
			connections = append(connections, migrate.Connection{URL: dsn}, migrate.Connection{URL: "mysql://" + dsn})
		} else {
			connections = append(connections, migrate.Connection{URL: "host=127.0.0.1 dbname=" + d.name, Port: u.Port(), User: user, Password: password})
		}
		// The server echoes the password back.
		literal := strings.ReplaceAll(password, "'", "''")
		echo := "SELECT '" + literal + "'::int"
		if d.isMySQL {
			echo = "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = '" + strings.ReplaceAll(literal, `\`, `\\`) + "'"
		}
		for _, connection := range connections {
			r := newRunner(t, "", files{"1_a.up.sql": echo})
			r.connection = connection
			_, _ = r.migrate(t.Context())
			if output := r.output.String(); !strings.Contains(output, "***") || strings.Contains(output, "w?r") {
				t.Errorf("%+v:\n%s", connection, output)
			}
			d.exec(t, "DROP TABLE IF EXISTS schema_migrations, schema_migrations_slipway")
		}
	})
}

func TestURLThatIsNotUnderstoodIsNotQuoted(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"postgres://u:zq@127.0.0.1:zq/db", "postgres://u:zq@127.0.0.1/db?sslmode=zq", "zq://u:zq@127.0.0.1", "u:zq@127.0.0.1/db",
		"mysql://u:zq@127.0.0.1", "mysql://u:zq@127.0.0.1/db?timeout=zq", "mysql://u:zq/db", "postgres://u:zq/db", "/zq",
		"password=zq host='127.0.0.1", "host=127.0.0.1 password=ab zq", "postgres://127.0.0.1/db?password=ab&zq",
		"Host=127.0.0.1;Username=zq;Password=zq", "host=127.0.0.1;user=zq;password=zq", "Server=127.0.0.1 Pwd=zq", "Host=127.0.0.1 dbname=zq",
		"DATABASE_URL=postgres://u:zq@127.0.0.1/db", "DSN=u:zq@tcp(127.0.0.1)/db", `"postgres://u:zq@127.0.0.1/db"`, "password=zq",
		"postgres://127.0.0.1/db;password=zq", "postgres://127.0.0.1/db?target_session_attrs=zq", "mysql://127.0.0.1/db?password=ab&zqZq=1",
		"postgres://127.0.0.1/db?sslrootcert=/zq", "mysql://127.0.0.1/db?tls=zq",
	} {
		for _, engine := range []string{"", "mysql"} {
			// Nothing is dialled, so a string that is let through cannot lead to the local socket.
			_, err := migrate.Connection{URL: text, Engine: engine}.Check(nil)
			if problem.ExitCode(err) != 2 || strings.Contains(err.Error()+problem.From(err).Hint, "zq") {
				t.Errorf("%s: got %v", text, err)
			}
		}
	}
	d := postgres(t)
	if output := newRunner(t, d.url+"?password="+testenv.Database(t).Server.Password+"&zq=1", gooseSet()).exits(t, 2, "follows its password"); strings.Contains(output, "zq") {
		t.Error(output)
	}
}

func TestURLsOfOtherDrivers(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		u, err := url.Parse(d.url)
		must(t, err)
		password, _ := u.User.Password()
		texts := []string{
			d.url + "?ssl=false", d.url + "?client_encoding=auto",
			fmt.Sprintf("host=%s port = %s user=postgres password='%s' dbname=%s TimeZone=Asia/Tokyo", u.Hostname(), u.Port(), password, d.name),
		}
		if d.isMySQL {
			dsn := u.User.Username() + ":" + password + "@(" + u.Host + ")" + u.Path
			texts = []string{dsn, dsn + "?loc=Asia/Tokyo&charset=utf8mb4,utf8", d.url + "?loc=Asia%2FTokyo", d.url + "?loc=Not%2FInTheImage", dsn + "?tls=0", dsn + "?ssl=false"}
		}
		for _, text := range texts {
			newRunner(t, text, gooseSet()).succeeds(t)
		}
	})
}

func TestCredentialsThatAreWrongForAWhile(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		r := newRunner(t, d.url, gooseSet())
		r.connection.User, r.connection.Password = "late_"+d.name, "late-password"
		wait := r.start(t.Context())
		r.says(t, "hint: check the connection's user, password")
		d.createUser(t, r.connection.User, r.connection.Password)
		must(t, wait())
	})
}

func TestSilentNetworkIsNamed(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0") // it never accepts
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	closed, err := testenv.FreePort()
	must(t, err)
	for address, want := range map[string]string{listener.Addr().String(): "no answer from 127.0.0.1:", testenv.Loopback(closed): "connection refused"} {
		for _, scheme := range []string{"postgres", "mysql"} {
			t.Run(scheme, func(t *testing.T) {
				t.Parallel()
				r := newRunner(t, scheme+"://u@"+address+"/db", gooseSet())
				ctx, cancel := context.WithCancel(t.Context())
				wait := r.start(ctx)
				r.says(t, want)
				cancel()
				contains(t, wait().Error(), "database/main: interrupted after waiting", want)
			})
		}
	}
}

func TestReplicaIsWaitedForUntilItIsPromoted(t *testing.T) {
	t.Parallel()
	primary := testenv.Database(t)
	dir := filepath.Join(t.TempDir(), "replica")
	backup := exec.Command(testenv.Tool(t, "pg_basebackup"), "-d", primary.URL, "-D", dir, "--checkpoint=fast", "--no-sync", "--no-manifest")
	if output, err := backup.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	must(t, os.WriteFile(filepath.Join(dir, "standby.signal"), nil, 0o600))
	port, err := testenv.FreePort()
	must(t, err)
	replica := &testenv.Postgres{Dir: dir, Port: port, Password: primary.Server.Password}
	must(t, replica.Restart())
	defer replica.Stop()

	both := strings.Replace(primary.URL, "@", "@"+testenv.Loopback(port)+",", 1)
	newRunner(t, both, gooseSet()).succeeds(t)
	fromPostgres(primary).expect(t, gooseVersions, "0 1 2 10")

	r := newRunner(t, replica.URL(primary.Name), gooseSet())
	wait := r.start(t.Context())
	r.says(t, "the server is read-only")
	must(t, replica.Exec("SELECT pg_promote()"))
	must(t, wait())
}

// selfSigned returns a certificate for 127.0.0.1 that is its own CA, and its key.
func selfSigned(t *testing.T, name string) (cert, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func TestCertificatesRequireTLS(t *testing.T) {
	on(t, []string{"postgres", "mariadb"}, func(t *testing.T, d db) { // neither has TLS
		cert, key := selfSigned(t, "app")
		prefer := map[bool]string{false: "?sslmode=prefer", true: "?tls=preferred"}[d.isMySQL]
		own := map[bool]string{false: prefer + "&sslrootcert=" + files{"ca": cert}.write(t, t.TempDir()) + "/ca", true: "?tls=1"}[d.isMySQL]
		for _, c := range []migrate.Connection{
			{URL: d.url + prefer, TLS: migrate.TLS{CA: cert}}, {URL: d.url, TLS: migrate.TLS{Cert: cert, Key: key}}, {URL: d.url + own},
		} {
			r := newRunner(t, "", gooseSet())
			r.connection = c
			if _, err := r.do(t.Context(), migrate.Database.Plan); !problem.IsPending(err) || !strings.Contains(err.Error(), "TLS") {
				t.Errorf("%s: got %v", c.URL, err)
			}
		}
		both := map[bool]string{false: "?ssl=true&sslmode=disable", true: "?useSSL=true&tls=false"}[d.isMySQL]
		newRunner(t, d.url+both, gooseSet()).exits(t, 2, "both disables TLS and requires it")
		socket := map[bool]string{false: "host=/nowhere", true: "u@unix(/nowhere)/db"}[d.isMySQL]
		_, err := migrate.Connection{URL: socket, TLS: migrate.TLS{CA: cert}}.Check(nil)
		contains(t, fmt.Sprint(err), "Unix socket")
	})
}

func TestTLSAndClientCertificates(t *testing.T) {
	t.Parallel()
	serverCert, serverKey := selfSigned(t, "server")
	clientCert, clientKey := selfSigned(t, "app")
	dir := files{"cert": serverCert, "key": serverKey, "ca": clientCert}.write(t, t.TempDir())

	check := func(t *testing.T, engine string, port int, database string) *runner {
		r := newRunner(t, "", gooseSet())
		for _, c := range []struct{ host, mode, ca, cert, want string }{
			{"127.0.0.1", "", clientCert, clientCert, "unknown authority"},
			{"127.0.0.1", "require", clientCert, clientCert, "unknown authority"},
			{"127.0.0.1", "prefer", clientCert, clientCert, "unknown authority"},
			{"127.0.0.1", "disable", serverCert, "", "TLS is disabled, but"},
			{"localhost", "", serverCert, clientCert, "localhost"},
			{"127.0.0.1", "", serverCert, "", "cannot connect"},
			{"127.0.0.1", "disable", "", "", "cannot connect"},
			{"127.0.0.1", "", "", clientCert, ""},
			{"localhost", "verify-ca", serverCert, clientCert, ""},
			{"127.0.0.1", "", serverCert, clientCert, ""},
		} {
			r.connection = migrate.Connection{Engine: engine, Host: c.host, Port: strconv.Itoa(port), Database: database, User: "app", TLS: migrate.TLS{Mode: c.mode, CA: c.ca}}
			if c.cert != "" {
				r.connection.TLS.Cert, r.connection.TLS.Key = c.cert, clientKey
			}
			if _, err := r.do(t.Context(), migrate.Database.Plan); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s, mode %q: got %v, want %q", c.host, c.mode, err, c.want)
			}
		}
		return r
	}
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		files{"hba": "host all postgres all scram-sha-256\nhostssl all app all cert\n"}.write(t, dir)
		server, err := testenv.StartPostgres("ssl=on", "ssl_cert_file="+dir+"/cert", "ssl_key_file="+dir+"/key", "ssl_ca_file="+dir+"/ca", "hba_file="+dir+"/hba")
		must(t, err)
		defer server.Stop()
		must(t, server.Exec("CREATE USER app SUPERUSER"))
		check(t, "postgres", server.Port, "postgres").succeeds(t)
	})
	for name, start := range map[string]func(...string) (*testenv.MySQL, error){"mysql": testenv.StartMySQL, "mariadb": testenv.StartMariaDB} {
		t.Run(name+", read-only at first", func(t *testing.T) {
			t.Parallel()
			server, err := start("--ssl-cert="+dir+"/cert", "--ssl-key="+dir+"/key", "--ssl-ca="+dir+"/ca", "--read-only")
			must(t, err)
			defer server.Stop()
			_, err = server.Admin.Exec("CREATE DATABASE app; CREATE USER app REQUIRE X509; GRANT ALL ON *.* TO app")
			must(t, err)
			r := check(t, "mysql", server.Port, "app")
			r = &runner{connection: r.connection, dir: r.dir}
			wait := r.start(t.Context())
			r.says(t, "the server is read-only")
			_, err = server.Admin.Exec("SET GLOBAL read_only = 0")
			must(t, err)
			must(t, wait())
		})
	}
}
