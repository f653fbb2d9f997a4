package model

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

// reader turns containers into programs, and reads each distinct text once.
type reader struct {
	// wanted holds the names of the Secrets, ConfigMaps and webhook configurations that a Job might make or fill.
	wanted    map[string]bool
	texts     kit.Memo[string, guess.Facts]
	titles    kit.Memo[string, guess.Trait]
	variables kit.Memo[[2]string, guess.Facts]
	files     kit.Memo[file, *scriptFile]
	settings  kit.Memo[*Object, []guess.Host]
}

// file is a key of a ConfigMap or Secret.
type file struct {
	holder *Object
	key    string
}

type scriptFile struct {
	variables []string
	byValues  kit.Memo[string, guess.Facts]
}

func (r *reader) IsWanted(name string) bool { return r.wanted[name] }

func (r *reader) title(text string) guess.Trait {
	return r.titles.Get(text, func() guess.Trait { return guess.TraitsOf(text) })
}

func (ch *Chart) programsOf(o *Object) []guess.Program {
	var programs []guess.Program
	for i, c := range o.Pod.Containers() {
		p := guess.Program{Container: c, First: i < len(o.Pod.Spec.InitContainers) &&
			kit.Value(c.RestartPolicy) != corev1.ContainerRestartPolicyAlways}
		image := path.Base(p.Repository())
		p.Title = ch.title(c.Name) | ch.title(image)
		own, lookup := ch.environment(o, c)
		line := guess.Argv(c)
		if len(c.Command) == 0 && len(c.Args) > 0 {
			// The image's entry point is usually what it is named after.
			line = append([]string{image}, line...)
		}
		text := guess.Expand(strings.Join(line, " "), lookup)
		p.Script.Add(ch.texts.Get(text, func() guess.Facts { return guess.Read(text, ch.IsWanted) }))
		for _, f := range ch.scriptsOf(o, c, text) {
			p.Script.Add(ch.readFile(f, lookup))
		}
		for _, v := range c.Env {
			p.Variables.Add(ch.variables.Get([2]string{v.Name, own[v.Name]}, func() guess.Facts {
				return guess.ReadVariable(v.Name, own[v.Name], ch.IsWanted)
			}))
			p.Variables.Hosts = append(p.Variables.Hosts, ch.operatorHosts(o, kit.Value(kit.Value(v.ValueFrom).SecretKeyRef).Name)...)
		}
		programs = append(programs, p)
	}
	return programs
}

// Holder returns the ConfigMap or Secret of the input that an object's pods refer to, if there is one.
func (ch *Chart) Holder(o *Object, source manifest.Need) *Object {
	if found := ch.FindNear(o, "", source.Kind, o.Namespace, source.Name); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (ch *Chart) dataOf(o *Object, kind, name, key string) string {
	if holder := ch.Holder(o, manifest.Need{Kind: kind, Name: name}); holder != nil {
		return holder.Data[key]
	}
	return ""
}

// SourceOf returns the object that an envFrom names.
func SourceOf(from corev1.EnvFromSource) manifest.Need {
	if from.SecretRef != nil {
		return manifest.Need{Kind: "Secret", Name: from.SecretRef.Name}
	}
	return manifest.Need{Kind: "ConfigMap", Name: kit.Value(from.ConfigMapRef).Name}
}

// environment returns the values of a container's own variables, and a function that also looks in its envFrom.
func (ch *Chart) environment(o *Object, c *corev1.Container) (own map[string]string, lookup func(string) string) {
	own = map[string]string{}
	lookup = func(name string) string {
		text := own[name]
		for _, from := range slices.Backward(c.EnvFrom) {
			if key, ok := strings.CutPrefix(name, from.Prefix); ok && text == "" {
				text = ch.dataOf(o, SourceOf(from).Kind, SourceOf(from).Name, key)
			}
		}
		return text
	}
	for _, v := range c.Env {
		switch from := kit.Value(v.ValueFrom); {
		case from.SecretKeyRef != nil:
			own[v.Name] = ch.dataOf(o, "Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Key)
		case from.ConfigMapKeyRef != nil:
			own[v.Name] = ch.dataOf(o, "ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key)
		case kit.Value(from.FieldRef).FieldPath == "metadata.namespace":
			own[v.Name] = o.Namespace
		default:
			own[v.Name] = guess.Expand(v.Value, lookup)
		}
	}
	return own, lookup
}

// holders returns the ConfigMaps and Secrets of the input that a container sees whole.
func (ch *Chart) holders(o *Object, c *corev1.Container) []*Object {
	var sources []manifest.Need
	for _, m := range o.Pod.Mounts(c) {
		sources = append(sources, m.Need)
	}
	for _, from := range c.EnvFrom {
		sources = append(sources, SourceOf(from))
	}
	var holders []*Object
	for _, source := range sources {
		if holder := ch.Holder(o, source); holder != nil {
			holders = append(holders, holder)
		}
	}
	return holders
}

// scriptsOf returns the files that a command line runs. With no command line, that is a holder's only shell script.
func (ch *Chart) scriptsOf(o *Object, c *corev1.Container, line string) []file {
	var files []file
	for _, holder := range ch.holders(o, c) {
		if line == "" && len(holder.Data) == 1 {
			files = append(files, kit.Filter([]file{{holder, slices.Collect(maps.Keys(holder.Data))[0]}}, func(f file) bool {
				return path.Ext(f.key) == ".sh"
			})...)
		}
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|\"'", r) }) {
			if key := path.Base(word); holder.Data[key] != "" && (path.Ext(key) != "" || key != word) && !guess.IsSettings(key) {
				files = append(files, file{holder, key})
			}
		}
	}
	return files
}

func (r *reader) readFile(f file, lookup func(string) string) guess.Facts {
	text := f.holder.Data[f.key]
	known := r.files.Get(f, func() *scriptFile {
		return &scriptFile{variables: slices.Compact(slices.Sorted(slices.Values(guess.Variables(text))))}
	})
	values := make([]string, len(known.variables))
	for i, name := range known.variables {
		values[i] = lookup(name)
	}
	return known.byValues.Get(strings.Join(values, "\x00"), func() guess.Facts {
		return guess.Read(guess.Expand(text, lookup), r.IsWanted)
	})
}
