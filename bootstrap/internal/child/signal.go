package child

import (
	"context"
	"errors"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/retry"
)

// stopSignal is what a child process is sent once ctx has ended.
func stopSignal(ctx context.Context) syscall.Signal {
	if cause, ok := errors.AsType[retry.Signalled](context.Cause(ctx)); ok {
		if signal, ok := cause.Signal.(syscall.Signal); ok {
			return signal
		}
	}
	return syscall.SIGTERM
}
