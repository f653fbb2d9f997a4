package migrate

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"net"
	"net/url"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/pressly/goose/v3/database"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// mysqlModes translates the ways in which MySQL's URLs ask for TLS.
var mysqlModes = map[string]string{
	"false": "disable", "disabled": "disable", "preferred": "prefer", "skip-verify": "require", "required": "require",
	"verify_ca": "verify-ca", "true": "verify-full", "verify_identity": "verify-full",
}

func mysqlEndpoint(c Connection, u address, hide func(...string)) (endpoint, error) {
	params, mode := url.Values{}, ""
	for key, value := range u.params {
		if oneOf(key, "tls", "ssl", "sslmode", "ssl-mode", "ssl_mode") {
			mode = cmp.Or(mysqlModes[strings.ToLower(value)], strings.ToLower(value))
		} else {
			params.Set(key, value)
		}
	}
	dsn := cmp.Or(u.rest, "/") // with no scheme, it is the driver's own form
	if u.scheme != "" {
		host, name, _ := strings.Cut(u.rest, "/")
		if !strings.HasSuffix(u.rest[:len(host)], ")") {
			host = "tcp(" + host + ")"
		}
		dsn = host + "/" + name + "?" + params.Encode()
	}
	config, err := mysqldriver.ParseDSN(dsn)
	if err != nil {
		// The driver's message may quote part of a password.
		return endpoint{}, problem.Invalid("", "the connection's URL or one of its parameters cannot be parsed").
			Fix("a URL looks like mysql://USER:PASSWORD@HOST:3306/DATABASE")
	}
	hide(config.Passwd)
	config.User, config.Passwd = cmp.Or(c.User, u.user, config.User), cmp.Or(c.Password, u.password, config.Passwd)
	if config.DBName = cmp.Or(c.Database, config.DBName); config.DBName == "" {
		return endpoint{}, problem.Invalid("", "the connection names no database").Fix("set connection.database, or end the URL with /DATABASE")
	}
	if config.Net != "unix" || c.Host != "" {
		host, port, _ := net.SplitHostPort(config.Addr)
		host = cmp.Or(c.Host, host)
		config.Net, config.Addr = "tcp", net.JoinHostPort(host, cmp.Or(c.Port, port, "3306"))
		mode = cmp.Or(c.TLS.mode(cmp.Or(mode, mysqlModes[config.TLSConfig])), "prefer")
		if config.TLS, err = mysqlTLS(c.TLS, mode, host); err != nil {
			return endpoint{}, err
		}
		config.TLSConfig, config.AllowFallbackToPlaintext = "", mode == "prefer"
	}
	config.MultiStatements, config.InterpolateParams = true, true
	config.DialFunc, config.Logger = dial, &mysqldriver.NopLogger{}
	return endpoint{
		address: config.Addr,
		open:    func(ctx context.Context) (engine, error) { return openMySQL(ctx, config) },
	}, nil
}

// mysqlTLS gives the modes the meaning that they have for PostgreSQL.
func mysqlTLS(t TLS, mode, host string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, InsecureSkipVerify: mode != "verify-full"} //nolint:gosec // the user's choice
	switch mode {
	case "disable":
		return nil, nil
	case "verify-ca":
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, cert := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(cert)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	case "prefer", "require", "verify-full":
	default:
		return nil, problem.Invalid("", "the TLS mode %q is unknown", mode).Fix("set connection.tls.mode")
	}
	return config, t.addTo(config)
}

func openMySQL(ctx context.Context, config *mysqldriver.Config) (engine, error) {
	connector, err := mysqldriver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	m := &mysql{}
	if m.pinned, err = pin(ctx, connector); err != nil {
		return nil, err
	}
	var name sql.NullString
	var readOnly string
	// A privileged user may write to a replica, so the server is asked rather than tried.
	if err := m.QueryRowContext(ctx, "SELECT DATABASE(), @@global.read_only").Scan(&name, &readOnly); err != nil {
		m.close(ctx)
		return nil, err
	}
	m.info = server{dialect: database.DialectMySQL, database: name.String, readOnly: !oneOf(readOnly, "0", "OFF")}
	return m, nil
}
