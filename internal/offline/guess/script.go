// Package guess holds the heuristics: what names, images, flags and scripts suggest. Nothing that it returns is certain.
// A finding that rests on it is a warning, and inject changes nothing on its word alone.
//
// It reads a script's words, not a grammar, so that it serves for any shell and for a line of Python.
package guess

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Trait is something that a command appears to do.
type Trait uint

// The traits.
const (
	// Waits for something, or tries again.
	Waits Trait = 1 << iota
	// Loops is a wait that is written out, which no mere flag or name suggests.
	Loops
	PollsFile
	// Migrates a database. Bootstraps adds that it makes the first schema, and Checks that it only looks.
	Migrates
	Bootstraps
	Checks
	// ChangesNothing says that all it does about migrations is to look.
	ChangesNothing
	// Queries a table.
	Queries
	// Pings a server, which tells nothing of its schema.
	Pings
	// Seeds a database with rows.
	Seeds
	// OnlyReads the objects that it names.
	OnlyReads
	// NamesStore is a mention of Secrets or ConfigMaps, or of what they hold.
	NamesStore
	// CallsAPI is a mention of the API server's address.
	CallsAPI
	// Serves until it is stopped.
	Serves
	// Stops another container of its pod.
	Stops
	// Ends by itself, after a time or on a signal.
	Ends
	// Touches a file, which another container may watch.
	Touches
)

// Facts are what a text appears to do.
type Facts struct {
	Traits   Trait
	Requests []Request
	Hosts    []Host
	// Names are the wanted names that stand in the text as words.
	Names []string
}

// Has reports whether the text has any of the traits.
func (f Facts) Has(traits Trait) bool { return f.Traits&traits != 0 }

// Add adds the facts of another text.
func (f *Facts) Add(other Facts) {
	f.Traits |= other.Traits
	f.Requests, f.Hosts, f.Names = append(f.Requests, other.Requests...), append(f.Hosts, other.Hosts...), append(f.Names, other.Names...)
}

// AwaitsReady reports whether the text has kubectl wait until an object is ready.
func (f Facts) AwaitsReady() bool {
	return slices.ContainsFunc(f.Requests, func(r Request) bool { return r.Awaited && r.Ready && !r.guessed })
}

// Written returns the names of the Secrets and ConfigMaps that the text may write.
func (f Facts) Written() []string {
	var written []string
	read := map[string]bool{}
	for _, r := range f.Requests {
		switch {
		case r.Resource.Plural != "" && r.Resource != ref.Secret && r.Resource != ref.ConfigMap:
			read[r.Name] = true
		case r.Verb == "get" || r.relabels:
			read[r.Name] = !r.makes
		case r.Verb != "delete":
			written = append(written, r.Name)
		}
	}
	return append(written, slices.DeleteFunc(slices.Clone(f.Names), func(name string) bool { return read[name] })...)
}

// The patterns are for text in lower case.
var traits = []struct {
	trait   Trait
	pattern lazy.Regexp
}{
	{Waits, lazy.MustCompile(`wait|retry|retries|rollout status|dockerize|kubernetes-entrypoint|readiness|\bready\.(py|sh)`)},
	{Waits | Loops, lazy.MustCompile(`(?s)\buntil\b|\b(while|for|foreach)\b.*sleep|\bwhile +!`)},
	{PollsFile, lazy.MustCompile(`(\[|\btest) +(! +)?-[efs] |os\.path\.exists|test-path|(until|while +!) +(cat|ls|stat) `)},
	{Migrates, lazy.MustCompile(`migrat|alembic|flyway|liquibase|goose|dbmate|sqitch|efbundle|drizzle-kit|upgrade --noinput|` +
		`(db|database|schema|ecto)[\W_]?(init|setup|create|prepare|upgrade|update|sync|push|load|apply|bootstrap)|` +
		`(init|setup|create|upgrade|update|load|bootstrap)[\W_]?(db|database|schema)`)},
	{Bootstraps, lazy.MustCompile(`bootstrap|\b(init|initialize|setup|install|baseline)\b|(db|ecto|schema)[\W_]?(create|load|init)|` +
		`(create|init)[\W_]?(db|database|schema)`)},
	{Checks, lazy.MustCompile(`check|status|pending|current|showmigrations|\b(select|list|info|version|validate)\b`)},
	{Queries | Checks, lazy.MustCompile(`\bselect\b.*\bfrom\b|to_regclass|show tables|sql.*\bdescribe `)},
	{Pings, lazy.MustCompile(`pg_isready|(mysql|mariadb-)admin|\bnc -|/dev/tcp/|wait_for_d`)},
	{NamesStore, lazy.MustCompile(`secret|config.?map|\bcm\b|cert|tls|key|token`)},
	{CallsAPI, lazy.MustCompile(`kubernetes\.default|kubernetes_service_host|incluster`)},
	{Seeds, lazy.MustCompile(`seed|loaddata|fixtures`)},
	{OnlyReads, lazy.MustCompile(`\b(verify|inspect|backup|smoke)\b`)},
	{Serves, lazy.MustCompile(`sql.?proxy|auth-proxy|proxysql|proxyv2|linkerd2?.proxy|envoy|pgbouncer|haproxy|oauth2-proxy|` +
		`fluent-?(bit|d)|otelcol|collector|gce-proxy|cloudflared|stunnel|ghostunnel|tailscale|socat|\bdatadog\b|promtail|filebeat|` +
		`_exporter|-exporter|redis-server|vault agent|pgcat|pgpool|daemon off|daprd|dataplane|` +
		`sleep inf|\btail( -\S+| \+?\d+)* -f|port-forward|\b(auto)?ssh .*-l ?\d+:|` +
		`^[\w-]*(proxy|sidecar|-agent|-daemon|tunnel|dind)$`)},
	{Stops, lazy.MustCompile(`/quit|kill\b|killall|[^-]shutdown|linkerd-await|scuttle|kubexit`)},
	{Ends, lazy.MustCompile(`\btrap\b|(^| )timeout +\d|exit.after`)},
	{Touches, lazy.MustCompile(`\btouch |\btrap\b`)},
}

