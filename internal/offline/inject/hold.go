package inject

import (
	"cmp"
	"encoding/json"
	"slices"

	goyaml "go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

const holdContainer = "slipway-hold"

// workloads returns those in the manifests whose entry in the config passes a test.
func (e *editor) workloads(passes func(config.Workload, *model.Object) bool) (all []*model.Object) {
	// An entry with ref wins over a selector, and an earlier selector over a later one.
	entries := map[*model.Object]config.Workload{}
	for _, entry := range e.config.Workloads {
		for _, o := range e.Entries(entry, e.Home) {
			if _, listed := entries[o]; !listed || entry.Selector == "" {
				entries[o] = entry
			}
		}
	}
	return kit.Filter(e.kept(e.Objects), func(o *model.Object) bool {
		entry, listed := entries[o]
		return listed && passes(entry, o)
	})
}

func (e *editor) canBeHeld() []*model.Object {
	return e.workloads(func(entry config.Workload, o *model.Object) bool { return e.config.CanBeHeld(entry, o.Ref(), e.Home) })
}

// hold gives the held workloads their init container. After an earlier injection, it takes it from the others.
func (e *editor) hold(j *job) {
	var held []*model.Object
	if h := e.config.Hold; h != nil {
		held = e.canBeHeld()
		if j.holdKey = h.Key; h.Key == "" {
			j.holdKey = e.deriveKey(j, held)
		}
		if held = append(held, e.laterHooks()...); len(held) == 0 {
			e.warn(problem.Invalid(h.Ref().String(), "no workload in the manifests has a database input, so none is held").
				Fix("list them under workloads"))
		}
	}
	for _, o := range e.Objects {
		if !o.IsWorkload() {
			continue
		}
		switch have := o.Pod.Spec.InitContainers; {
		case slices.Contains(held, o):
			if want := e.holder(j, o); len(have) == 0 || !equality.Semantic.DeepEqual(have[0], want) {
				e.edit(o, "held until the key "+j.holdKey+" opens", func(root *goyaml.Node) bool { return setHolder(root, &want) })
			}
		case e.earlier.config != nil && slices.ContainsFunc(have, func(c corev1.Container) bool { return c.Name == holdContainer }):
			e.edit(o, "no longer held", func(root *goyaml.Node) bool { return setHolder(root, nil) })
		}
	}
}

// deriveKey digests what can change the schema. A new key restarts the held workloads,
// so it takes the config as it was written, without the defaults of this version of Slipway.
func (e *editor) deriveKey(j *job, held []*model.Object) string {
	var inputs struct {
		Databases any               `json:"databases,omitempty"`
		Tasks     any               `json:"tasks,omitempty"`
		Files     map[string]string `json:"files,omitempty"`
		Binary    map[string]string `json:"binary,omitempty"`
		Sources   []string          `json:"sources,omitempty"`
	}
	_ = yaml.Unmarshal(j.configText, &inputs) // it has been parsed, and other keys are ignored
	inputs.Sources = []string{j.Migrations.ConfigMap, j.Migrations.Image}
	if j.migrations != nil {
		inputs.Files = j.migrations.Data
		// kustomize puts a file there if it is not UTF-8.
		inputs.Binary = yamldoc.Decode[struct{ BinaryData map[string]string }](j.migrations.Node).BinaryData
	}
	for _, db := range e.config.Databases {
		if kit.Value(db.Commands).From == nil && (db.Commands != nil || j.Migrations.ConfigMap+j.Migrations.Image == "") {
			inputs.Sources = append(inputs.Sources, j.image)
		}
	}
	for _, o := range slices.Concat(held, e.clonedWorkloads()) {
		for _, c := range o.Pod.Containers() {
			if c.Name != holdContainer {
				inputs.Sources = append(inputs.Sources, c.Image)
			}
		}
	}
	for _, o := range kit.Filter(e.sources(isEarly), (*model.Object).IsJob) {
		pod, _ := json.Marshal(o.Pod.Spec) // plain data
		inputs.Sources = append(inputs.Sources, digest(pod))
	}
	slices.Sort(inputs.Sources)
	inputs.Sources = slices.Compact(inputs.Sources)
	text, _ := json.Marshal(inputs) // plain data
	return digest(text)[:16]
}

func (e *editor) holder(j *job, workload *model.Object) corev1.Container {
	key := &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: e.config.Hold.ConfigMap}, Key: j.holdKey}
	c := corev1.Container{
		Name: holdContainer, Image: cmp.Or(j.HoldContainer.Image, j.image), ImagePullPolicy: j.Image.PullPolicy, Args: []string{"version"},
		Env:             []corev1.EnvVar{{Name: "SLIPWAY_HOLD", ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: key}}},
		SecurityContext: j.HoldContainer.SecurityContext.DeepCopy(),
	}
	// A pinned image is a wish that nothing restart the pods, so they are then no evidence for a change.
	neighbour := workload
	if j.HoldContainer.Image != "" {
		neighbour = nil
	}
	c.Resources = e.withLimits(j.HoldContainer.Resources, neighbour, "100m", "64Mi")
	// The kubelet would refuse runAsNonRoot beside the root that the container inherits.
	user := kit.Value(workload.Pod.Spec.SecurityContext).RunAsUser
	if own := c.SecurityContext; user != nil && *user == 0 && own != nil && own.RunAsUser == nil {
		own.RunAsUser = new(int64(65532))
	}
	return c
}

// setHolder puts the container first among the init containers, in place of any other of its name. Nil only removes that.
func setHolder(root *goyaml.Node, holder *corev1.Container) bool {
	pod := yamldoc.Get(root, "spec", "template", "spec")
	if pod == nil || pod.Kind != goyaml.MappingNode {
		return false
	}
	containers := slices.DeleteFunc(yamldoc.Items(yamldoc.Get(pod, "initContainers")), func(c *goyaml.Node) bool {
		return yamldoc.Decode[corev1.Container](c).Name == holdContainer
	})
	if holder != nil {
		text, _ := yaml.Marshal(holder) // plain data
		node, _ := yamldoc.Parse(text)
		containers = slices.Insert(containers, 0, node)
	}
	if len(containers) == 0 {
		return yamldoc.Delete(pod, "initContainers")
	}
	yamldoc.Set(pod, "initContainers", &goyaml.Node{Kind: goyaml.SequenceNode, Content: containers})
	return true
}
