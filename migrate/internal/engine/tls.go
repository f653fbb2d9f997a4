package engine

import (
	"crypto/tls"
	"crypto/x509"
	"slices"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// TLS is migrate.TLS.
type TLS struct{ Mode, CA, Cert, Key string }

// modes are PostgreSQL's, from the weakest. The empty one is the driver's default.
var modes = []string{"", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"}

func requiresTLS(mode string) bool {
	return slices.Index(modes, mode) >= slices.Index(modes, "require")
}

// strongest returns the mode that a URL asks for, which may do so with several parameters.
func strongest(asked []string) (string, error) {
	if slices.ContainsFunc(asked, func(mode string) bool { return !slices.Contains(modes, mode) }) {
		return "", unknownMode()
	}
	mode := slices.MaxFunc(append(asked, ""), func(a, b string) int { return slices.Index(modes, a) - slices.Index(modes, b) })
	if requiresTLS(mode) && slices.Contains(asked, "disable") {
		return "", problem.Invalid("", "the connection's URL both disables TLS and requires it").Fix("remove one of those parameters")
	}
	return mode, nil
}

func unknownMode() error {
	return problem.Invalid("", "the connection's TLS mode (such as sslmode or tls) is unknown").
		Fix("set connection.tls.mode to disable, prefer, require, verify-ca or verify-full")
}

// mode returns the mode to use. Any certificate requires TLS, and a CA is checked against. The field wins over the URL.
func (t TLS) mode(fromURL ...string) (mode string, err error) {
	if mode = t.Mode; mode == "" {
		mode, err = strongest(fromURL)
	}
	switch {
	case err != nil:
		return "", err
	case !slices.Contains(modes, mode):
		return "", unknownMode()
	case !t.hasCertificates():
		return mode, nil
	case mode == "disable":
		return "", problem.Invalid("", "TLS is disabled, but the connection has a CA or a client certificate").
			Fix("remove those, or remove what disables TLS: connection.tls.mode, or the URL's parameter")
	case t.CA != "" && mode == "":
		return "verify-full", nil
	case t.CA != "":
		return strongest([]string{mode, "verify-ca"})
	}
	return strongest([]string{mode, "require"})
}

func (t TLS) hasCertificates() bool { return t.CA+t.Cert+t.Key != "" }

func noTLSOnSocket() error {
	return problem.Invalid("", "the connection has a CA or a client certificate, but leads to a Unix socket, which has no TLS").
		Fix("remove connection.tls, or give a host")
}

// addTo adds the certificates to a config, if there is one. Bad ones are waited out like a wrong password.
func (t TLS) addTo(config *tls.Config) error {
	if config == nil {
		return nil
	}
	if t.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(t.CA)) {
			return problem.Pending("", "connection.tls.ca holds no PEM certificate").Fix("to read one from a file, write {file: PATH}")
		}
	}
	if t.Cert != "" || t.Key != "" {
		pair, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key))
		if err != nil {
			return problem.Pending("", "connection.tls.cert and key are not a key pair: %w", err).Fix("give both, as PEM")
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return nil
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
	}
	return config, t.addTo(config)
}
