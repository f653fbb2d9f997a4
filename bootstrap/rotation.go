package bootstrap

import (
	"context"

	"github.com/slipway-k8s/slipway/internal/report"
)

const (
	moveHeld = "certificates move to the new CA in a later run, once every pod trusts it"
	dropHeld = "an earlier CA is dropped in a later run, once no pod can serve its certificates"
)

// rollOut restarts and awaits the workloads until they run the stored
// certificates. A rotation under mutual TLS takes two rounds: trust, then leaves.
func (r *run) rollOut(ctx context.Context) error {
	for {
		before := r.certificates.After.Digest()
		if err := inOrder(ctx, r.restartAll, r.awaitRollouts); err != nil {
			return err
		}
		// Verify needs a fresh look too: the installer may have reset a bundle by now.
		if !r.certificates.MoveHeld && (r.noWait != "" || len(r.cfg.VerifyTargets()) == 0) {
			return nil
		}
		if changed, err := r.advanceIfLoaded(ctx, before, r.certificates.MoveHeld, moveHeld); !changed {
			return err
		}
	}
}

// recheckCertificates drops the CAs that may go, and repairs any bundle that the
// installer applied again while the run went on.
func (r *run) recheckCertificates(ctx context.Context) error {
	changed, err := r.advanceIfLoaded(ctx, r.certificates.After.Digest(), r.certificates.DropHeld, dropHeld)
	if !changed {
		return err
	}
	return r.rollOut(ctx)
}

// advanceIfLoaded looks at the certificates again. If work is held back and no old
// pod is left, it does that work. It reports whether pods have anything new to load.
func (r *run) advanceIfLoaded(ctx context.Context, rolled string, held bool, later string) (changed bool, err error) {
	loaded := ""
	if held {
		obstacle := r.noWait
		if obstacle == "" {
			if obstacle, err = r.awaitOldPods(ctx); err != nil {
				return false, err
			}
		}
		if obstacle == "" {
			loaded = rolled
		} else {
			r.tell(outcome(stepCA, r.cfg.CA.Ref().String(), report.Skipped, later+" ("+obstacle+")"))
		}
	}
	if r.plan {
		return false, nil
	}
	if err := inOrder(ctx, func(ctx context.Context) error { return r.advanceCertificates(ctx, loaded) }, r.awaitTargets); err != nil {
		return false, err
	}
	return r.certificates.After.Digest() != rolled, nil
}
