package trust

import (
	"context"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// Settle returns once each target with settle has stayed right for that long. If one goes
// wrong first, it is repaired and reported as disturbed: the caller verifies and settles anew.
func Settle(ctx context.Context, env step.Env, last Result) (_ Result, disturbed bool, err error) {
	watched := slices.DeleteFunc(slices.Clone(env.Config.CABundles), func(b config.CABundle) bool { return b.Settle.Duration == 0 })
	if len(watched) == 0 || env.Policy.NoWait() != "" {
		return last, false, nil
	}
	began, loaded := time.Now(), last.After.Digest()
	// Not env.Until: this wait is no work, and a repeat run writes no report.
	err = retry.Until(ctx, env.Report, func() (waiting error) {
		// Taken before the reads, so that the last of them comes after the time is up.
		elapsed := time.Since(began)
		for _, b := range watched {
			t, err := ReadTarget(ctx, env.Kube, b.Ref(), b.Key)
			if err != nil {
				return err
			}
			if t.metadata.ResourceVersion != last.versions[b.Ref()] {
				if last, err = Sync(ctx, env, last, Pods{}); err != nil {
					return err
				}
				if disturbed = last.wrote || len(last.late) > 0 || last.After.Digest() != loaded; disturbed {
					return nil
				}
			}
			if elapsed < b.Settle.Duration {
				waiting = problem.Pending(b.Ref().String(), "it must stay right for %s", b.Settle.Duration).
					Fix("if it keeps losing its caBundle, stop the writer that its managedFields name; else shorten settle, or raise timeout")
			}
		}
		return waiting
	})
	for _, b := range watched {
		if err == nil && !disturbed && last.versions[b.Ref()] != "" {
			env.Note(stepBundles, b.Ref().String(), report.Ready, "it stayed right for "+b.Settle.String())
		}
	}
	return last, disturbed, err
}

func warnIfUnsettled(env step.Env, wanted config.CABundle, t *Target) {
	if t.operator != "" && wanted.Settle.Duration == 0 {
		env.Report.Warn(t.ref.String(), "it was written by "+t.operator+", which may add an entry with no caBundle after this run",
			"if that is an operator, give this entry of caBundles a settle: {ref: "+t.ref.String()+", settle: 10s}")
	}
}
