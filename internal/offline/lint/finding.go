package lint

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// maxObjects is how many objects a finding lists.
const maxObjects = 20

// Severity says how sure a finding is.
type Severity string

// What is certain is an error; what is inferred is a warning.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one reason why an install will, or may, fail.
type Finding struct {
	Rule       Rule                 `json:"rule"`
	Severity   Severity             `json:"severity"`
	Installers []timeline.Installer `json:"installers"`
	Objects    []Location           `json:"objects"`
	// More counts the objects that are not listed.
	More int    `json:"more,omitempty"`
	Why  string `json:"why"`
	Fix  string `json:"fix"`
}

// Location is an object and where it was read.
type Location struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	File      string `json:"file"`
	Line      int    `json:"line"`
	Template  string `json:"template,omitempty"`
}

func location(o *manifest.Object) Location {
	return Location{o.Kind, o.Namespace, o.Name, o.Source.File.Name, o.Source.Line, o.Source.Template}
}

// verdict is what a check says under one installer. Verdicts of one rule and
// topic that share an object have one cause, and become one finding.
type verdict struct {
	rule    Rule
	topic   string
	objects []*model.Object
	// others are in the same position as one of the objects.
	others          []*model.Object
	why, doubt, fix string
	// inferred makes it a warning.
	inferred bool
}

// unless turns the verdict into a warning if something leaves it open.
func (v verdict) unless(doubts ...string) verdict {
	if v.doubt = kit.Sentences(append([]string{v.doubt}, doubts...)...); v.doubt != "" {
		v.inferred = true
	}
	return v
}

// lead is the verdict that speaks for a cause under one installer.
type lead struct {
	verdict
	installer timeline.Installer
}

// cause is a set of verdicts. It keeps the first of the surest under each installer.
type cause struct {
	leads []lead
	// varied says that the leads do not speak of all the objects.
	varied bool
	order  int
	// joined is the earlier cause that this one turned out to be.
	joined *cause
}

func (c *cause) root() *cause {
	for c.joined != nil {
		if c.joined.joined != nil {
			c.joined = c.joined.joined
		}
		c = c.joined
	}
	return c
}

func (c *cause) offer(offered lead, addsObjects bool) {
	i := slices.IndexFunc(c.leads, func(l lead) bool { return l.installer == offered.installer })
	if i < 0 {
		if len(c.leads) > 0 && c.leads[0].why == offered.why && c.leads[0].fix == offered.fix {
			// Installers mostly agree, and the words are most of what a cause weighs.
			offered.why, offered.fix = c.leads[0].why, c.leads[0].fix
		}
		c.leads = append(c.leads, offered)
		return
	}
	c.varied = c.varied || addsObjects && c.leads[i].why != offered.why
	if c.leads[i].inferred && !offered.inferred {
		c.leads[i] = offered
	}
}

// listing is an object in a cause.
type listing struct {
	rule   Rule
	topic  string
	object *model.Object
}

type findings struct {
	ignored  map[Ignore]bool
	causes   map[listing]*cause
	listings []listing
}

func newFindings(ignore []Ignore) *findings {
	f := &findings{ignored: map[Ignore]bool{}, causes: map[listing]*cause{}}
	for _, i := range ignore {
		f.ignored[Ignore{i.Rule, strings.ToLower(i.Kind), i.Name}] = true
	}
	return f
}

func (f *findings) add(v verdict, installer timeline.Installer) {
	silenced := func(o *model.Object) bool {
		return f.ignored[Ignore{v.rule, strings.ToLower(o.Kind), o.Name}] ||
			slices.Contains(model.Words(strings.ToLower(o.Annotations[IgnoreAnnotation])), string(v.rule))
	}
	if f.ignored[Ignore{Rule: v.rule}] || slices.ContainsFunc(v.objects, silenced) {
		return
	}
	if !v.inferred && slices.ContainsFunc(v.objects, func(o *model.Object) bool { return o.Edited }) {
		v = v.unless("A kustomize patch may change this: lint the output of kustomize build to be sure.")
	}
	c, known := &cause{order: len(f.listings)}, len(f.listings)
	for _, o := range slices.Concat(v.objects, slices.DeleteFunc(slices.Clone(v.others), silenced)) {
		if at := (listing{v.rule, v.topic, o}); f.causes[at] == nil {
			f.causes[at], f.listings = c, append(f.listings, at)
		} else {
			c = unite(c, f.causes[at].root())
		}
	}
	c.offer(lead{v, installer}, len(f.listings) > known)
}

