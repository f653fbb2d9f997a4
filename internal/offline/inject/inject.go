// Package inject adds Slipway to rendered manifests, and removes from them what its config replaces. It does no I/O.
package inject

import (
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
	Changes   []Change
	Warnings  []*problem.Problem
}

// Change is something that was done to the manifests.
type Change struct{ Object, Action, Reason string }

// editor gathers removals and edits. The objects themselves keep their nodes.
type editor struct {
	*model.Chart
	Result
	config   *config.Config
	removed  map[*model.Object]bool
	edited   map[*model.Object]*yaml.Node
	refusals []error
	// reissued maps each Secret whose maker was removed to that maker.
	reissued map[ref.Ref]*model.Object
}

// Inject returns the documents with Slipway added. Its error joins every reason why that would not be safe.
func Inject(documents []manifest.Document, options Options) (*Result, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	in, err := readInput(documents, options.Namespace)
	if err != nil {
		return nil, err
	}
	e := &editor{Chart: in.release, removed: map[*model.Object]bool{}, edited: map[*model.Object]*yaml.Node{}, reissued: map[ref.Ref]*model.Object{}}
	text, err := e.loadConfig(options, in.earlierConfig)
	if err != nil {
		return nil, err
	}

	e.removeCertManager()
	e.removeCertgen()
	e.removeKeys()
	e.removeBundles()
	e.warnOfHooks()
	job := e.newJob(options, text)
	e.hold(job, in.earlierConfig != nil)
	if err := errors.Join(e.refusals...); err != nil {
		return nil, err
	}

	before, after, err := e.render(documents)
	if err != nil {
		return nil, err
	}
	added, err := e.add(job, slices.Concat(before, after))
	if err != nil {
		return nil, err
	}
	e.Manifests = slices.Concat(before, added, after)
	if err := e.lint(in.objects); err != nil {
		return nil, err
	}
	return &e.Result, nil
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
