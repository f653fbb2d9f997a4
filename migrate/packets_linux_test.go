package migrate_test

import (
	"database/sql"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/migrate"
)

// inNetworkNamespace runs the test again in a network of its own, and reports whether this is that run.
func inNetworkNamespace(t *testing.T) bool {
	t.Helper()
	const inside = "MIGRATE_IN_NETWORK_NAMESPACE"
	if os.Getenv(inside) == "" {
		cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inside+"=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		process, err := testenv.Start(cmd)
		must(t, err)
		if process.Wait() != 0 {
			t.Fail()
		}
		t.Log(process.Output())
		return false
	}

	setLoopback(t, unix.IFF_UP)
	return true
}

// The network fails during a statement that would run for an hour. Only TCP's own timeouts can end that.
func TestDroppedPacketsFreeTheLockAndAreNoticed(t *testing.T) {
	t.Parallel()
	if !inNetworkNamespace(t) {
		return
	}
	sockets, err := os.MkdirTemp("", "sockets") // t.TempDir is too long for a socket's path
	must(t, err)
	defer os.RemoveAll(sockets)
	files{"hba": "local all all trust\nhost all all all scram-sha-256\n"}.write(t, sockets)
	server, err := testenv.StartPostgres("unix_socket_directories="+sockets, "hba_file="+sockets+"/hba")
	must(t, err)
	defer server.Stop()
	observer, err := sql.Open("pgx", "user=postgres dbname=postgres host="+sockets+" port="+strconv.Itoa(server.Port))
	must(t, err)
	defer observer.Close()
	d := db{DB: observer}

	d.exec(t, "CREATE TABLE pause AS SELECT 3600 AS seconds")
	r := newRunnerOverTables(t, server.URL("postgres"), files{"1_a.sql": up + "SELECT pg_sleep(seconds) FROM pause;"})
	wait := r.start(t.Context())
	d.await(t, sleepers, "1")
	setLoopback(t, 0)
	began := time.Now()
	d.await(t, advisoryLocks, "0")
	t.Logf("the lock was free after %v", time.Since(began).Round(time.Second))
	r.says(t, "no answer from")

	d.exec(t, "UPDATE pause SET seconds = 0")
	setLoopback(t, unix.IFF_UP)
	must(t, wait())
	d.expect(t, gooseVersions, "0 1")
}

func setLoopback(t *testing.T, flags uint16) {
	t.Helper()
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	must(t, err)
	request.SetUint16(flags)
	must(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}

// otherHost gives the loopback interface of the test's own network an address that is not one of loopback.
func otherHost(t *testing.T) string {
	t.Helper()
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo:1")
	must(t, err)
	must(t, request.SetInet4Addr([]byte{192, 0, 2, 1}))
	must(t, unix.IoctlIfreq(socket, unix.SIOCSIFADDR, request))
	return "192.0.2.1"
}

func TestClearTextPasswordStaysOffTheNetwork(t *testing.T) {
	t.Parallel()
	if !inNetworkNamespace(t) {
		return
	}
	host := otherHost(t)
	dir := files{"hba": "host all all all password\n"}.write(t, t.TempDir())
	server, err := testenv.StartPostgres("hba_file=" + dir + "/hba")
	must(t, err)
	defer server.Stop()
	newRunner(t, server.URL("postgres"), gooseSet()).succeeds(t)

	// This stands in for MySQL with PAM: it greets without TLS, and then asks for the clear-text method.
	pam, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer pam.Close()
	go serve(pam, func(conn net.Conn) {
		packet := func(number byte, body string) {
			_, _ = conn.Write(append([]byte{byte(len(body)), 0, 0, number}, body...))
			_, _ = conn.Read(make([]byte, 1024))
		}
		packet(0, "\x0a8.0\x00\x01\x00\x00\x0012345678\x00\x00\x82\x21\x02\x00\x08\x00\x15"+strings.Repeat("\x00", 10)+
			"123456789012\x00mysql_native_password\x00")
		packet(2, "\xfemysql_clear_password\x00")
	})

	for to, url := range map[string]string{
		testenv.Loopback(server.Port): "postgres://postgres:%s@%s/postgres", pam.Addr().String(): "mysql://u:%s@%s/db?allowCleartextPasswords=1",
	} {
		var sent testenv.Buffer
		relay, err := net.Listen("tcp", host+":0")
		must(t, err)
		defer relay.Close()
		go serve(relay, func(client net.Conn) {
			if upstream, err := net.Dial("tcp", to); err == nil {
				defer upstream.Close()
				go func() { _, _ = io.Copy(client, upstream); _ = client.Close() }()
				_, _ = io.Copy(upstream, io.TeeReader(client, &sent))
			}
		})
		r := newRunner(t, fmt.Sprintf(url, server.Password, relay.Addr()), gooseSet())
		r.exits(t, 3, "gets no password", "connection.tls.mode: disable")
		same(t, strings.Contains(sent.String(), server.Password), false)
		r.connection.TLS.Mode = "disable"
		_, _ = r.do(t.Context(), migrate.Database.Plan)
		same(t, strings.Contains(sent.String(), server.Password), true)
	}
}

func serve(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}
