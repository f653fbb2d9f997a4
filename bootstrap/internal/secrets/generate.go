// Package secrets reads and writes Secrets, and fills those that hold random values.
package secrets

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

const stepName = "secrets"

// Unwritten holds the Secrets that are not as a sync would leave them. Each has the digest
// that a plan foresees for it, or none if nothing may be restarted with it.
type Unwritten map[ref.Ref]string

// Result is what Generate found.
type Result struct {
	Unwritten Unwritten
	// Replaced is for step.Env.
	Replaced map[ref.Ref]bool
}

// Generate fills each wanted key that has no value. A value that exists is never changed.
func Generate(ctx context.Context, env step.Env) (Result, error) {
	result := Result{Unwritten{}, map[ref.Ref]bool{}}
	for _, wanted := range env.Config.Secrets {
		err := env.Converge(ctx, func(ctx context.Context) ([]step.Change, error) {
			s, readers, err := observe(ctx, env, wanted)
			if err != nil {
				return nil, err
			}
			change, err := result.fill(env, wanted, s, readers)
			return []step.Change{change}, err
		})
		if err != nil {
			return Result{}, err
		}
	}
	return result, nil
}

// observe looks for readers only if a value is to be made.
func observe(ctx context.Context, env step.Env, wanted config.Secret) (s *Secret, readers []reader, err error) {
	s, err = Read(ctx, env.Kube, wanted.Ref())
	if err != nil || len(missingValues(s, wanted)) == 0 || !env.Policy.Generates() {
		return s, nil, err
	}
	if readers, err = listReaders(ctx, env, s.Ref); err != nil || len(readers) == 0 {
		return s, nil, err
	}
	// They may have started with what another run has made meanwhile.
	s, err = Read(ctx, env.Kube, s.Ref)
	return s, readers, err
}

func (r Result) fill(env step.Env, wanted config.Secret, s *Secret, readers []reader) (step.Change, error) {
	for key := range wanted.Generate {
		env.Report.Hide(string(s.Data[key]))
	}
	r.Replaced[s.Ref] = s.Metadata.Annotations[replacedAnnotation] != ""
	data := missingValues(s, wanted)
	keys := slices.Sorted(maps.Keys(data))
	switch {
	case len(data) == 0:
		delete(r.Unwritten, s.Ref)
		return step.Line(stepName, s.Ref.String(), report.Unchanged, ""), nil
	case !env.Policy.Generates():
		r.Unwritten[s.Ref] = ""
		reason := "it has no value for " + strings.Join(keys, ", ") + ", and renew generates none"
		env.Report.Warn(s.Ref.String(), reason, restoreOrRegenerate(env, s))
		return step.Line(stepName, s.Ref.String(), report.Skipped, reason), nil
	}
	readers = slices.DeleteFunc(readers, func(r reader) bool { return r.key != "" && data[r.key] == nil })
	if err := refuseIfLost(env, s, keys, len(data) == len(wanted.Generate), readers); err != nil {
		return step.Change{}, err
	}
	notes := map[string]string{generatedAnnotation: strings.Join(slices.Sorted(maps.Keys(wanted.Generate)), ","), regenerateAnnotation: ""}
	reason := "generated " + strings.Join(keys, ", ")
	if pods := lastingPods(readers); pods != "" {
		r.Replaced[s.Ref], notes[replacedAnnotation] = true, "true"
		env.Report.Warn(s.Ref.String(), "it gets a new value after these pods had read it: "+pods,
			"Slipway restarts those that are in workloads; restart any other yourself")
	}
	r.Unwritten[s.Ref] = Digest(data)
	s.WarnOfEmptyKeys(env.Report, keys...)
	write := func(ctx context.Context) error { return s.Write(ctx, env, data, s.AnnotationsWith(notes)) }
	return step.Line(stepName, s.Ref.String(), s.WriteAction(), reason).By(write), s.CheckWritable(data)
}

func missingValues(s *Secret, wanted config.Secret) map[string][]byte {
	data := map[string][]byte{}
	for key, random := range wanted.Generate {
		if IsBlank(s.Data[key]) {
			data[key] = randomText(random.Length)
		}
	}
	return data
}

// randomText uses only letters and digits, which need no escaping in a URL or a shell.
func randomText(length int) []byte {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	text := make([]byte, 0, length)
	for len(text) < length {
		var b [1]byte
		_, _ = rand.Read(b[:]) // documented never to fail
		// A remainder would favour the first letters, so a byte that is too large is discarded.
		if i := int(b[0] & 63); i < len(alphabet) {
			text = append(text, alphabet[i])
		}
	}
	return text
}
