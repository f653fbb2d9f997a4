package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

func postgresTarget(c Settings, u address, hide func(...string)) (Target, error) {
	mode, err := postgresMode(c.TLS, u)
	if err != nil {
		return Target{}, err
	}
	config, libpq, err := postgresConfig(c, u, mode)
	if err != nil {
		return Target{}, err
	}
	hide(config.Password)
	config.Password = cmp.Or(c.Password, u.password, config.Password)
	first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	for _, try := range append([]*pgconn.FallbackConfig{first}, config.Fallbacks...) {
		switch {
		case !hostName.MatchString(try.Host):
			return Target{}, notUnderstood()
		case try.TLSConfig == nil && c.TLS.hasCertificates():
			return Target{}, noTLSOnSocket()
		case config.ValidateConnect == nil && (try.Host != config.Host || try.Port != config.Port):
			config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite // pick the primary among several hosts
		}
		if err := cmp.Or(libpq.limitVersions(try.TLSConfig), c.TLS.addTo(try.TLSConfig)); err != nil {
			return Target{}, err
		}
	}
	if mode != "disable" {
		config.AfterNetConnect = guardPassword
	}
	if err := libpq.applyTo(config); err != nil {
		return Target{}, err
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // named statements collide behind a pooler
	config.StatementCacheCapacity, config.DescriptionCacheCapacity = 0, 0
	config.RuntimeParams["client_encoding"] = cmp.Or(config.RuntimeParams["client_encoding"], "UTF8")
	// Have the server stop a cancelled statement and say so. A closed socket would leave it running.
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: 2 * time.Second}
	}
	hostaddr, _, _ := strings.Cut(libpq["hostaddr"], ",")
	t := Target{
		Address:     net.JoinHostPort(cmp.Or(hostaddr, config.Host), strconv.Itoa(int(config.Port))),
		FirstSchema: u.firstSchema(),
		OneByOne:    u.isSet("x-multi-statement"),
		open:        func(ctx context.Context) (Session, error) { return openPostgres(ctx, config, c.Pooler) },
	}
	if u.isSet("x-no-lock") {
		t.Warnings = append(t.Warnings, Warning{"x-no-lock is for MySQL alone, as in golang-migrate, so the lock is taken", "behind a pooler, see connection.pooler"})
	}
	if u.jdbc && u.params["ssl"] == "true" && mode == "require" && c.TLS.Mode+u.params["sslmode"] == "" {
		t.Warnings = append(t.Warnings, Warning{"ssl=true encrypts, but unlike in JDBC it does not check the server's certificate", "set connection.tls.mode: verify-full"})
	}
	return t, nil
}

// postgresMode takes in the URL's and the environment's own ways to ask for TLS.
func postgresMode(t TLS, u address) (string, error) {
	asked := []string{u.params["sslmode"]}
	if ssl, isGiven := u.params["ssl"]; isGiven {
		isOn, err := strconv.ParseBool(ssl)
		if asked = append(asked, map[bool]string{true: "require", false: "disable"}[isOn]); err != nil {
			return "", unknownMode()
		}
	}
	if len(asked) == 1 && asked[0] == "" {
		asked[0] = os.Getenv("PGSSLMODE")
	}
	ca, cert := u.params["sslrootcert"], u.params["sslcert"]
	if cmp.Or(t.Mode, asked[0], asked[len(asked)-1]) != "disable" { // the environment's files may be for another connection
		ca, cert = cmp.Or(ca, os.Getenv("PGSSLROOTCERT")), cmp.Or(cert, os.Getenv("PGSSLCERT"))
	}
	t.CA, t.Cert = cmp.Or(t.CA, ca), cmp.Or(t.Cert, cert)
	return t.mode(asked...)
}

func postgresConfig(c Settings, u address, mode string) (*pgx.ConnConfig, libpqOnly, error) {
	settings := maps.Clone(u.params)
	delete(settings, "ssl")
	if strings.EqualFold(settings["client_encoding"], "auto") { // libpq would take the locale's, and the files are UTF-8
		delete(settings, "client_encoding")
	}
	for key, value := range map[string]string{
		"host": c.Host, "port": c.Port, "dbname": c.Database, "user": cmp.Or(c.User, u.user), "sslmode": mode,
	} {
		if value != "" {
			settings[key] = value
		}
	}
	config, err := pgx.ParseConfig(postgresString(u, settings))
	if err != nil {
		return nil, nil, badSetting(err, settings)
	}
	libpq, err := takeLibpq(config.RuntimeParams)
	switch {
	case c.Host != "":
		delete(libpq, "hostaddr")
	case libpq["hostaddr"] != "" && !u.namesHost():
		c.Host = libpq["hostaddr"]
		return postgresConfig(c, u, mode)
	}
	return config, libpq, err
}

// badSetting names no more than a parameter, since pgx's own message may quote any part of the URL.
func badSetting(err error, settings map[string]string) error {
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parseErr.ConnString = ""
	}
	for _, key := range []string{"connect_timeout", "target_session_attrs", "channel_binding", "require_auth", "service", "sslcertmode"} {
		if settings[key] != "" && strings.Contains(err.Error(), key) {
			return problem.Invalid("", "the connection's parameter %s is not valid", key).Fix("correct it, or remove it")
		}
	}
	if strings.Contains(err.Error(), "failed to configure TLS") {
		return problem.Invalid("", "the files of the connection's sslrootcert, sslcert and sslkey cannot be used").
			Fix("mount them in the Job, or give their content in connection.tls")
	}
	return notUnderstood()
}

// postgresString writes settings over a URL's hosts and path.
func postgresString(u address, settings map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		pairs = append(pairs, key+"="+strings.ReplaceAll(url.QueryEscape(settings[key]), "+", "%20"))
	}
	return strings.TrimSuffix("postgres://"+u.rest+"?"+strings.Join(pairs, "&"), "?")
}

func openPostgres(ctx context.Context, config *pgx.ConnConfig, pooler string) (Session, error) {
	p := &postgres{}
	config = config.Copy()
	config.OnNotice = p.onNotice
	var err error
	p.pinned, err = pin(ctx, stdlib.GetConnector(*config, stdlib.OptionAfterConnect(func(_ context.Context, conn *pgx.Conn) error {
		p.conn, p.wire = conn, conn.PgConn()
		return nil
	})))
	if err != nil {
		return nil, err
	}
	var pid uint32
	var readOnly string
	err = p.conn.QueryRow(ctx, "SELECT pg_backend_pid(), current_database(), current_setting('transaction_read_only'), current_schemas(false)").
		Scan(&pid, &p.info.Database, &readOnly, &p.info.SearchPath)
	if err != nil {
		p.Close(ctx)
		return nil, err
	}
	p.info.Dialect, p.info.ReadOnly = script.Postgres, readOnly == "on"
	// A proxy makes up the process id in its handshake. Only the user knows whether it shares sessions.
	proxied := pid != p.wire.PID()
	p.info.Pooled = pooler == "transaction" || proxied && pooler != "none"
	return p, nil
}
