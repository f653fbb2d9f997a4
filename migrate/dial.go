package migrate

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/slipway-k8s/slipway/internal/problem"
)

const (
	// connectTimeout bounds one attempt, from the name lookup to the first answer.
	connectTimeout = 15 * time.Second
	dialTimeout    = 4 * time.Second
	redialAfter    = 300 * time.Millisecond
)

// dial starts further attempts while the first gets no answer. The kernel
// resends a dropped SYN only after seconds, which would be added to the wait.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 3 * time.Second, Count: 3}}
	type attempt struct {
		conn net.Conn
		err  error
	}
	first, settled := make(chan attempt), make(chan struct{})
	defer close(settled)
	for {
		go func() {
			conn, err := dialer.DialContext(ctx, network, address)
			select {
			case first <- attempt{conn, err}:
			case <-settled:
				if err == nil {
					_ = conn.Close()
				}
			}
		}()
		select {
		case a := <-first:
			return a.conn, a.err
		case <-time.After(redialAfter):
		}
	}
}

func noAnswer(address string) *problem.Problem {
	return problem.Pending("", "no answer from %s", address).
		Fix("check that no NetworkPolicy or firewall blocks the Job's egress to the database and to DNS, and that the host and port are right")
}

// connectProblem words a failure to connect. All are waited out, since a user,
// a password or a certificate may be as late as the server.
func connectProblem(address string, err error) error {
	pgErr, fromPostgres := errors.AsType[*pgconn.PgError](err)
	myErr, fromMySQL := errors.AsType[*mysqldriver.MySQLError](err)
	dnsErr, fromDNS := errors.AsType[*net.DNSError](err)
	timeout, isTimeout := errors.AsType[net.Error](err)
	// pgx tells of each address and TLS mode that it tried, a line each.
	lines := strings.Split(err.Error(), "\n")
	cause, hint := strings.TrimSpace(lines[len(lines)-1]), "check that the database is running, and the connection's host and port"
	switch {
	case fromPostgres && strings.HasPrefix(pgErr.Code, "28"), fromMySQL && myErr.Number == 1045:
		hint = "check the connection's user, password and tls, and that the server admits this client"
	case fromPostgres && pgErr.Code == "3D000", fromMySQL && slices.Contains([]uint16{1044, 1049}, myErr.Number):
		hint = "create the database and grant it to the user; Slipway does neither"
	case fromPostgres && strings.Contains(pgErr.Message, "parameter"):
		hint = "remove that parameter from the URL"
	case fromDNS && dnsErr.IsNotFound:
		cause, hint = "no such host", "check the connection's host, and that its Service exists"
	case errors.As(err, new(*tls.CertificateVerificationError)), errors.As(err, new(x509.UnknownAuthorityError)), strings.Contains(strings.ToLower(cause), "tls"):
		hint = "check connection.tls, and that the host is a name in the server's certificate"
	case errors.Is(err, syscall.ECONNREFUSED):
		cause = "connection refused"
	case isTimeout && timeout.Timeout():
		return noAnswer(address)
	}
	if fromPostgres {
		cause = pgErr.Message
	}
	return problem.Pending("", "cannot connect to %s: %s", address, cause).Fix("%s", hint)
}

func isBroken(err error) bool {
	return errors.As(err, new(net.Error)) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled)
}
