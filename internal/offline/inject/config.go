package inject

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/derive"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// chooseConfig takes the user's config, or else an earlier injection's, or else derives one. It returns nil if there is nothing to do.
func (e *editor) chooseConfig() (name string, text []byte, err error) {
	switch {
	case e.options.Config != nil:
		return e.options.ConfigName, e.options.Config, nil
	case e.earlier.config != nil:
		return configKey, e.earlier.config, nil
	case e.chart != nil:
		e.warn(problem.Invalid(e.chart.String(), "the manifests already hold Slipway's chart").
			Fix("configure it through the chart's values"))
		return "", nil, nil
	}
	proposal, err := derive.Derive(e.Chart, derive.Options{
		For: e.options.Installer.CheckedAs(), TakeJobs: e.options.TakeJobs, LeaveJobs: e.options.LeaveJobs,
	})
	if err != nil {
		return "", nil, err
	}
	if e.Warnings = proposal.Gaps; proposal.IsEmpty {
		return "", nil, nil
	}
	return "the derived config", proposal.Config, nil
}

// loadConfig completes a config as the chart would. It leaves the Job a text in which comments cannot cause a rerun.
func (e *editor) loadConfig(j *job, name string, text []byte) error {
	if err := e.parseConfig(name, text); err != nil {
		return err
	}
	var workloads []ref.Ref
	for _, entry := range e.config.Workloads {
		workloads = append(workloads, entry.Ref())
	}
	j.instance = cmp.Or(e.options.Name, e.earlier.name, derive.Name(e.Chart, workloads))
	j.name = fullName(j.instance)

	root, err := config.Document(name, text)
	if err != nil {
		return err
	}
	root = yamldoc.Copy(root)
	if err := e.moveObjects(root, e.earlier.config); err != nil {
		return err
	}
	addSection := func(key string) {
		section := &yaml.Node{Kind: yaml.MappingNode}
		yamldoc.Set(section, "configMap", yamldoc.Text(j.name+"-"+key))
		yamldoc.Set(root, key, section)
	}
	if e.config.Hold == nil && !e.config.HoldDeclined() && len(e.canBeHeld()) > 0 {
		addSection("hold")
	}
	if e.config.Report == nil && j.Report.Enabled {
		addSection("report")
	}
	if j.configText, err = yamldoc.Encode(root); err != nil {
		return err
	}
	return e.parseConfig(name+", with its objects filled in", j.configText)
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
				e.needsConsent(o, "the config creates it")
			}
		}
		switch {
		case !onlyNames(node):
		case len(rendered) == 0:
			if moved := e.movedEarlier(at, earlierConfig); moved != nil {
				*node = *moved
			}
		case at.Resource == ref.Secret:
			e.refuse(problem.Invalid(rendered[0].String(), "its values would move into the config, which is a ConfigMap").
				Fix("take it out of objects"))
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
