package trust

import (
	"context"

	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/report"
)

// replacingAnnotation names the release whose run is about to replace a certificate.
//
// That write can be on its way while a revert is applied, whose run finds the certificate right. So a run
// stores this note, checks that its release is still the newest, and only then writes. The revert's run
// removes the note, and the late write meets a conflict.
const replacingAnnotation = "slipway/replacing"

// writeLeaf stores a certificate's Secret, with the note first if replaces is set.
func writeLeaf(ctx context.Context, env step.Env, s *secrets.Secret, data map[string][]byte, replaces bool) error {
	if release := env.Policy.Release; replaces && release.Digest != "" {
		if err := s.Write(ctx, env, nil, s.AnnotationsWith(map[string]string{replacingAnnotation: release.Digest})); err != nil {
			return err
		}
		if err := release.Check(ctx, env.Kube); err != nil {
			return err
		}
	}
	return s.Write(ctx, env, data, s.AnnotationsWith(map[string]string{replacingAnnotation: ""}))
}

// keepLeaf is the change for a certificate that is right as it is.
func keepLeaf(env step.Env, s *secrets.Secret) step.Change {
	noted, own := s.Metadata.Annotations[replacingAnnotation], env.Policy.Release.Digest
	if noted == "" || own == "" || noted == own {
		return step.Line(stepCertificates, s.Ref.String(), report.Unchanged, "")
	}
	kept := step.Line(stepCertificates, s.Ref.String(), report.Updated, "kept an earlier release's run from replacing it")
	return kept.By(func(ctx context.Context) error { return writeLeaf(ctx, env, s, nil, false) })
}
