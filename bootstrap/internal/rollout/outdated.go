package rollout

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/report"
)

// outdatedInput is no digest, so any schema differs from it.
const outdatedInput = "outdated"

// Outdate is for a database that is about to get the schema that its workloads were started for, and so has gone back
// beneath them. It leaves a mark that restarts them afterwards, whichever run gets that far.
func Outdate(ctx context.Context, env step.Env, database string, schema Schema) error {
	wanted := stampOf([]input{{database, schema.ID, schema.Digest}})
	return env.Converge(ctx, func(ctx context.Context) (changes []step.Change, err error) {
		workloads, _, err := readAll(ctx, env)
		for _, w := range workloads {
			if !slices.Contains(w.Databases, database) || w.compare(schemaLabel, record{schemaLabel: wanted}) != current {
				continue
			}
			next, inputs := w.record(), map[string]string{}
			maps.Copy(inputs, next[schemaLabel].Inputs)
			inputs[schema.ID] = outdatedInput
			next[schemaLabel] = stamp{w.Template.Labels[schemaLabel], inputs}
			noted := step.Line(stepWorkloads, w.Ref.String(), report.Updated, "noted that database/"+database+" has changed beneath its pods")
			changes = append(changes, noted.By(func(ctx context.Context) error {
				_, err := env.Kube.Patch(ctx, w.Ref, types.MergePatchType, map[string]step.Metadata{"metadata": w.withRecord(next)})
				return err
			}))
		}
		return changes, err
	})
}

func (w Workload) withRecord(r record) step.Metadata {
	text, _ := json.Marshal(r) // plain data
	return step.Metadata{ResourceVersion: w.ResourceVersion, Annotations: map[string]string{inputsAnnotation: string(text)}}
}

// Image is what a command ran in.
type Image struct {
	// Names are as the workload has it, and as admission left it.
	Names []string
	// ID is the runtime's imageID.
	ID string
}

// differsIn reports whether the pod runs another image under the same name.
func (i Image) differsIn(p Pod) bool {
	// Runtimes differ in what they put before the digest.
	digest := func(id string) string { return id[strings.LastIndexAny(id, "@/")+1:] }
	return i.ID != "" && slices.ContainsFunc(i.Names, func(name string) bool {
		return p.imageIDs[name] != "" && digest(p.imageIDs[name]) != digest(i.ID)
	})
}

// movedImages returns an input for each database that was migrated by another image than the pods run under its name.
// Recording it restarts them once. If that does not help, the nodes have kept the old image, and a person must act.
func (r restarter) movedImages(ctx context.Context, w Workload) (moved []input, err error) {
	for _, name := range w.Databases {
		schema := r.known.Schemas[name]
		if schema.Image.ID == "" {
			continue
		}
		pods, err := w.Pods(ctx, r.env)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(pods, func(p Pod) bool { return p.key == w.key && p.Deleted == nil && schema.Image.differsIn(p) })
		if i < 0 {
			continue
		}
		in := input{"image/" + name, "image/" + schema.ID, schema.Image.ID}
		moved = append(moved, in)
		if w.isCurrent(pods[i]) && includes(w.record()[schemaLabel].Inputs, stampOf([]input{in}).Inputs) {
			r.env.Report.Warn(w.Ref.String(),
				fmt.Sprintf("its pod %s runs another %s than the one that migrated database/%s, even after a restart", pods[i].Name, schema.Image.Names[0], name),
				"name the image by a tag that never moves, or set imagePullPolicy: Always")
		}
	}
	return moved, nil
}
