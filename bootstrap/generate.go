package bootstrap

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/report"
)

const stepSecrets = "secrets"

// generateSecrets fills each wanted key that has no value. A value that exists is never changed.
func (r *run) generateSecrets(ctx context.Context) error {
	for _, wanted := range r.cfg.Secrets {
		err := r.converge(ctx, func(ctx context.Context) ([]change, error) {
			s, err := r.readSecret(ctx, wanted.Ref())
			if err != nil {
				return nil, err
			}
			c, err := r.generate(s, wanted)
			return []change{c}, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) generate(s *secret, wanted config.Secret) (change, error) {
	data := map[string][]byte{}
	for key, random := range wanted.Generate {
		if isBlank(s.Data[key]) {
			data[key] = randomText(random.Length)
		}
		r.report.Hide(string(s.Data[key]))
	}
	if len(data) == 0 {
		return outcome(stepSecrets, s.ref.String(), report.Unchanged, ""), nil
	}
	keys := slices.Sorted(maps.Keys(data))
	c := outcome(stepSecrets, s.ref.String(), s.writeAction(), "generated "+strings.Join(keys, ", "))
	r.warnOfEmptyKeys(s, keys...)
	if r.plan {
		r.planned[s.ref] = digest(data)
	}
	return c.by(func(ctx context.Context) error { return r.writeSecret(ctx, s, data, nil) }), s.checkWritable(data)
}

// randomText uses only letters and digits, which need no escaping in a URL or a shell.
func randomText(length int) []byte {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	text := make([]byte, 0, length)
	for len(text) < length {
		var b [1]byte
		_, _ = rand.Read(b[:]) // documented never to fail
		// Discarding, where a remainder would favour the first letters.
		if i := int(b[0] & 63); i < len(alphabet) {
			text = append(text, alphabet[i])
		}
	}
	return text
}
