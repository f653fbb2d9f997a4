package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const (
	// exemptionName names Slipway's entry in a webhook's matchConditions.
	exemptionName = "slipway/bypass"
	// cleanupTimeout fits inside a pod's usual grace period.
	cleanupTimeout = 10 * time.Second
)

type matchCondition struct {
	Name       string `json:"name"`
	Expression string `json:"expression,omitempty"`
	Patch      string `json:"$patch,omitempty"`
}

type guardEntry struct {
	Name            string           `json:"name"`
	MatchConditions []matchCondition `json:"matchConditions"`
}

// guard is a webhook configuration as far as exemptions go. It is also the shape of their patches.
type guard struct {
	Metadata step.Metadata `json:"metadata"`
	Webhooks []guardEntry  `json:"webhooks"`
}

// exemption makes the webhook skip one user's real requests for one resource. Dry
// runs still reach it, or an overlapping run's exemption would hide a denial.
// A string quoted as ASCII for Go is also a CEL string.
func exemption(username string, resource ref.Resource) matchCondition {
	return matchCondition{Name: exemptionName, Expression: fmt.Sprintf(
		"request.userInfo.username != %+q || request.resource.resource != %+q || (has(request.dryRun) && request.dryRun)",
		username, resource.Plural)}
}

// pastWebhooks writes the object, exempting Slipway from each listed
// webhook that turns out to be unreachable, for as long as the write takes.
func pastWebhooks(ctx context.Context, env step.Env, o config.Object, write func(exempt bool) error) (err error) {
	if len(o.BypassWebhooks) == 0 {
		return write(false)
	}
	exempted := false
	defer func() {
		if exempted {
			err = errors.Join(unexempt(ctx, env, o.BypassWebhooks), err)
		}
	}()
	var writeErr error
	err = env.Until(ctx, func() error {
		writeErr = write(exempted)
		unreachable := kube.UnreachableWebhook(writeErr)
		if unreachable == "" {
			return nil
		}
		// Each attempt looks again: an overlapping run may have removed the entry.
		exempted = true
		if err := exempt(ctx, env, o, unreachable); err != nil {
			return err
		}
		return writeErr
	})
	if err != nil {
		return err
	}
	return writeErr
}

func exempt(ctx context.Context, env step.Env, o config.Object, webhook string) error {
	for _, listed := range o.BypassWebhooks {
		g, err := readGuard(ctx, env, listed.Ref())
		if err != nil {
			return err
		}
		i := slices.IndexFunc(g.Webhooks, func(entry guardEntry) bool { return entry.Name == webhook })
		if i < 0 {
			continue
		}
		username, err := env.Kube.Username(ctx)
		if err != nil {
			return err
		}
		wanted := exemption(username, o.Resource)
		if slices.Contains(g.Webhooks[i].MatchConditions, wanted) {
			continue
		}
		if err := patchGuard(ctx, env, listed.Ref(), g, []guardEntry{{webhook, []matchCondition{wanted}}}); err != nil {
			return err
		}
		env.Report.Warn(objectRef(o).String(), "webhook "+webhook+" is unreachable, so Slipway exempts itself for this one write", "")
	}
	return nil
}

// unexempt removes the exemptions of this run, even if it is ending.
func unexempt(ctx context.Context, env step.Env, webhooks []config.Target) error {
	ctx, cancel := context.WithTimeout(retry.Unstoppable(context.WithoutCancel(ctx)), cleanupTimeout)
	defer cancel()
	var errs []error
	for _, listed := range webhooks {
		err := env.Until(ctx, func() error {
			g, err := readGuard(ctx, env, listed.Ref())
			if removals := g.removals(); len(removals) > 0 {
				err = patchGuard(ctx, env, listed.Ref(), g, removals)
			}
			return err
		})
		if err != nil {
			errs = append(errs, problem.Failed(listed.Ref().String(), "Slipway's exemption could not be removed: %w", problem.From(err).Cause).
				Fix("the next run removes it; or delete the matchConditions entry %s yourself", exemptionName))
		}
	}
	return errors.Join(errs...)
}

// RemoveExemptions cleans up after a run that was killed while it was exempt.
func RemoveExemptions(ctx context.Context, env step.Env) error {
	for _, o := range env.Config.Objects {
		for _, listed := range o.BypassWebhooks {
			err := env.Converge(ctx, func(ctx context.Context) ([]step.Change, error) {
				g, err := readGuard(ctx, env, listed.Ref())
				if len(g.removals()) == 0 {
					return nil, err
				}
				removed := step.Line(stepObjects, listed.Ref().String(), report.Updated, "an earlier run had left its exemption")
				return []step.Change{removed.By(func(ctx context.Context) error { return patchGuard(ctx, env, listed.Ref(), g, g.removals()) })}, nil
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// removals returns the patch entries that delete every exemption.
func (g guard) removals() []guardEntry {
	var removals []guardEntry
	for _, entry := range g.Webhooks {
		if slices.ContainsFunc(entry.MatchConditions, func(c matchCondition) bool { return c.Name == exemptionName }) {
			removals = append(removals, guardEntry{entry.Name, []matchCondition{{Name: exemptionName, Patch: "delete"}}})
		}
	}
	return removals
}

// readGuard returns no entries for an absent configuration.
func readGuard(ctx context.Context, env step.Env, at ref.Ref) (guard, error) {
	obj, err := env.Kube.Get(ctx, at)
	if obj == nil {
		return guard{}, err
	}
	return kube.Decode[guard](obj)
}

func patchGuard(ctx context.Context, env step.Env, at ref.Ref, read guard, entries []guardEntry) error {
	_, err := env.Kube.Patch(ctx, at, types.StrategicMergePatchType, guard{step.Metadata{ResourceVersion: read.Metadata.ResourceVersion}, entries})
	return err
}
