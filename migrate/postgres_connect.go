package migrate

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3/database"

	"github.com/slipway-k8s/slipway/internal/problem"
)

func postgresEndpoint(c Connection, u address, hide func(...string)) (endpoint, error) {
	mode := c.TLS.mode(u.params["sslmode"])
	settings := maps.Clone(u.params)
	for key, value := range map[string]string{
		"host": c.Host, "port": c.Port, "dbname": c.Database, "user": cmp.Or(c.User, u.user), "sslmode": mode,
	} {
		if value != "" {
			settings[key] = value
		}
	}
	config, err := pgx.ParseConfig(postgresString(u, settings))
	if err != nil {
		if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parseErr.ConnString = "connection"
		}
		return endpoint{}, problem.Invalid("", "%w", err).Fix("a URL looks like postgres://USER:PASSWORD@HOST:5432/DATABASE")
	}
	hide(config.Password)
	config.Password = cmp.Or(c.Password, u.password, config.Password)
	secured := []*tls.Config{config.TLSConfig}
	for _, fallback := range config.Fallbacks {
		secured = append(secured, fallback.TLSConfig)
		if config.ValidateConnect == nil && (fallback.Host != config.Host || fallback.Port != config.Port) {
			config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite // pick the primary among several hosts
		}
	}
	for _, tlsConfig := range secured {
		if err := c.TLS.addTo(tlsConfig); err != nil {
			return endpoint{}, err
		}
	}
	config.DialFunc = dial
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // named statements collide behind a pooler
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "slipway")
	config.RuntimeParams["client_encoding"] = cmp.Or(config.RuntimeParams["client_encoding"], "UTF8")
	// Have the server stop a cancelled statement and say so. A closed socket would leave it running.
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: 2 * time.Second}
	}
	return endpoint{
		address: net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))),
		open:    func(ctx context.Context) (engine, error) { return openPostgres(ctx, config) },
	}, nil
}

// postgresString writes settings over a URL or over libpq's keyword form.
func postgresString(u address, settings map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if u.scheme == "" {
			pairs = append(pairs, key+"='"+strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(settings[key])+"'")
		} else {
			pairs = append(pairs, key+"="+strings.ReplaceAll(url.QueryEscape(settings[key]), "+", "%20"))
		}
	}
	if u.scheme == "" {
		return u.rest + " " + strings.Join(pairs, " ")
	}
	return strings.TrimSuffix("postgres://"+u.rest+"?"+strings.Join(pairs, "&"), "?")
}

func openPostgres(ctx context.Context, config *pgx.ConnConfig) (engine, error) {
	p := &postgres{}
	var err error
	p.pinned, err = pin(ctx, stdlib.GetConnector(*config, stdlib.OptionAfterConnect(func(_ context.Context, conn *pgx.Conn) error {
		p.wire = conn.PgConn()
		return nil
	})))
	if err != nil {
		return nil, err
	}
	rows, err := p.ask(ctx, "SELECT pg_backend_pid(), current_database(), current_setting('transaction_read_only'), array_to_json(current_schemas(false))")
	if err == nil {
		err = json.Unmarshal(rows[0][3], &p.searchPath)
	}
	if err != nil {
		p.close(ctx)
		return nil, err
	}
	p.info = server{
		dialect:  database.DialectPostgres,
		database: string(rows[0][1]),
		readOnly: string(rows[0][2]) == "on",
		// A pooler makes up the process id in its handshake.
		pooled: string(rows[0][0]) != strconv.FormatUint(uint64(p.wire.PID()), 10),
	}
	return p, nil
}
