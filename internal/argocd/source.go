// Package argocd renders an Application's source for the config management plugin, as Argo CD's repo server would.
package argocd

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// Source is what the plugin server tells of an Application.
type Source struct {
	Namespace string
	// Inject holds flags of slipway inject.
	Inject []string

	// dir is the Application's folder, and root the checkout that holds it.
	dir, root   string
	kubeVersion string
	apiVersions []string

	// helmOnly names the parameters that were given and that only a chart can take.
	helmOnly                      []string
	releaseName, values, skipCRDs string
	valueFiles                    []string
	set, setString                map[string]string
}

// parameter is an entry of spec.source.plugin.parameters.
type parameter struct {
	Name   string            `json:"name"`
	String *string           `json:"string"`
	Array  []string          `json:"array"`
	Map    map[string]string `json:"map"`
}

// Read takes the folder and the variables that the plugin server runs its command with.
func Read(dir string, getenv func(string) string) (*Source, error) {
	name := getenv("ARGOCD_APP_NAME")
	if name == "" {
		return nil, problem.Invalid("", "ARGOCD_APP_NAME is not set").Fix("Argo CD's plugin server runs this command; by hand, use slipway inject")
	}
	s := &Source{
		Namespace: getenv("ARGOCD_APP_NAMESPACE"), dir: dir, root: checkoutOf(dir),
		kubeVersion: getenv("KUBE_VERSION"), apiVersions: strings.FieldsFunc(getenv("KUBE_API_VERSIONS"), func(r rune) bool { return r == ',' }),
	}
	var parameters []parameter
	if err := json.Unmarshal([]byte(cmp.Or(getenv("ARGOCD_APP_PARAMETERS"), "[]")), &parameters); err != nil {
		return nil, problem.Invalid("ARGOCD_APP_PARAMETERS", "%w", err)
	}
	for _, p := range parameters {
		if err := s.take(p); err != nil {
			return nil, err
		}
	}
	// An Application outside Argo CD's namespace is called NAMESPACE_NAME.
	s.releaseName = cmp.Or(s.releaseName, name[strings.Index(name, "_")+1:])
	return s, nil
}

func (s *Source) take(p parameter) error {
	fields := map[string]any{
		"releaseName": &s.releaseName, "values": &s.values, "skipCrds": &s.skipCRDs,
		"valueFiles": &s.valueFiles, "inject": &s.Inject, "set": &s.set, "setString": &s.setString,
	}
	object := "parameter " + p.Name
	var form string
	var isGiven bool
	switch field := fields[p.Name].(type) {
	case *string:
		if form, isGiven = "string", p.String != nil; isGiven {
			*field = *p.String
		}
	case *[]string:
		form, isGiven, *field = "array", p.Array != nil, p.Array
	case *map[string]string:
		form, isGiven, *field = "map", p.Map != nil, p.Map
	default:
		return problem.Invalid(object, "the plugin has no such parameter").Fix("use one of: %s", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
	}
	if !isGiven {
		return problem.Invalid(object, "it has no %s", form).Fix("write it as {name: %s, %s: ...}", p.Name, form)
	}
	if p.Name != "inject" {
		s.helmOnly = append(s.helmOnly, p.Name)
	}
	return nil
}

// checkoutOf finds the folder that the plugin server unpacked the repository into: one of its own, under _cmp_server.
func checkoutOf(dir string) string {
	const work = "/_cmp_server/"
	before, after, found := strings.Cut(filepath.ToSlash(dir), work)
	if !found {
		return dir
	}
	own, _, _ := strings.Cut(after, "/")
	return filepath.FromSlash(before + work + own)
}

// Locate returns where a file of the repository is. As in Argo CD, a leading slash stands for the repository's root.
// One plugin server renders every project's Applications, so a path must not lead out of the checkout.
func (s *Source) Locate(name string) (string, error) {
	path := filepath.Join(s.dir, name)
	if filepath.IsAbs(name) {
		path = filepath.Join(s.root, name)
	}
	inside, err := filepath.Rel(s.root, path)
	if err == nil {
		var file *os.File
		if file, err = os.OpenInRoot(s.root, inside); err == nil {
			return path, file.Close()
		}
	}
	return "", problem.Invalid(name, "it is not a file of the Application's repository").
		Fix("give a path from the Application's folder, or with a leading slash from the repository's root")
}
