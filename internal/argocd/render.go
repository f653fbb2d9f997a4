package argocd

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// Render returns the manifests of the folder's kustomization or Helm chart.
func (s *Source) Render(ctx context.Context) ([]byte, error) {
	switch isKustomization := slices.ContainsFunc([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, s.has); {
	case isKustomization && len(s.helmOnly) > 0:
		return nil, problem.Invalid("parameter "+s.helmOnly[0], "it is for a Helm chart, and this folder is a kustomization").Fix("leave it out")
	case isKustomization:
		return s.run(ctx, nil, "kustomize", "build", ".")
	case s.has("Chart.yaml"):
		return s.renderChart(ctx)
	}
	return nil, problem.Invalid("", "the Application's folder has no Chart.yaml and no kustomization.yaml").
		Fix("check its path, or add a kustomization that lists its files")
}

func (s *Source) has(name string) bool {
	_, err := os.Stat(filepath.Join(s.dir, name))
	return err == nil
}

func (s *Source) renderChart(ctx context.Context) ([]byte, error) {
	// Applications share the server, so each render has a home of its own.
	home, err := os.MkdirTemp("", "slipway-helm-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	env := []string{"HELM_CACHE_HOME=" + home + "/cache", "HELM_CONFIG_HOME=" + home + "/config", "HELM_DATA_HOME=" + home + "/data"}
	args, err := s.templateArgs(filepath.Join(home, "values.yaml"))
	if err != nil {
		return nil, err
	}
	manifests, err := s.run(ctx, env, "helm", args...)
	if err == nil || !strings.Contains(err.Error(), "but missing in charts") {
		return manifests, err
	}
	for i, url := range s.repositories() {
		if _, err := s.run(ctx, env, "helm", "repo", "add", "--", fmt.Sprint("dependency", i), url); err != nil {
			return nil, err
		}
	}
	if _, err := s.run(ctx, env, "helm", "dependency", "build"); err != nil {
		return nil, err
	}
	return s.run(ctx, env, "helm", args...)
}

// templateArgs joins each value to its flag, so that none can pass for a flag. It writes the inline values to the file.
func (s *Source) templateArgs(valuesFile string) ([]string, error) {
	args := []string{"template", ".", "--name-template=" + s.releaseName}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, "--"+flag+"="+value)
			}
		}
	}
	add("namespace", s.Namespace)
	add("kube-version", s.kubeVersion)
	add("api-versions", s.apiVersions...)
	add("set", settings(s.set)...)
	add("set-string", settings(s.setString)...)
	for _, name := range s.valueFiles {
		path, err := s.Locate(name)
		if err != nil {
			return nil, err
		}
		// Helm reads this flag as a line of CSV.
		add("values", `"`+strings.ReplaceAll(path, `"`, `""`)+`"`)
	}
	add("values", valuesFile)
	if !strings.EqualFold(s.skipCRDs, "true") {
		args = append(args, "--include-crds")
	}
	return args, os.WriteFile(valuesFile, []byte(s.values), 0o600)
}

// settings escapes the commas of a value, unless it is a list in braces or they are escaped already. Argo CD does the same.
func settings(values map[string]string) (all []string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		if !strings.HasPrefix(value, "{") || !strings.HasSuffix(value, "}") {
			value = strings.NewReplacer(`\,`, `\,`, `,`, `\,`).Replace(value)
		}
		all = append(all, key+"="+value)
	}
	return all
}

// repositories lists those of the chart's dependencies that Helm must be told of. It reports a file that it cannot read itself.
func (s *Source) repositories() (urls []string) {
	for _, name := range []string{"Chart.yaml", "requirements.yaml"} {
		text, _ := os.ReadFile(filepath.Join(s.dir, name))
		node, err := yamldoc.Parse(text)
		if err != nil || node == nil {
			continue
		}
		for _, dependency := range yamldoc.Decode[struct{ Dependencies []struct{ Repository string } }](node).Dependencies {
			if url := dependency.Repository; strings.HasPrefix(url, "http") && !slices.Contains(urls, url) {
				urls = append(urls, url)
			}
		}
	}
	return urls
}

// run keeps the arguments out of its error, since values may be secret and the error goes into the Application's status.
func (s *Source) run(ctx context.Context, env []string, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, problem.Failed(program+" "+args[0], "%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}
