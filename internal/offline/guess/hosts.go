package guess

import (
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

// Host is a Service that a command may connect to.
type Host struct {
	// Namespace is empty for the pod's own. For a database outside the cluster, Service is its whole name.
	Namespace, Service string
	// OnlyResolved says that the command looks the name up, and needs no answer from a pod.
	OnlyResolved bool
	// Database says that the words around the address are those of a database.
	Database bool
	// Link says that it is a web address, and that no command is seen to fetch it.
	Link bool
}

var (
	hostVariable = lazy.MustCompile(`(?i)(^|[_.])(PG|DB)?(HOST|HOSTNAME|ADDR|ADDRESS|SERVER|ENDPOINT|SEED)S?$|(^DEPENDENCY|POSTGRES|` +
		`SQL|DB|DATABASE)_SERVICE(_NAME)?$`)
	address = lazy.MustCompile(`(\w*)://(?:[^@/\s]*@)?([a-z][a-z0-9.-]*)|` + // a URL
		`(?:^|[\s=,("'])([a-z][a-z0-9.-]*)(?::|["'], *)\d{2,5}\b|` + // with a port
		`/dev/tcp/([a-z][a-z0-9.-]*)|` +
		// a connection string or a settings file
		`(?:^|[\s;"'(._{,])(?i:(?:pg)?host|hostname|server|data source)"?(?: *= *|: *)["']?(?:tcp:)?([a-z][a-z0-9.-]*)`)
	hostFlag = lazy.MustCompile(`^(-h|-H|-ComputerName|--?([a-z]+[.-])?(host|hostname|server|endpoint))$`)
	hostName = lazy.MustCompile(`^[a-z][a-z0-9.-]*$`)

	// clients take the host with a flag, dialers as any argument, and resolvers only look it up.
	clients = []string{"psql", "pg_isready", "createdb", "mysql", "mysqladmin", "mariadb", "mariadb-admin", "redis-cli", "mongo",
		"mongosh"}
	dialers = []string{"nc", "ncat", "netcat", "telnet", "curl", "wget", "cqlsh", "wait-for", "wait-for.sh", "wait-for-it",
		"wait-for-it.sh", "Test-NetConnection"}
	resolvers = []string{"nslookup", "getent", "dig"}
)

var podName = lazy.MustCompile(`^(.+)-\d+$`)

// hostOf reads NAME, NAME.NAMESPACE, and NAME.NAMESPACE.svc with any suffix, each with a pod's name before it or without.
func hostOf(name string, onlyResolved bool) []Host {
	labels := append(strings.Split(name, "."), "", "", "")
	if pod := podName.FindStringSubmatch(labels[0]); labels[3] == "svc" ||
		pod != nil && labels[2] != "svc" && strings.HasPrefix(labels[1], pod[1]) {
		labels = labels[1:]
	}
	switch {
	case !hostName.MatchString(name):
		return nil
	case labels[2] != "" && labels[2] != "svc":
		return []Host{{Service: name}}
	}
	return []Host{{Namespace: labels[1], Service: labels[0], OnlyResolved: onlyResolved}}
}

var databaseWords = lazy.MustCompile(`(?i)sql|postgres|^pg|mariadb|mongo|jdbc:|(^|[_.-])(db|database)`)

// markDatabases marks the hosts if the text that they came from is about a database.
// Of those outside the cluster it keeps only databases, which tie a migration to its workloads.
func markDatabases(hosts []Host, text string) []Host {
	for i := range hosts {
		hosts[i].Database = databaseWords.MatchString(text)
	}
	return slices.DeleteFunc(hosts, func(h Host) bool { return !h.Database && strings.Contains(h.Service, ".") })
}

func addressesIn(text string) []Host {
	var hosts []Host
	fetches := strings.Contains(text, "curl") || strings.Contains(text, "wget")
	for _, match := range address.FindAllStringSubmatch(text, -1) {
		for _, host := range markDatabases(hostOf(strings.Join(match[2:], ""), false), match[1]) {
			host.Link = strings.HasPrefix(match[1], "http") && !fetches
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// hostArguments believes --host of an unknown program only if told to: it also names a certificate's subject.
func hostArguments(words []string, anyProgram bool) []Host {
	var hosts []Host
	// about collects the words that tell what the hosts are.
	var about string
	var dials, resolves bool
	for i, word := range words {
		flag, value, _ := flagAt(words, i)
		switch program := path.Base(word); {
		case anyProgram && hostFlag.MatchString(flag):
			hosts, about = append(hosts, hostOf(value, false)...), about+flag
		case anyProgram && strings.HasPrefix(word, "-h"):
			hosts = append(hosts, hostOf(word[2:], false)...)
		case dials || resolves:
			name, _, _ := strings.Cut(word, "/")
			hosts = append(hosts, hostOf(name, resolves)...)
		default:
			if slices.Contains(clients, program) {
				anyProgram, about = true, program
			}
			dials, resolves = slices.Contains(dialers, program), slices.Contains(resolvers, program)
		}
	}
	return markDatabases(hosts, about)
}
