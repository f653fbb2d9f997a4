package engine

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/password"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

const (
	// connectTimeout bounds one attempt, from the name lookup to the first answer.
	connectTimeout = 15 * time.Second
	// probeTimeout bounds a second connection that is made on the way out.
	probeTimeout = 3 * time.Second
)

// Settings is migrate.Connection.
type Settings struct {
	URL, Engine, Host, Port, Database, User, Password, Pooler string
	TLS                                                       TLS
}

// Target is a database that is ready to be tried.
type Target struct {
	Dialect script.Dialect
	// Address is what is dialled first.
	Address string
	// History is the history table, if the URL names one as golang-migrate's may.
	History Table
	// FirstSchema is the first of the search path that the URL sets, if any.
	FirstSchema string
	// OneByOne is golang-migrate's x-multi-statement.
	OneByOne bool
	Warnings []Warning

	url  address
	open func(context.Context) (Session, error)
}

// Warning is about a parameter that does less than it may seem to.
type Warning struct{ Message, Hint string }

var schemes = map[string]script.Dialect{
	"": "", "postgres": script.Postgres, "postgresql": script.Postgres, "mysql": script.MySQL, "mariadb": script.MySQL,
	"pgx": script.Postgres, "pgx4": script.Postgres, "pgx5": script.Postgres, // golang-migrate's drivers
}

// Resolve checks the settings without trying them, and passes hide each secret in them. Dialect is set even on an error.
func Resolve(c Settings, hide func(...string)) (t Target, err error) {
	u, understood := parseAddress(c.URL)
	hide(append(password.Find(c.URL), c.Password, c.TLS.Key, u.password, u.params["sslpassword"])...)
	implied, known := schemes[u.scheme]
	if u.isKeywords {
		implied = script.Postgres
	}
	dialect := cmp.Or(script.Dialect(c.Engine), implied, script.Postgres)
	port, portErr := strconv.ParseUint(cmp.Or(c.Port, "1"), 10, 16)
	switch {
	case !known:
		err = problem.Invalid("", "the URL's scheme is neither postgres nor mysql").Fix("for another engine, use commands without a connection")
	case !understood, !u.namesPlace() && c.Host == "":
		err = notUnderstood()
	case implied != "" && implied != dialect:
		err = problem.Invalid("", "the engine is %s, but the URL is for %s", dialect, implied).Fix("remove connection.engine")
	case portErr != nil || port == 0:
		err = problem.Invalid("", "the connection's port is not a number from 1 to 65535")
	case !slices.Contains([]string{"", "auto", "none", "transaction"}, c.Pooler):
		err = problem.Invalid("", "the pooler %q is unknown", c.Pooler).Fix("use auto, none or transaction")
	case dialect == script.MySQL:
		t, err = mysqlTarget(c, u)
	case dialect != script.Postgres:
		err = problem.Invalid("", "the engine %q is unknown", c.Engine).Fix("use postgres or mysql")
	default:
		t, err = postgresTarget(c, u, hide)
	}
	if name, isParameter := errors.AsType[unsupportedError](err); isParameter && u.mayQuotePassword(string(name)) {
		err = afterPassword()
	}
	t.Dialect, t.History, t.url = dialect, u.historyTable(), u
	return t, err
}

// Open connects. Its error is a problem, and a pending one unless the settings can never work.
func (t Target) Open(ctx context.Context) (Session, error) {
	attempt, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	session, err := t.open(attempt)
	if err != nil {
		return nil, t.explain(attempt, err)
	}
	return session, nil
}

// Answers reports whether the server is still there, even if ctx has ended.
func (t Target) Answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
	defer cancel()
	session, err := t.open(ctx)
	if err == nil {
		session.Close(ctx)
	}
	return err == nil || errors.As(err, new(*pgconn.PgError)) || errors.As(err, new(*mysqldriver.MySQLError))
}

