package guess

import (
	"crypto/x509"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

// NamesCRDs matches a path or an address that speaks of CRDs.
var NamesCRDs = lazy.MustCompile(`(?i)crd|custom-resource-def`).MatchString

var databaseName = lazy.MustCompile(`postgres|mysql|mariadb|mongo|cockroach|clickhouse|cassandra|mssql|percona|timescale|yugabyte|` +
	`pgbouncer|spilo|postgis|(^|-)(db|database|pg)($|-)`)

// IsDatabaseName reports whether a Service or an image is named like a database.
func IsDatabaseName(name string) bool { return databaseName.MatchString(name) }

// IsSettings reports whether a file is data, and so no script.
func IsSettings(key string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json", ".toml", ".ini", ".conf", ".cfg", ".properties", ".xml", ".hcl", ".sql",
		".crt", ".key", ".pem"}, path.Ext(key))
}

// FollowsSecret matches an annotation of a pod that changes along with a Secret.
var FollowsSecret = lazy.MustCompile(`(?i)(checksum|hash|sha|digest).*(secret|cert|tls|\bca\b|webhook)|(secret|cert|tls).*(checksum|` +
	`hash)|rollme`).MatchString

// knownCharts are widely used charts that are not named like their API group.
var knownCharts = map[string][]string{
	"monitoring.coreos.com": {"kube-prometheus-stack", "kube-prometheus", "prometheus-operator", "prometheus-operator-crds"},
	"postgresql.cnpg.io":    {"cloudnative-pg"},
	"bitnami.com":           {"sealed-secrets"},
	"argoproj.io":           {"argo-cd", "argo-workflows", "argo-rollouts", "argo-events"},
	"karpenter.k8s.aws":     {"karpenter", "karpenter-crd"},
}

// ChartNames returns what a chart with the CRDs of an API group may be called, such as cert-manager for acme.cert-manager.io.
func ChartNames(group string) []string {
	labels := strings.Split(group, ".")
	if len(labels) < 2 {
		return nil
	}
	first, name := labels[0], labels[len(labels)-2]
	names := []string{name, name + "-crds", name + "-crd", name + "-operator", name + "-controller", name + "-base"}
	if first != name {
		names = append(names, name+"-"+first, name+"-"+first+"-operator", first+"-operator")
	}
	return append(names, knownCharts[group]...)
}

// numbered matches a name with a revision, a version or a time in it.
var numbered = lazy.MustCompile(`[-.](r|v|rev)?\d+($|[-.])`)

// IsVersioned also accepts a name that ends like a digest or a random suffix.
func IsVersioned(name string) bool {
	dash := strings.LastIndex(name, "-")
	suffix := name[dash+1:]
	return numbered.MatchString(name) || timestamp.MatchString(name) ||
		dash >= 0 && len(suffix) >= 5 && strings.ContainsAny(suffix, "0123456789")
}

// IsInstallOnly matches the names of Jobs that charts wrap in "if .Release.IsInstall", which only Helm honours.
var IsInstallOnly = lazy.MustCompile(`(^|-)(init|install|bootstrap)($|-)`).MatchString

// timestamp matches a date with a time of day, or the time since 1970. A date alone is as likely to be a version.
var timestamp = lazy.MustCompile(`(?:^|\D)(` +
	`(?:20)?\d\d[-.]?` + month + `[-.]?[0-3]\d[-.t]?` + clock + `|` +
	`20\d\d-` + month + `-[0-3]\d[-t][0-2]\d|` +
	`(?:[0-3]\d[-.]?` + month + `|` + month + `[-.]?[0-3]\d)[-.]?20\d\d[-.t]?` + clock + `|` +
	`[12]\d{9}(?:\d{3}){0,3})(?:z?$|[-.])`)

const (
	month = `(?:0[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)`
	clock = `[0-2]\d[-.]?[0-5]\d(?:[-.]?[0-5]\d)?`
)

// IsNamedAfterNow passes over a time that is also in an image's tag: that is when the image was built.
func IsNamedAfterNow(name string, programs []Program) bool {
	match := timestamp.FindStringSubmatch(name)
	return match != nil && !slices.ContainsFunc(programs, func(p Program) bool { return strings.Contains(p.Image, match[1]) })
}

// These match a Secret's key, and a Secret's name, that speak of a certificate.
var (
	IsCertificateKey  = lazy.MustCompile(`(?i)(\.crt|\.pem|^cert)$`).MatchString
	IsCertificateName = lazy.MustCompile(`(^|-)(tls|ca|certs?)($|-)`).MatchString
)

// LooksGenerated tells the work of Helm's genCA and genSignedCert from a certificate that somebody
// supplied: subject and issuer are a bare common name, and it is for both servers and clients.
func LooksGenerated(cert *x509.Certificate) bool {
	return len(cert.Subject.Names) <= 1 && len(cert.Issuer.Names) <= 1 &&
		slices.Equal(cert.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth})
}

var keyName = lazy.MustCompile(`(^|\.)key$|key\.pem$`)

// IsPrivateKey goes by the name or the value of a Secret's entry.
func IsPrivateKey(name, value string) bool {
	return value != "" && keyName.MatchString(name) || strings.Contains(value, "PRIVATE KEY-----")
}
