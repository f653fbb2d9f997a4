package engine

import (
	"cmp"
	"context"
	"crypto/tls"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// libpqOnly holds the parameters that libpq acts on itself, and that pgx would send to the server as settings.
type libpqOnly map[string]string

var (
	libpqApplied = []string{
		"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout",
		"hostaddr", "fallback_application_name", "ssl_min_protocol_version", "ssl_max_protocol_version",
	}
	// These change nothing here: there is no GSSAPI or TLS compression, and of several hosts the primary is chosen.
	libpqIgnored = []string{"gssencmode", "gsslib", "gssdelegation", "sslcompression", "load_balance_hosts"}
	// Going on without one of these would make the connection less safe than was asked, or another kind.
	libpqRefused = []string{
		"sslcrl", "sslcrldir", "requirepeer", "requiressl", "replication", "sslkeylogfile", "scram_client_key", "scram_server_key",
		"oauth_issuer", "oauth_client_id", "oauth_client_secret", "oauth_scope",
	}
)

// takeLibpq moves those parameters out of the settings for the server.
func takeLibpq(settings map[string]string) (libpqOnly, error) {
	taken := libpqOnly{}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		switch {
		case slices.Contains(libpqRefused, key) && slices.Contains([]string{"", "0", "false", "off", "no"}, settings[key]):
			delete(settings, key) // it asks for nothing
		case slices.Contains(libpqRefused, key):
			return nil, unsupported(key)
		case key == "gssencmode" && settings[key] == "require":
			return nil, unsupported("gssencmode=require")
		case slices.Contains(libpqApplied, key), slices.Contains(libpqIgnored, key):
			taken[key] = settings[key]
			delete(settings, key)
		}
	}
	return taken, nil
}

// unsupportedError is the name of a parameter.
type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }

func unsupported(parameter string) error {
	return problem.Invalid("", "the connection's parameter %w is not supported", unsupportedError(parameter)).
		Fix("remove it, or give the connection as separate fields; connection.tls sets how it is secured")
}

func (l libpqOnly) applyTo(config *pgx.ConnConfig) error {
	d, err := l.dialer()
	if err != nil {
		return err
	}
	config.DialFunc = d.dial
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], l["fallback_application_name"], "slipway")
	hosts := []string{config.Host}
	for _, fallback := range config.Fallbacks {
		hosts = append(hosts, fallback.Host)
	}
	if l["hostaddr"] != "" {
		hosts, addresses := slices.Compact(hosts), strings.Split(l["hostaddr"], ",")
		if len(hosts) != len(addresses) {
			return problem.Invalid("", "the connection has %d hosts, but hostaddr has %d", len(hosts), len(addresses)).Fix("give one address for each host")
		}
		lookUp := config.LookupFunc
		config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
			return lookUp(ctx, cmp.Or(addresses[slices.Index(hosts, host)], host)) // the name is still the one that TLS checks
		}
	}
	return nil
}

func (l libpqOnly) dialer() (dialer, error) {
	d := newDialer()
	if l["keepalives_idle"]+l["keepalives_interval"]+l["keepalives_count"] != "" {
		d.userTimeout = 0 // it would override them
	}
	for _, option := range []struct {
		key string
		set func(n int)
	}{
		{"keepalives", func(n int) { d.keepAlive.Enable = n != 0 }},
		{"keepalives_idle", func(n int) { d.keepAlive.Idle = time.Duration(n) * time.Second }},
		{"keepalives_interval", func(n int) { d.keepAlive.Interval = time.Duration(n) * time.Second }},
		{"keepalives_count", func(n int) { d.keepAlive.Count = n }},
		{"tcp_user_timeout", func(n int) { d.userTimeout = time.Duration(n) * time.Millisecond }},
	} {
		if l[option.key] == "" {
			continue
		}
		n, err := strconv.ParseUint(l[option.key], 10, 31)
		if err != nil {
			return d, problem.Invalid("", "the connection's parameter %s is not a whole number", option.key)
		}
		option.set(int(n))
	}
	return d, nil
}

var tlsVersions = map[string]uint16{"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}

// limitVersions applies the bounds on TLS versions to a config, if there is one.
func (l libpqOnly) limitVersions(config *tls.Config) error {
	var bounds [2]uint16
	for i, key := range []string{"ssl_min_protocol_version", "ssl_max_protocol_version"} {
		var known bool
		if bounds[i], known = tlsVersions[strings.ToLower(l[key])]; !known {
			return problem.Invalid("", "the connection's parameter %s names no TLS version", key).Fix("use TLSv1.2 or TLSv1.3")
		}
	}
	if config != nil {
		config.MinVersion, config.MaxVersion = bounds[0], bounds[1]
	}
	return nil
}