// NoAnswer is the problem of a connection on which nothing comes back.
func (t Target) NoAnswer() *problem.Problem {
	hint := "check that no NetworkPolicy or firewall blocks the Job's egress to the database and to DNS, and that the host and port are right"
	if t.Dialect == script.MySQL && strings.HasSuffix(t.Address, ":5432") {
		hint = "that is PostgreSQL's port: set engine: postgres, or use a postgres:// URL" // each side waits for the other to speak
	}
	return problem.Pending("", "no answer from %s", t.Address).Fix("%s", hint)
}

// explain words a failure to connect. Most are waited out, since a user, a
// password or a certificate may be as late as the server.
func (t Target) explain(ctx context.Context, err error) error {
	pgErr, fromPostgres := errors.AsType[*pgconn.PgError](err)
	myErr, fromMySQL := errors.AsType[*mysqldriver.MySQLError](err)
	dnsErr, fromDNS := errors.AsType[*net.DNSError](err)
	timeout, isTimeout := errors.AsType[net.Error](err)
	// pgx tells of each address and TLS mode that it tried, a line each.
	lines := strings.Split(err.Error(), "\n")
	cause, hint := strings.TrimSpace(lines[len(lines)-1]), "check that the database is running, and the connection's host and port"
	if fromPostgres {
		cause = pgErr.Message
	}
	// A server quotes the user and the database, which may come from a Secret.
	said, fromServer := errors.AsType[problem.Quote](ServerMessage(err))
	said.Text = cause
	switch {
	case errors.Is(err, errClearText):
		return problem.Refused("", "%s gets no password: %w", t.Address, errClearText).
			Fix("turn TLS on at the server; or, if the network is to be trusted, set connection.tls.mode: disable")
	case fromPostgres && strings.HasPrefix(pgErr.Code, "28"), fromMySQL && slices.Contains([]uint16{1045, 1698}, myErr.Number):
		hint = "check the connection's user, password and tls, and that the server admits this client"
	case fromPostgres && pgErr.Code == "3D000", fromMySQL && slices.Contains([]uint16{1044, 1049}, myErr.Number):
		hint = "create the database and grant it to the user; Slipway does neither"
	case fromPostgres && badParameter.MatchString(pgErr.Message), fromMySQL && slices.Contains(badVariable, myErr.Number):
		if t.url.mayQuotePassword(cause) {
			return afterPassword()
		}
		return problem.Invalid("", "%s refuses the connection's parameters: %w", t.Address, said).Fix("remove that parameter from the URL")
	case fromDNS && dnsErr.IsNotFound:
		cause, hint = "no such host", "check the connection's host, and that its Service exists"
	case errors.Is(err, syscall.ECONNREFUSED):
		cause = "connection refused"
	case isTimeout && timeout.Timeout():
		return t.NoAnswer()
	case t.Dialect == script.Postgres && !fromPostgres && greetsLikeMySQL(ctx, t.Address):
		// Trying on would have MySQL block this host for its bad handshakes.
		return problem.Invalid("", "%s is a MySQL server, but the connection is for PostgreSQL", t.Address).Fix("set engine: mysql, or use a mysql:// URL")
	case errors.As(err, new(*tls.CertificateVerificationError)), errors.As(err, new(x509.UnknownAuthorityError)), strings.Contains(strings.ToLower(cause), "tls"):
		hint = "check connection.tls, and that the host is a name in the server's certificate"
	}
	if fromServer {
		return problem.Pending("", "cannot connect to %s: %w", t.Address, said).Fix("%s", hint)
	}
	return problem.Pending("", "cannot connect to %s: %s", t.Address, cause).Fix("%s", hint)
}

func afterPassword() error {
	return problem.Invalid("", "a parameter of the connection that follows its password is refused").
		Fix("if it is a part of the password, quote or escape that; to have the parameter named, put the password last")
}

// badParameter matches how PostgreSQL and PgBouncer refuse one, but not a user or a database of that name.
var badParameter = lazy.MustCompile(`\bparameter "|startup parameter`)

// badVariable is MySQL's errors for a SET, which is what the driver makes of a parameter that it does not know.
var badVariable = []uint16{1064, 1193, 1229, 1231, 1232, 1238}
