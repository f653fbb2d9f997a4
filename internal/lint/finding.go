package lint

import (
	"cmp"
	"slices"
	"strings"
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

// verdict is what a check says. Verdicts in the same words become one finding.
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

type findings struct {
	all     []Finding
	byWords map[string]int
	listed  map[listing]bool
}

type listing struct {
	finding int
	Location
}

func (f *findings) add(v verdict, installer Installer) {
	if v.silenced() {
		return
	}
	if !v.inferred && slices.ContainsFunc(v.objects, func(o *object) bool { return o.edited }) {
		v = v.unless("A kustomize patch may change this: lint the output of kustomize build to be sure.")
	}
	severity := Error
	if v.inferred {
		severity = Warning
	}
	if f.byWords == nil {
		f.byWords, f.listed = map[string]int{}, map[listing]bool{}
	}
	words := strings.Join([]string{string(v.rule), string(severity), v.why, v.fix}, "\n")
	i, known := f.byWords[words]
	if !known {
		i = len(f.all)
		f.byWords[words] = i
		f.all = append(f.all, Finding{Rule: v.rule, Severity: severity, Why: v.why, Fix: v.fix})
	}
	finding := &f.all[i]
	if !slices.Contains(finding.Installers, installer) {
		finding.Installers = append(finding.Installers, installer)
	}
	for _, o := range v.objects {
		at := Location{o.Kind, o.Namespace, o.Name, o.Source.File.Name, o.Source.Line, o.Source.Template}
		if !f.listed[listing{i, at}] {
			f.listed[listing{i, at}] = true
			finding.Objects = append(finding.Objects, at)
		}
	}
}

func (f *findings) sorted() []Finding {
	slices.SortStableFunc(f.all, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(a.Severity, b.Severity),
			cmp.Compare(a.Objects[0].File, b.Objects[0].File),
			cmp.Compare(a.Objects[0].Line, b.Objects[0].Line),
		)
	})
	return f.all
}
