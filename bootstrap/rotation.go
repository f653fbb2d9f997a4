package bootstrap

import (
	"cmp"
	"context"
	"time"

	"github.com/slipway-k8s/slipway/internal/report"
)

const (
	moveHeld = "certificates move to the new CA in a later run, once every pod trusts it"
	dropHeld = "an earlier CA is dropped in a later run, once no pod can serve its certificates"
	// justNow spares a run that waited for nothing from reading everything twice.
	justNow = 10 * time.Millisecond
)

// rollOut restarts and awaits the workloads until they run the stored
// certificates. A rotation under mutual TLS takes two rounds: trust, then leaves.
func (r *run) rollOut(ctx context.Context) error {
	for {
		if err := inOrder(ctx, r.restartAll, r.awaitRollouts); err != nil {
			return err
		}
		var pods progress
		var err error
		switch {
		case r.certificates.MoveHeld:
			pods.loaded, err = r.loadedByPods(ctx, moveHeld, r.awaitOldPods)
		case r.noWait != "" || len(r.cfg.VerifyTargets()) == 0:
			return nil // otherwise verify needs a fresh look: the installer may have reset a bundle by now
		}
		if err != nil {
			return err
		}
		if changed, err := r.lookAgain(ctx, pods); !changed {
			return err
		}
	}
}

// recheckCertificates drops the CAs that may go, and repairs any bundle that the
// installer applied again while the run went on.
func (r *run) recheckCertificates(ctx context.Context) (err error) {
	pods := progress{verified: true}
	if r.certificates.DropHeld {
		if pods.loaded, err = r.loadedByPods(ctx, dropHeld, r.awaitOldPods, r.findStraggler); err != nil {
			return err
		}
	}
	if changed, err := r.lookAgain(ctx, pods); !changed {
		return err
	}
	return r.rollOut(ctx)
}

// loadedByPods returns the digest of the certificates once no pod has older ones.
// If a check finds an obstacle, it reports what is left to a later run.
func (r *run) loadedByPods(ctx context.Context, later string, checks ...func(context.Context) (string, error)) (digest string, err error) {
	obstacle := r.noWait
	for i := 0; i < len(checks) && obstacle == ""; i++ {
		if obstacle, err = checks[i](ctx); err != nil {
			return "", err
		}
	}
	if obstacle != "" {
		r.tell(outcome(stepCA, r.cfg.CA.Ref().String(), report.Skipped, later+" ("+obstacle+")"))
		return "", nil
	}
	return r.certificates.After.Digest(), nil
}

// findStraggler verifies again if a replica served an old certificate, since that one may have been terminating.
func (r *run) findStraggler(ctx context.Context) (obstacle string, err error) {
	if r.straggler.Swap(nil) != nil {
		err = r.verify(ctx)
	}
	return *cmp.Or(r.straggler.Load(), new("")), err
}

// lookAgain repeats the certificate step, and reports whether pods have anything new to load.
func (r *run) lookAgain(ctx context.Context, pods progress) (changed bool, err error) {
	if r.plan || pods.loaded == "" && time.Since(r.lookedAt) < justNow {
		return false, nil
	}
	before := r.certificates.After.Digest()
	if err := r.advanceCertificates(ctx, pods); err != nil {
		return false, err
	}
	if err := r.awaitTargets(ctx); err != nil {
		return false, err
	}
	return r.certificates.After.Digest() != before, nil
}
