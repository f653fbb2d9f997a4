package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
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
	Metadata metadata     `json:"metadata"`
	Webhooks []guardEntry `json:"webhooks"`
}

// exemption makes the webhook skip one user's real requests for one resource. Dry
// runs still reach it, or an overlapping run's exemption would hide a denial.
// A string quoted as ASCII for Go is also a CEL string.
func exemption(username string, resource ref.Resource) matchCondition {
	return matchCondition{Name: exemptionName, Expression: fmt.Sprintf(
		"request.userInfo.username != %+q || request.resource.resource != %+q || (has(request.dryRun) && request.dryRun)",
		username, resource.Plural)}
}

// createPastWebhooks creates the object, exempting Slipway from each listed
// webhook that turns out to be unreachable, for as long as the create takes.
func (r *run) createPastWebhooks(ctx context.Context, o config.Object, obj *kube.Object) (err error) {
	exempted := false
	defer func() {
		if exempted {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
			defer cancel()
			if cleanupErr := r.unexempt(ctx, o.BypassWebhooks, false); cleanupErr != nil {
				err = errors.Join(cleanupErr, err)
			}
		}
	}()
	var createErr error
	err = retry.Until(ctx, r.report, func() error {
		_, createErr = r.kube.Create(ctx, objectRef(o), obj)
		unreachable := kube.UnreachableWebhook(createErr)
		if unreachable == "" {
			return nil
		}
		// Each attempt looks again: an overlapping run may have removed the entry.
		exempted = true
		if err := r.exempt(ctx, o, unreachable); err != nil {
			return err
		}
		return createErr
	})
	if err != nil {
		return err
	}
	return createErr
}

func (r *run) exempt(ctx context.Context, o config.Object, webhook string) error {
	for _, listed := range o.BypassWebhooks {
		g, err := r.readGuard(ctx, listed.Ref())
		if err != nil {
			return err
		}
		i := slices.IndexFunc(g.Webhooks, func(entry guardEntry) bool { return entry.Name == webhook })
		if i < 0 {
			continue
		}
		username, err := r.kube.Username(ctx)
		if err != nil {
			return err
		}
		wanted := exemption(username, o.Resource)
		if slices.Contains(g.Webhooks[i].MatchConditions, wanted) {
			continue
		}
		if err := r.patchGuard(ctx, listed.Ref(), g, []guardEntry{{webhook, []matchCondition{wanted}}}); err != nil {
			return err
		}
		r.report.Warn(objectRef(o).String(), "webhook "+webhook+" is unreachable, so Slipway exempts itself for this one create", "")
	}
	return nil
}

// removeExemptions cleans up after a run that was killed while it was exempt.
func (r *run) removeExemptions(ctx context.Context) error {
	for _, o := range r.cfg.Objects {
		if err := r.unexempt(ctx, o.BypassWebhooks, true); err != nil {
			return err
		}
	}
	return nil
}

// unexempt removes every exemption. Only one that was left over is worth a line in the report.
func (r *run) unexempt(ctx context.Context, webhooks []config.Target, leftOver bool) error {
	for _, listed := range webhooks {
		err := retry.Until(ctx, r.report, func() error {
			g, err := r.readGuard(ctx, listed.Ref())
			var removals []guardEntry
			for _, entry := range g.Webhooks {
				if slices.ContainsFunc(entry.MatchConditions, func(c matchCondition) bool { return c.Name == exemptionName }) {
					removals = append(removals, guardEntry{entry.Name, []matchCondition{{Name: exemptionName, Patch: "delete"}}})
				}
			}
			if len(removals) > 0 && !r.plan {
				err = r.patchGuard(ctx, listed.Ref(), g, removals)
			}
			if len(removals) > 0 && leftOver && err == nil {
				r.tell(outcome(stepObjects, listed.Ref().String(), report.Updated, "an earlier run had left its exemption"))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readGuard returns no entries for an absent configuration.
func (r *run) readGuard(ctx context.Context, at ref.Ref) (guard, error) {
	obj, err := r.kube.Get(ctx, at)
	if obj == nil {
		return guard{}, err
	}
	return kube.Decode[guard](obj)
}

func (r *run) patchGuard(ctx context.Context, at ref.Ref, read guard, entries []guardEntry) error {
	_, err := r.kube.Patch(ctx, at, types.StrategicMergePatchType, guard{metadata{ResourceVersion: read.Metadata.ResourceVersion}, entries})
	return err
}
