package rollout

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// inputReader reads each input once in one observation.
type inputReader struct {
	env     step.Env
	schemas map[string]Schema
	digests map[ref.Ref]string
	// created holds when each Secret was made, if it has not been changed since.
	created map[ref.Ref]time.Time
}

func newInputReader(env step.Env, known Known) inputReader {
	r := inputReader{env: env, schemas: maps.Clone(known.Schemas), digests: map[ref.Ref]string{}, created: map[ref.Ref]time.Time{}}
	maps.Copy(r.digests, known.Unwritten)
	return r
}

// readSecrets digests the workload's Secrets, or returns one that is absent.
func (r inputReader) readSecrets(ctx context.Context, w Workload) (absent *ref.Ref, err error) {
	for _, at := range w.Secrets {
		if _, read := r.digests[at]; !read {
			s, err := secrets.Read(ctx, r.env.Kube, at)
			if err := cmp.Or(err, s.CheckNotContested(r.env)); err != nil {
				return nil, err
			}
			r.digests[at], r.created[at] = digestOf(r.env.Config, s), s.UntouchedSince
		}
		if r.digests[at] == "" {
			return &at, nil
		}
	}
	return nil, nil
}

// digestOf is empty for an absent Secret.
func digestOf(cfg *config.Config, s *secrets.Secret) string {
	switch c := secrets.CertificateAt(cfg, s.Ref); {
	case !s.Exists():
		return ""
	case c != nil:
		return s.Leaf(c.SecretKeys).Digest()
	}
	return secrets.Digest(s.Data)
}

// rereadSchemas keeps a slow run from putting back the label of an older schema.
func (r inputReader) rereadSchemas(ctx context.Context, w Workload) (err error) {
	for _, name := range w.Databases {
		if schema := r.schemas[name]; schema.Reread != nil {
			if schema.Digest, err = schema.Reread(ctx); err != nil {
				return err
			}
			schema.Reread = nil
			r.schemas[name] = schema
		}
	}
	return nil
}

// wanted gives a stamp for each kind of input that the workload has, with any further inputs of its schema.
func (r inputReader) wanted(w Workload, schemaInputs ...input) record {
	var secretInputs []input
	for _, at := range w.Secrets {
		// The same Secret has another digest in a config that does not make it.
		kind := "secret/"
		if secrets.CertificateAt(r.env.Config, at) != nil {
			kind = "certificate/"
		}
		secretInputs = append(secretInputs, input{at.Name, kind + at.Name, r.digests[at]})
	}
	for _, name := range w.Databases {
		schemaInputs = append(schemaInputs, input{name, r.schemas[name].ID, r.schemas[name].Digest})
	}
	if slices.ContainsFunc(w.Databases, func(name string) bool { return r.schemas[name].Unknown }) {
		schemaInputs = nil
	}
	want := record{secretsLabel: stampOf(secretInputs), schemaLabel: stampOf(schemaInputs)}
	maps.DeleteFunc(want, func(_ string, s stamp) bool { return len(s.Inputs) == 0 })
	return want
}

// input has a name within its config, and an ID that holds across configs.
type input struct{ name, id, digest string }

func stampOf(inputs []input) stamp {
	byName, byID := map[string]string{}, map[string]string{}
	for _, in := range inputs {
		byName[in.name], byID[in.id] = in.digest, secrets.Digest(map[string]string{in.id: in.digest})
	}
	return stamp{Label: secrets.Digest(byName), Inputs: byID}
}
