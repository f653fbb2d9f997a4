package lint

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

// program is a container, and what it appears to do.
type program struct {
	*corev1.Container
	// first says that it must end before the pod's other containers start.
	first bool
	// command is read from its arguments and scripts, and env from its own variables.
	command, env guess.Facts
	// title holds the traits of its name and image.
	title guess.Trait
}

func (p program) has(traits guess.Trait) bool { return p.command.Has(traits) || p.title&traits != 0 }

func (p program) waits() bool { return p.has(guess.Waits) || p.env.Has(guess.Waits) }

// repository is the container's image without its tag or digest.
func (p program) repository() string {
	name, _, _ := strings.Cut(p.Image, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		return name[:colon]
	}
	return name
}

func argv(c *corev1.Container) []string { return slices.Concat(c.Command, c.Args) }

// reader turns containers into programs, and reads each distinct text once.
type reader struct {
	// wanted holds the names of the Secrets, ConfigMaps and webhook configurations that a Job might make or fill.
	wanted    map[string]bool
	texts     memo[string, guess.Facts]
	titles    memo[string, guess.Trait]
	variables memo[[2]string, guess.Facts]
	files     memo[file, *scriptFile]
	settings  memo[*object, []guess.Host]
}

// file is a key of a ConfigMap or Secret.
type file struct {
	holder *object
	key    string
}

type scriptFile struct {
	variables []string
	byValues  memo[string, guess.Facts]
}

func (r *reader) isWanted(name string) bool { return r.wanted[name] }

func (r *reader) title(text string) guess.Trait {
	return r.titles.get(text, func() guess.Trait { return guess.TraitsOf(text) })
}

func (w *world) programsOf(o *object) []program {
	var programs []program
	for i, c := range o.Pod.Containers() {
		p := program{Container: c, first: i < len(o.Pod.Spec.InitContainers) && value(c.RestartPolicy) != corev1.ContainerRestartPolicyAlways}
		image := path.Base(p.repository())
		p.title = w.title(c.Name) | w.title(image)
		own, lookup := w.environment(o, c)
		line := argv(c)
		if len(c.Command) == 0 && len(c.Args) > 0 {
			// The image's entry point is usually what it is named after.
			line = append([]string{image}, line...)
		}
		text := guess.Expand(strings.Join(line, " "), lookup)
		p.command.Add(w.texts.get(text, func() guess.Facts { return guess.Read(text, w.isWanted) }))
		for _, f := range w.scriptsOf(o, c, text) {
			p.command.Add(w.readFile(f, lookup))
		}
		for _, v := range c.Env {
			p.env.Add(w.variables.get([2]string{v.Name, own[v.Name]}, func() guess.Facts { return guess.ReadVariable(v.Name, own[v.Name], w.isWanted) }))
			p.env.Hosts = append(p.env.Hosts, w.operatorHosts(o, value(value(v.ValueFrom).SecretKeyRef).Name)...)
		}
		programs = append(programs, p)
	}
	return programs
}

// operatorHosts returns the address that CloudNativePG writes into a Secret of that name.
func (w *world) operatorHosts(o *object, secret string) []guess.Host {
	if clusters := w.clusters(o, o.Namespace, secret, "-app", "-superuser"); len(clusters) > 0 {
		return []guess.Host{{Service: clusters[0].Name + "-rw", Database: true}}
	}
	return nil
}

