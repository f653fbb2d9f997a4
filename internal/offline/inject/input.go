package inject

import (
	"cmp"
	"errors"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/derive"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

const (
	// injectedAnnotation marks the objects that inject adds, so that it can replace them.
	injectedAnnotation = "slipway/injected"
	configKey          = "slipway.yaml"
)

// input is the application's objects, apart from those of an earlier injection.
type input struct {
	release *model.Chart
	// objects are those of the release, as they were read.
	objects       []*manifest.Object
	earlierConfig []byte
}

func readInput(documents []manifest.Document, namespace string) (in input, err error) {
	for _, document := range documents {
		for _, o := range document.Objects {
			text, isConfig := o.Data[configKey]
			isConfig = isConfig && o.Is("", "ConfigMap") && o.Labels[nameLabel] == "slipway"
			switch injected := o.Annotations[injectedAnnotation] != ""; {
			case o.Kustomize != nil:
				return in, problem.Invalid(o.Source.File.Name, "this is a kustomization, not rendered manifests").
					Fix("render it first: kustomize build FOLDER | slipway inject")
			case isConfig && !injected:
				return in, problem.Invalid(o.String(), "the manifests already hold Slipway's chart").Fix("configure it through the chart's values, and leave inject out")
			case isConfig && in.earlierConfig != nil:
				return in, problem.Invalid(o.String(), "the manifests hold two injected applications").Fix("inject each by itself, and join the results")
			case isConfig:
				in.earlierConfig, namespace = []byte(text), cmp.Or(namespace, o.Namespace)
			case !injected:
				in.objects = append(in.objects, o)
			}
		}
	}
	if in.release = model.Rendered(in.objects, namespace); in.release.Home == "" {
		return in, problem.Invalid("", "the manifests do not say which namespace they are for").Fix("name it with -n NAMESPACE")
	}
	return in, nil
}

// loadConfig takes the user's config, or else an earlier injection's, or else derives one.
// It returns the text for the Job, in which comments cannot cause a rerun.
func (e *editor) loadConfig(options Options, earlier []byte) ([]byte, error) {
	name, text := options.ConfigName, options.Config
	switch {
	case text != nil:
	case earlier != nil:
		name, text = configKey, earlier
	default:
		proposal, err := derive.Derive(e.Chart)
		if err != nil {
			return nil, err
		}
		if proposal.IsEmpty {
			errs := []error{problem.Invalid("", "no config can be derived from the manifests").Fix("write one, and name it with -f")}
			for _, gap := range proposal.Gaps {
				errs = append(errs, gap)
			}
			return nil, errors.Join(errs...)
		}
		name, text, e.Warnings = "the derived config", proposal.Config, slices.Concat(proposal.Gaps, proposal.Guesses)
	}
	if err := e.parseConfig(name, text); err != nil {
		return nil, err
	}
	root, err := config.Document(name, text)
	if err != nil {
		return nil, err
	}
	root = yamldoc.Copy(root)
	if err := e.moveObjects(root, earlier); err != nil {
		return nil, err
	}
	if text, err = yamldoc.Encode(root); err != nil {
		return nil, err
	}
	return text, e.parseConfig(name+", with its objects filled in", text)
}

func (e *editor) parseConfig(name string, text []byte) (err error) {
	if e.config, err = config.Parse(name, text); err != nil {
		return err
	}
	return e.config.SetHome(e.Home)
}

// moveObjects removes the objects that the config creates. An entry that only names its object gets the rest of it.
func (e *editor) moveObjects(root *yaml.Node, earlierConfig []byte) error {
	for i, entry := range yamldoc.Items(yamldoc.Get(root, "objects")) {
		at, node := e.Resolve(e.config.Objects[i].Ref()), yamldoc.Get(entry, "manifest")
		rendered := e.Named(at)
		for _, o := range rendered {
			e.remove(o, "the config creates it")
			if len(o.HelmHooks()) == 0 {
				e.warnOfDeletion(o)
			}
		}
		switch {
		case !onlyNames(node):
		case len(rendered) == 0:
			if moved := e.movedEarlier(at, earlierConfig); moved != nil {
				*node = *moved
			}
		case at.Resource == ref.Secret:
			e.refuse(problem.Invalid(rendered[0].String(), "its values would move into the config, which is a ConfigMap").Fix("take it out of objects"))
		default:
			body, err := derive.Body(rendered[0])
			if err != nil {
				return err
			}
			moved, err := yamldoc.Parse(body)
			if err != nil {
				return err
			}
			*node = *moved
		}
	}
	return nil
}

func onlyNames(object *yaml.Node) bool {
	only := func(node *yaml.Node, keys ...string) bool {
		for _, e := range yamldoc.Entries(node) {
			if !slices.Contains(keys, e.Key.Value) {
				return false
			}
		}
		return true
	}
	return only(object, "apiVersion", "kind", "metadata") && only(yamldoc.Get(object, "metadata"), "name", "namespace")
}

// movedEarlier returns the manifest that an earlier injection took out of the input, if it did.
func (e *editor) movedEarlier(at ref.Ref, earlierConfig []byte) *yaml.Node {
	earlier, err := config.Parse(configKey, earlierConfig)
	if err != nil {
		return nil
	}
	root, _ := yamldoc.Parse(earlierConfig) // it has just been parsed
	for i, entry := range yamldoc.Items(yamldoc.Get(root, "objects")) {
		if e.Resolve(earlier.Objects[i].Ref()) == at {
			return yamldoc.Get(entry, "manifest")
		}
	}
	return nil
}
