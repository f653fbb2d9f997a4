package guess

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Request is something that a command asks of the API server.
type Request struct {
	// Verb is as RBAC has it.
	Verb     string
	Resource ref.Resource
	// Namespace is empty for the pod's own. Name and Selector may both be empty.
	Namespace, Name, Selector string
	// Awaited says that the command cannot go on without the object, and Ready that it must be ready or complete too.
	Awaited, Ready bool
	// guessed marks what was read from the arguments of an unknown program.
	guessed bool
	// relabels marks a patch that leaves the object's contents alone.
	relabels bool
	// makes says that the text may also make the object.
	makes bool
}

var (
	rbacVerbs = map[string]string{
		"get": "get", "describe": "get", "wait": "get", "status": "get", "logs": "get",
		"create": "create", "apply": "create", "replace": "update", "delete": "delete",
		"patch": "patch", "label": "patch", "annotate": "patch", "restart": "patch", "scale": "patch",
	}
	shortNames = map[string]string{
		"deploy": "deployment", "sts": "statefulset", "ds": "daemonset", "po": "pod", "svc": "service",
		"cm": "configmap", "sa": "serviceaccount", "endpoints": "service", "ep": "service", "ns": "namespace",
		"pvc": "persistentvolumeclaim", "crd": "customresourcedefinition", "crds": "customresourcedefinition",
		"job.batch": "job", "deployment.apps": "deployment", "statefulset.apps": "statefulset", "daemonset.apps": "daemonset",
		"certificate": "certificates.cert-manager.io", "certificates": "certificates.cert-manager.io",
	}
	flagsWithValues = []string{"-n", "--namespace", "-l", "--selector", "-o", "--output", "-f", "--filename", "-p", "--patch",
		"--for", "--timeout", "--request-timeout", "--field-selector", "--context", "--kubeconfig", "--type", "--token", "--server"}
)

func resourceOf(word string) (ref.Resource, bool) {
	resource, err := ref.ParseResource(cmp.Or(shortNames[strings.ToLower(word)], word))
	return resource, err == nil && (resource.Kind != "" || resource.Group != "")
}

// parseFlags parts a kubectl command line into its flags and the rest.
func parseFlags(words []string) (flags map[string]string, rest []string) {
	flags = map[string]string{}
	for i := 0; i < len(words); i++ {
		switch name, value, joined := flagAt(words, i); {
		case strings.ContainsAny(words[i], "<>"):
			return flags, rest
		case !strings.HasPrefix(name, "-"):
			rest = append(rest, words[i])
		case len(name) > 2 && name[1] == 'l':
			flags["-l"] = words[i][2:]
		case joined:
			flags[name] = value
		case slices.Contains(flagsWithValues, name):
			flags[name] = value
			i++
		}
	}
	return flags, rest
}

func isKubectl(word string) bool {
	return slices.Contains([]string{"kubectl", "kubectl.exe", "oc"}, path.Base(word))
}

func kubectl(words []string) (requests []Request, found bool) {
	at := slices.IndexFunc(words, isKubectl)
	if at < 0 {
		return nil, false
	}
	flags, rest := parseFlags(words[at+1:])
	for len(rest) > 0 && rbacVerbs[rest[0]] == "" {
		rest = rest[1:]
	}
	if len(rest) == 0 {
		return nil, true
	}
	r := Request{Verb: rbacVerbs[rest[0]], Namespace: cmp.Or(flags["-n"], flags["--namespace"]),
		Selector: cmp.Or(flags["-l"], flags["--selector"])}
	if strings.Contains(r.Namespace, "$") {
		r.Namespace = ""
	}
	r.relabels = rest[0] == "label" || rest[0] == "annotate"
	if _, name, named := strings.Cut(flags["--field-selector"], "metadata.name="); named {
		name, _, _ = strings.Cut(name, ",")
		rest = append(rest, name)
	}
	waits := rest[0] == "wait" || rest[0] == "status"
	r.Awaited = r.Verb == "get" && flags["--for"] != "delete"
	r.Ready = waits && flags["--for"] != "create" || strings.Contains(flags["-o"]+flags["--output"], "status")
	bare := true
	for _, word := range rest[1:] {
		kind, name, joined := strings.Cut(word, "/")
		if resource, known := resourceOf(kind); known && (joined || r.Resource == ref.Resource{}) {
			r.Resource = resource
		} else {
			name = word
		}
		if r.Name = name; name != "" {
			requests, bare = append(requests, r), false
		}
	}
	if bare {
		requests = append(requests, r)
	}
	return requests, true
}

var (
	// waitArgument matches k8s-wait-for's "job-wr NAME", flags such as "--job-name NAME", and their like.
	waitArgument = lazy.MustCompile(`^(?:--?(?:wait-(?:for-)?)?)?(job|pod|service|deployment|statefulset)s?(?:-wr|-we|-name)?$`)
	apiPath      = lazy.MustCompile(`(?:^|/)(job|deployment|statefulset|secret|configmap)s?/([a-z0-9][a-z0-9.-]*)(?:$|[/?])`)
)

