// Package inject adds Slipway to rendered manifests, and removes from them what its config replaces. It does no I/O.
package inject

import (
	"cmp"
	"errors"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// Result is the new manifests, and what a person should know about them.
type Result struct {
	Manifests []byte
	// Changes is empty if there was nothing to do. Manifests are then the input.
	Changes  []Change
	Warnings []*problem.Problem
}

// Change is something that was done to the manifests.
type Change struct{ Object, Action, Reason string }

// editor gathers removals and edits. The objects themselves keep their nodes.
type editor struct {
	*model.Chart
	input
	Result
	options Options
	config  *config.Config
	removed map[*model.Object]bool
	edited  map[*model.Object]*yaml.Node
	// twins follow their objects in the output: the hook that is left of a Job which became a task.
	twins    map[*model.Object]*yaml.Node
	refusals []error
	// reissued maps each Secret whose maker was removed to that maker.
	reissued map[ref.Ref]*model.Object
}

// Inject returns the documents with Slipway added. Its error joins every reason why that would not be safe.
func Inject(documents []manifest.Document, options Options) (*Result, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	in, err := readInput(documents)
	if err != nil {
		return nil, err
	}
	e := &editor{
		Chart: model.Rendered(in.objects, cmp.Or(options.Namespace, in.earlier.namespace)), input: in, options: options,
		removed: map[*model.Object]bool{}, edited: map[*model.Object]*yaml.Node{}, reissued: map[ref.Ref]*model.Object{},
		twins: map[*model.Object]*yaml.Node{},
	}
	j := &job{image: options.Image}
	if j.overrides, err = options.over(in.earlier.overrides); err == nil {
		j.values, err = j.overrides.values()
	}
	if err != nil {
		return nil, err
	}
	name, text, err := e.chooseConfig()
	switch {
	case err != nil:
	case text == nil:
		err = e.passThrough(documents)
	case e.chart != nil:
		err = problem.Invalid(e.chart.String(), "the manifests already hold Slipway's chart").
			Fix("configure it through the chart's values, and leave inject out")
	case e.Home == "":
		err = problem.Invalid("", "the manifests do not say which namespace they are for").Fix("name it with -n NAMESPACE")
	default:
		if err = e.loadConfig(j, name, text); err == nil {
			err = e.rewrite(documents, j)
		}
	}
	if err != nil {
		return nil, err
	}
	return &e.Result, nil
}

func (e *editor) rewrite(documents []manifest.Document, j *job) error {
	e.refuseOperators()
	e.removeCertManager()
	e.removeCertgen()
	e.removeKeys()
	e.removeBundles()
	e.refuseSecondWriters()
	if err := e.convertJobs(j); err != nil {
		return err
	}
	e.warnOfHooks()
	if err := e.fit(j); err != nil {
		return err
	}
	e.hold(j)
	if err := errors.Join(e.refusals...); err != nil {
		return err
	}
	before, after, err := e.render(documents)
	if err != nil {
		return err
	}
	added, err := e.add(j, slices.Concat(before, after))
	if err != nil {
		return err
	}
	e.Manifests = slices.Concat(before, added, after)
	return e.checkOutput(j.Installer)
}

func (e *editor) remove(o *model.Object, reason string) {
	if !e.removed[o] {
		e.removed[o], e.Changes = true, append(e.Changes, Change{o.String(), "removed", reason})
	}
}

// edit keeps what change does to a copy of the object, if it reports that it did something.
func (e *editor) edit(o *model.Object, reason string, change func(*yaml.Node) bool) {
	node := e.edited[o]
	if node == nil {
		node = yamldoc.Copy(o.Node)
	}
	if !e.removed[o] && change(node) {
		e.edited[o], e.Changes = node, append(e.Changes, Change{o.String(), "edited", reason})
	}
}

// kept returns those of the objects that are not removed so far.
func (e *editor) kept(objects []*model.Object) []*model.Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o *model.Object) bool { return e.removed[o] })
}

func (e *editor) refuse(p *problem.Problem) { e.refusals = append(e.refusals, p) }

func (e *editor) warn(p *problem.Problem) { e.Warnings = append(e.Warnings, p) }