var endless = lazy.MustCompile(`while (true|:) *[;\n]`)

// movesObjects matches a migration of Kubernetes objects, which has no database.
var movesObjects = lazy.MustCompile(`crd|storage.?version|migrate.resource`)

// look matches a whole command that only reports on migrations.
var look = lazy.MustCompile(`[^;\n|&]*(--check|--dry-run|migrat\w*[: ]status|showmigrations|flyway (info|validate))[^;\n|&]*`)

// misleading matches words that are not about what the command does: a flag that turns something off,
// the installing of packages, and a wait for a lock or a promise.
var misleading = lazy.MustCompile(`--(no|skip|disable|without)-[\w-]+|--[\w.-]+=false|\b(pip3?|apt|apt-get|yum|dnf|npm|yarn|bundle|` +
	`gem|composer)( -\S+)* install|lock.?wait|\bawait +(?P<promise>[\w.]+\()`)

// TraitsOf returns the traits of a text, which may be as little as a name.
func TraitsOf(text string) (found Trait) {
	text = misleading.ReplaceAllString(strings.ToLower(text), "$promise")
	for _, t := range traits {
		if t.pattern.MatchString(text) {
			found |= t.trait
		}
	}
	if found&Migrates != 0 && movesObjects.MatchString(text) {
		found &^= Migrates
	}
	if found&Migrates != 0 && look.MatchString(text) && TraitsOf(look.ReplaceAllString(text, ""))&Migrates == 0 {
		found |= ChangesNothing
	}
	if endless.MatchString(text) && !strings.Contains(text, "break") && !strings.Contains(text, "exit") {
		found |= Serves
	}
	return found
}

var (
	comment = lazy.MustCompile(`(?m)(^|\s)#\s.*|^#.*`)
	// message matches an echo whose output goes only to the log.
	message = lazy.MustCompile(`(?m)\becho +(?:"[^"(` + "`" + `\n]*"|'[^'\n]*'|[\w .,:!$/-])* *(;|&&|$)`)
)

// Read returns the facts of a command line or a script.
func Read(text string, wanted func(name string) bool) Facts {
	text = joinLines.Replace(comment.ReplaceAllString(text, ""))
	found := TraitsOf(text)
	// A message does nothing, but in a loop it tells what the loop waits for.
	if quiet := message.ReplaceAllString(text, "echo$1"); quiet != text {
		if text = quiet; found&Loops == 0 {
			found = TraitsOf(text)
		}
	}
	f := Facts{Traits: found, Names: namesIn(text, wanted), Hosts: addressesIn(text), Requests: requestsIn(text)}
	for _, words := range commands(text) {
		if !slices.ContainsFunc(words, isKubectl) {
			f.Hosts = append(f.Hosts, hostArguments(words, f.Has(Migrates|Waits))...)
		}
	}
	f.markAwaited(text)
	return f
}

var jobVariable = lazy.MustCompile(`(?i)(^|_)JOBS?(_NAMES?)?$`)

// ReadVariable returns the facts of an environment variable.
func ReadVariable(name, value string, wanted func(name string) bool) Facts {
	f := Facts{Traits: TraitsOf(name) & (Waits | NamesStore), Names: namesIn(value, wanted), Hosts: addressesIn(value)}
	for item := range strings.SplitSeq(value, ",") {
		// kubernetes-entrypoint writes NAMESPACE:NAME.
		first, second, paired := strings.Cut(strings.TrimSpace(item), ":")
		if paired && strings.HasPrefix(name, "DEPENDENCY_") {
			first = second
		}
		switch {
		case jobVariable.MatchString(name):
			f.Requests = append(f.Requests, awaiting("job", first)...)
		case hostVariable.MatchString(name):
			f.Hosts = append(f.Hosts, markDatabases(hostOf(first, false), name)...)
		}
	}
	return f
}

func namesIn(text string, wanted func(string) bool) []string {
	var names []string
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool {
		return r != '-' && r != '.' && (r < 'a' || r > 'z') && (r < '0' || r > '9')
	}) {
		if wanted(word) {
			names = append(names, word)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

var (
	joinLines = strings.NewReplacer("\\\r\n", " ", "\\\n", " ")
	// unquote also parts the items of a list such as ["a","b"].
	unquote = strings.NewReplacer(`",`, " ", `',`, " ", `"`, "", "'", "", "[", " ", "]", " ")
)

// commands splits a text into the words of each command. What stands in
// parentheses is a command of its own, and one unknown word of the one around it.
func commands(text string) [][]string {
	var done [][]string
	open := [][]string{nil}
	text = unquote.Replace(text) + "\n"
	for {
		i := strings.IndexAny(text, "\n;|&`()")
		if i < 0 {
			return append(done, open...)
		}
		last := len(open) - 1
		open[last] = append(open[last], strings.Fields(text[:i])...)
		switch mark := text[i]; {
		case mark == '(':
			open = append(open, nil)
		case mark == ')' && last > 0:
			done, open = append(done, open[last]), open[:last]
		case len(open[last]) > 0:
			done, open[last] = append(done, open[last]), nil
		}
		text = text[i+1:]
	}
}