// holder returns the ConfigMap or Secret of the input that an object's pods refer to, if there is one.
func (w *world) holder(o *object, source manifest.Need) *object {
	if found := w.findNear(o, "", source.Kind, o.Namespace, source.Name); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (w *world) dataOf(o *object, kind, name, key string) string {
	if holder := w.holder(o, manifest.Need{Kind: kind, Name: name}); holder != nil {
		return holder.Data[key]
	}
	return ""
}

func sourceOf(from corev1.EnvFromSource) manifest.Need {
	if from.SecretRef != nil {
		return manifest.Need{Kind: "Secret", Name: from.SecretRef.Name}
	}
	return manifest.Need{Kind: "ConfigMap", Name: value(from.ConfigMapRef).Name}
}

// environment returns the values of a container's own variables, and a function that also looks in its envFrom.
func (w *world) environment(o *object, c *corev1.Container) (own map[string]string, lookup func(string) string) {
	own = map[string]string{}
	lookup = func(name string) string {
		text := own[name]
		for _, from := range slices.Backward(c.EnvFrom) {
			if key, ok := strings.CutPrefix(name, from.Prefix); ok && text == "" {
				text = w.dataOf(o, sourceOf(from).Kind, sourceOf(from).Name, key)
			}
		}
		return text
	}
	for _, v := range c.Env {
		switch from := value(v.ValueFrom); {
		case from.SecretKeyRef != nil:
			own[v.Name] = w.dataOf(o, "Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Key)
		case from.ConfigMapKeyRef != nil:
			own[v.Name] = w.dataOf(o, "ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key)
		case value(from.FieldRef).FieldPath == "metadata.namespace":
			own[v.Name] = o.Namespace
		default:
			own[v.Name] = guess.Expand(v.Value, lookup)
		}
	}
	return own, lookup
}

// holders returns the ConfigMaps and Secrets of the input that a container sees whole.
func (w *world) holders(o *object, c *corev1.Container) []*object {
	sources := o.Pod.Mounts(c)
	for _, from := range c.EnvFrom {
		sources = append(sources, sourceOf(from))
	}
	var holders []*object
	for _, source := range sources {
		if holder := w.holder(o, source); holder != nil {
			holders = append(holders, holder)
		}
	}
	return holders
}

// scriptsOf returns the files that a command line runs. With no command line, that is a holder's only shell script.
func (w *world) scriptsOf(o *object, c *corev1.Container, line string) []file {
	var files []file
	for _, holder := range w.holders(o, c) {
		if line == "" && len(holder.Data) == 1 {
			files = append(files, filter([]file{{holder, slices.Collect(maps.Keys(holder.Data))[0]}}, func(f file) bool { return path.Ext(f.key) == ".sh" })...)
		}
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|\"'", r) }) {
			if key := path.Base(word); holder.Data[key] != "" && (path.Ext(key) != "" || key != word) && !isSettings(key) {
				files = append(files, file{holder, key})
			}
		}
	}
	return files
}

func isSettings(key string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json", ".toml", ".ini", ".conf", ".cfg", ".properties", ".xml", ".hcl", ".sql", ".crt", ".key", ".pem"}, path.Ext(key))
}

func (r *reader) readFile(f file, lookup func(string) string) guess.Facts {
	text := f.holder.Data[f.key]
	known := r.files.get(f, func() *scriptFile {
		return &scriptFile{variables: slices.Compact(slices.Sorted(slices.Values(guess.Variables(text))))}
	})
	values := make([]string, len(known.variables))
	for i, name := range known.variables {
		values[i] = lookup(name)
	}
	return known.byValues.get(strings.Join(values, "\x00"), func() guess.Facts { return guess.Read(guess.Expand(text, lookup), r.isWanted) })
}

// databaseHosts returns the databases among the addresses that a container is given in any way.
func (w *world) databaseHosts(o *object, p program) []guess.Host {
	hosts := slices.Concat(p.command.Hosts, p.env.Hosts)
	for _, holder := range w.holders(o, p.Container) {
		hosts = append(hosts, w.hostsIn(holder)...)
	}
	return filter(hosts, func(h guess.Host) bool { return w.isDatabaseHost(o, h) })
}

// hostsIn returns a few of the addresses in a ConfigMap or Secret, databases first. Each of its many users gets a need for each.
func (w *world) hostsIn(holder *object) []guess.Host {
	const few = 8
	return w.settings.get(holder, func() []guess.Host {
		var databases, others []guess.Host
		for _, key := range slices.Sorted(maps.Keys(holder.Data)) {
			for _, host := range guess.ReadVariable(key, holder.Data[key], w.isWanted).Hosts {
				if w.isDatabaseHost(holder, host) {
					databases = append(databases, host)
				} else if len(w.serversOf(holder, host)) > 0 {
					others = append(others, host)
				}
			}
		}
		hosts := slices.Concat(slices.Compact(databases), others)
		return hosts[:min(len(hosts), few)]
	})
}
