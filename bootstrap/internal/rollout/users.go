package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// User is a pod that uses a database, or could start to at any moment.
type User struct {
	// Name gives the pod and its workload.
	Name string
	// Old says that it lacks this run's key.
	Old bool
	// Bears lists the contracting files that its release is known to have had.
	Bears []int64
}

// Users lists the pods that a change to the database could break.
func (h Hold) Users(ctx context.Context, env step.Env, database string) (users []User, err error) {
	err = env.Until(ctx, func() error {
		users = nil
		for _, w := range h.using(database) {
			pods, err := w.Pods(ctx, env)
			if err != nil {
				return err
			}
			for _, p := range slices.DeleteFunc(pods, func(p Pod) bool { return !h.mayRun(p) }) {
				users = append(users, User{
					Name: fmt.Sprintf("pod %s of %s", p.Name, w.Ref), Old: p.key == "" || p.key != h.key,
					Bears: h.Book().Releases[p.key].Finish[database],
				})
			}
		}
		return nil
	})
	return users, err
}

// JudgeUsers is pending until every such pod has this run's key, and has been restarted for the schema.
func (h Hold) JudgeUsers(ctx context.Context, env step.Env, database string) error {
	for _, before := range h.using(database) {
		w, pods, err := h.look(ctx, env, before)
		old := slices.IndexFunc(pods, func(p Pod) bool {
			return h.mayRun(p) && (p.key != h.key || p.schema != w.Template.Labels[schemaLabel])
		})
		switch {
		case err != nil:
			return err
		case before.key != "" && w.key == "":
			return step.Superseded(w.Ref.String(), "it is no longer held")
		case old >= 0 && w.key == "":
			return problem.Refused(w.Ref.String(), "a contracting file is due, but it is not held, so its old pods cannot be told from new").
				Fix("add the hold's container to it; or, if it does not use database/%s, leave that out of its databases", database)
		case old >= 0:
			return problem.Pending(w.Ref.String(), "a contracting file waits for its old pod %s to go", pods[old].Name).
				Fix("see that its rollout goes on, and give the run a timeout longer than the pods' terminationGracePeriodSeconds")
		}
	}
	return nil
}

func (h Hold) using(database string) []Workload {
	return slices.DeleteFunc(slices.Clone(h.workloads), func(w Workload) bool { return !slices.Contains(w.Databases, database) })
}

// Serving names a workload whose ready pods would see a change to the database, if there is one. It needs no hold.
func Serving(ctx context.Context, env step.Env, database string) (name string, err error) {
	err = env.Until(ctx, func() error {
		workloads, _, err := readAll(ctx, env)
		for _, w := range workloads {
			if slices.Contains(w.Databases, database) && w.ready > 0 && (w.key == "" || !w.recreates) {
				name = cmp.Or(name, w.Ref.String())
			}
		}
		return err
	})
	return name, err
}
