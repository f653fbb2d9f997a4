package lint

import (
	"cmp"
	"fmt"
	"slices"
)

// IgnoreAnnotation lists, with commas between them, the rules to silence on an object.
const IgnoreAnnotation = "slipway/lint-ignore"

// Severity says how sure a finding is.
type Severity string

// What is certain is an error; what is inferred is a warning.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one reason why an install will, or may, fail.
type Finding struct {
	Rule       Rule        `json:"rule"`
	Severity   Severity    `json:"severity"`
	Installers []Installer `json:"installers"`
	Objects    []Location  `json:"objects"`
	Why        string      `json:"why"`
	Fix        string      `json:"fix"`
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

// verdict is what a check says. Verdicts in the same words, under the same installers, become one finding.
type verdict struct {
	rule     Rule
	objects  []*object
	why, fix string
	// inferred makes it a warning.
	inferred bool
}

// unless turns the verdict into a warning if something leaves it open.
func (v verdict) unless(doubt string) verdict {
	if doubt != "" {
		v.why, v.inferred = v.why+" "+doubt, true
	}
	return v
}

func (v verdict) silenced() bool {
	return slices.ContainsFunc(v.objects, func(o *object) bool {
		return slices.Contains(o.list(IgnoreAnnotation), string(v.rule))
	})
}

// final returns the verdict with the doubt that all rules share.
func (v verdict) final() verdict {
	if !v.inferred && slices.ContainsFunc(v.objects, func(o *object) bool { return o.edited }) {
		return v.unless("A kustomize patch may change this: lint the output of kustomize build to be sure.")
	}
	return v
}

// findings collects verdicts, each with the installers under which it holds.
type findings struct {
	all  []Finding
	seen map[string]int
}

func (f *findings) add(v verdict, installer Installer) {
	if v.silenced() {
		return
	}
	v = v.final()
	finding := Finding{Rule: v.rule, Severity: Error, Why: v.why, Fix: v.fix}
	if v.inferred {
		finding.Severity = Warning
	}
	for _, o := range v.objects {
		finding.Objects = append(finding.Objects, Location{o.Kind, o.Namespace, o.Name, o.Source.File.Name, o.Source.Line, o.Source.Template})
	}
	if f.seen == nil {
		f.seen = map[string]int{}
	}
	key := fmt.Sprint(finding)
	i, known := f.seen[key]
	if !known {
		i, f.all = len(f.all), append(f.all, finding)
		f.seen[key] = i
	}
	if !slices.Contains(f.all[i].Installers, installer) {
		f.all[i].Installers = append(f.all[i].Installers, installer)
	}
}

// merged joins the findings that differ only in their objects, and sorts them.
func (f *findings) merged() []Finding {
	type listing struct {
		finding int
		Location
	}
	var all []Finding
	byWords, listed := map[string]int{}, map[listing]bool{}
	for _, finding := range f.all {
		objects := finding.Objects
		finding.Objects = nil
		key := fmt.Sprint(finding)
		i, known := byWords[key]
		if !known {
			i, all = len(all), append(all, finding)
			byWords[key] = i
		}
		for _, at := range objects {
			if !listed[listing{i, at}] {
				listed[listing{i, at}] = true
				all[i].Objects = append(all[i].Objects, at)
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
