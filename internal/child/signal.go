package child

import (
	"context"
	"errors"
	"os"
	"syscall"
)

// Signalled is the cause of a context that a signal ended. A child process gets
// the same signal, since some programs stop gracefully on only one of them.
type Signalled struct{ Signal os.Signal }

func (s Signalled) Error() string { return "received signal: " + s.Signal.String() }

// stopSignal is what a child process is sent once ctx has ended.
func stopSignal(ctx context.Context) syscall.Signal {
	if cause, ok := errors.AsType[Signalled](context.Cause(ctx)); ok {
		if signal, ok := cause.Signal.(syscall.Signal); ok {
			return signal
		}
	}
	return syscall.SIGTERM
}
