package cli

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestLintStopsOnASignalWhileItWaitsForInput(t *testing.T) {
	stdin, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errors.New("stopped by a signal"))
	var stderr strings.Builder
	if code := Main(ctx, "", []string{"lint", "-"}, stdin, io.Discard, &stderr); code != 1 || !strings.Contains(stderr.String(), "stopped by a signal") {
		t.Errorf("exit code %d: %s", code, &stderr)
	}
}