// waitArguments returns the objects that a program other than kubectl would wait for, if it waits.
func waitArguments(words []string) []Request {
	var requests []Request
	for i, word := range words {
		if words[0] == "echo" || words[0] == "printf" {
			break
		}
		flag, value, _ := flagAt(words, i)
		if value == "-l" && i+2 < len(words) {
			value += words[i+2]
		}
		if match := waitArgument.FindStringSubmatch(flag); match != nil {
			requests = append(requests, awaiting(match[1], value)...)
		} else if match := apiPath.FindStringSubmatch(word); match != nil && (match[0] == word || strings.Contains(word, "/namespaces/")) {
			requests = append(requests, awaiting(match[1], match[2])...)
		}
	}
	return requests
}

func awaiting(kind, name string) []Request {
	resource, _ := resourceOf(kind)
	r := Request{Verb: "get", Resource: resource, Name: name, Awaited: true, Ready: true, guessed: true}
	if selector, ok := strings.CutPrefix(name, "-l"); ok {
		r.Name, r.Selector = "", selector
	}
	return []Request{r}
}

// clientCall matches a read through Kubernetes' client for Python.
var clientCall = lazy.MustCompile(`read_namespaced_(job|deployment|secret)(?:_status)?\((?:name *= *)?["']?([a-z0-9][a-z0-9.-]*)["']? *,`)

// requestsIn returns what the commands of a text ask of the API server.
func requestsIn(text string) []Request {
	var all []Request
	lines := commands(text)
	for i, words := range lines {
		requests, found := kubectl(words)
		if !found {
			requests = waitArguments(words)
		} else if len(requests) == 1 && requests[0].Name+requests[0].Selector == "" && i+1 < len(lines) {
			// grep picks a name from the list.
			if _, rest := parseFlags(lines[i+1]); len(rest) == 2 && rest[0] == "grep" {
				requests[0].Name = rest[1]
			}
		}
		all = append(all, requests...)
	}
	for _, match := range clientCall.FindAllStringSubmatch(text, -1) {
		all = append(all, awaiting(match[1], match[2])...)
	}
	return all
}

var (
	// tolerant matches a statement that goes on without its object, and untilGone one that waits for it to go.
	tolerant  = lazy.MustCompile(`--ignore-not-found|\|\| *(true|:|echo|kubectl)`)
	untilGone = lazy.MustCompile(`\bwhile +[\w/]*kubectl\b[^|]*$`)
	// guard matches a test for an object. What follows ifFound runs only where the object is.
	guard    = lazy.MustCompile(`\bif +(! *)?\S*kubectl\b.* (get|describe) |\|\| *exit 0`)
	ifFound  = lazy.MustCompile(`\bif +[\w/]*kubectl\b`)
	loop     = lazy.MustCompile(`\b(while|until|for)\b`)
	branches = lazy.MustCompile(`\bif |\|\|`)
	// declaration matches a name in a manifest.
	declaration = lazy.MustCompile(`\bname\\?"?: *\\?["']?([a-z0-9][a-z0-9.-]*)`)
	// httpWrite matches a write to the API without kubectl.
	httpWrite = lazy.MustCompile(`POST|PUT|PATCH|\.(post|put|patch)\(|(create|replace|patch)_namespaced|--data|--post|curl.* -d `)
)

// dispensable returns the objects that a text can do without, as requests with only a resource and a name.
func dispensable(text string, loops bool) map[Request]bool {
	found := map[Request]bool{}
	var inLoop, inBranch bool
	for statement := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == ';' }) {
		// In a loop, a test is how the text waits.
		inLoop = inLoop || loops && loop.MatchString(statement)
		guards := !inLoop && guard.MatchString(statement)
		word := strings.TrimSpace(statement)
		inBranch = guards && ifFound.MatchString(statement) || inBranch && word != "fi" && !strings.HasPrefix(word, "else")
		if guards || inBranch || untilGone.MatchString(statement) || !loops && tolerant.MatchString(statement) {
			for _, r := range requestsIn(statement) {
				found[Request{Resource: r.Resource, Name: r.Name}] = true
			}
		}
	}
	return found
}

// markAwaited settles what only the whole text tells.
func (f *Facts) markAwaited(text string) {
	if !f.Has(Waits) {
		f.Requests = slices.DeleteFunc(f.Requests, func(r Request) bool { return r.guessed })
	}
	made, writes := map[string]bool{}, httpWrite.MatchString(text)
	for _, r := range f.Requests {
		if r.Verb == "create" || r.Verb == "update" ||
			r.Verb == "patch" && !r.relabels && (r.Resource == ref.Secret || r.Resource == ref.ConfigMap) {
			made[r.Name], writes = true, true
		}
	}
	if writes {
		f.Traits &^= OnlyReads
	} else if len(f.Requests) > 0 || strings.Contains(text, "/api/v1/") || strings.Contains(text, "read_namespaced") {
		f.Traits |= OnlyReads
	}
	if len(f.Requests) == 0 {
		return
	}
	// A command may look for an object in order to make it: by name, from a manifest in the text, or from a file.
	if made[""] {
		for _, match := range declaration.FindAllStringSubmatch(text, -1) {
			made[match[1]] = true
		}
	}
	fromFile, optional := made[""] && !f.Has(Waits) && branches.MatchString(text), dispensable(text, f.Has(Loops))
	for i, r := range f.Requests {
		f.Requests[i].makes = r.Name != "" && made[r.Name] || fromFile
		f.Requests[i].Awaited = r.Awaited && !f.Requests[i].makes && !optional[Request{Resource: r.Resource, Name: r.Name}]
		f.Requests[i].Ready = r.Ready || r.Resource == ref.Job && f.Has(Loops)
	}
}