func unite(a, b *cause) *cause {
	if a == b {
		return a
	}
	if b.order < a.order {
		a, b = b, a
	}
	for _, l := range b.leads {
		a.offer(l, true)
	}
	a.varied, b.joined, b.leads = a.varied || b.varied, a, nil
	return a
}

// finding returns the cause's words, and the objects that they name.
func (c *cause) finding() (f Finding, named []*model.Object) {
	f.Severity = Warning
	slices.SortFunc(c.leads, func(a, b lead) int {
		return slices.Index(timeline.Installers(), a.installer) - slices.Index(timeline.Installers(), b.installer)
	})
	for _, l := range c.leads {
		f.Rule, f.Installers, named = l.rule, append(f.Installers, l.installer), append(named, l.objects...)
		if !l.inferred {
			f.Severity = Error
		}
	}
	f.Why = kit.Sentences(c.say(func(v verdict) string { return v.why }), c.say(func(v verdict) string { return v.doubt }))
	if c.varied {
		f.Why += " The other objects listed have the same cause."
	}
	f.Fix = c.say(func(v verdict) string { return v.fix })
	return f, named
}

// say gives a part of the leads: once the sentences with which they all start, and the rest under the installers' names.
func (c *cause) say(part func(verdict) string) string {
	shared := part(c.leads[0].verdict) + " "
	for _, l := range c.leads[1:] {
		for !strings.HasPrefix(part(l.verdict)+" ", shared) {
			end := strings.LastIndex(strings.TrimSuffix(shared, " "), ". ")
			if shared = shared[:end+1]; end >= 0 {
				shared += " "
			}
		}
	}
	texts, under := []string{strings.TrimSpace(shared)}, map[string][]string{}
	for _, l := range c.leads {
		if rest := strings.TrimSpace(strings.TrimPrefix(part(l.verdict)+" ", shared)); rest != "" {
			if under[rest] == nil {
				texts = append(texts, rest)
			}
			under[rest] = append(under[rest], l.installer.Title())
		}
	}
	for i := 1; i < len(texts); i++ {
		texts[i] = "(" + strings.Join(under[texts[i]], ", ") + ") " + texts[i]
	}
	return kit.Sentences(texts...)
}

// list also joins the causes that differ only in their objects.
func (f *findings) list() []Finding {
	// Several releases may apply one manifest.
	type entry struct {
		finding, line         int
		file, namespace, name string
	}
	var all []Finding
	byCause, byWords, listed := map[*cause]int{}, map[[sha256.Size]byte]int{}, map[entry]bool{}
	for _, at := range f.listings {
		c, objects := f.causes[at].root(), []*model.Object{at.object}
		i, known := byCause[c]
		if !known {
			finding, named := c.finding()
			key := sha256.Sum256(fmt.Append(nil, finding))
			if i, known = byWords[key]; !known {
				i, all = len(all), append(all, finding)
			}
			byCause[c], byWords[key], objects, c.leads = i, i, append(named, objects...), nil
		}
		for _, o := range objects {
			switch e := (entry{i, o.Source.Line, o.Source.File.Name, o.Namespace, o.String()}); {
			case listed[e]:
			case len(all[i].Objects) < maxObjects:
				listed[e], all[i].Objects = true, append(all[i].Objects, location(&o.Object))
			default:
				listed[e], all[i].More = true, all[i].More+1
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(a.Severity, b.Severity),
			cmp.Compare(a.Objects[0].File, b.Objects[0].File),
			cmp.Compare(a.Objects[0].Line, b.Objects[0].Line),
		)
	})
	return all
}
