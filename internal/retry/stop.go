package retry

import (
	"context"
	"errors"
	"os"
)

// ErrStopped ends a wait, or keeps work from starting, once there is no point in going on.
// It is never the cause of a failure, so it is not shown beside one.
var ErrStopped = errors.New("stopped early")

// Signalled is the cause of a context that a signal ended. A child process gets
// the same signal, since some programs stop gracefully on only one of them.
type Signalled struct{ Signal os.Signal }

func (s Signalled) Error() string { return "received signal: " + s.Signal.String() }

// stopKey finds the context that is cancelled by a stop.
type stopKey struct{}

// WithStop returns a function that ends the waits under ctx. Unlike a cancellation,
// it interrupts no request, statement or command.
func WithStop(ctx context.Context) (context.Context, func()) {
	signal, stop := context.WithCancel(stopSignal(ctx))
	return context.WithValue(ctx, stopKey{}, signal), stop
}

// Unstoppable is for work that must be seen through once it has begun.
func Unstoppable(ctx context.Context) context.Context {
	return context.WithValue(ctx, stopKey{}, context.Background())
}

// Stopped returns ErrStopped if no new work should start.
func Stopped(ctx context.Context) error {
	if stopSignal(ctx).Err() != nil {
		return ErrStopped
	}
	return nil
}

// Waiting returns a context for something that only waits. A stop cancels it too.
func Waiting(ctx context.Context) (context.Context, context.CancelFunc) {
	waiting, cancel := context.WithCancel(ctx)
	if Stopped(ctx) != nil {
		cancel() // AfterFunc would do it a moment later
	}
	forget := context.AfterFunc(stopSignal(ctx), cancel)
	return waiting, func() {
		forget()
		cancel()
	}
}

func stopSignal(ctx context.Context) context.Context {
	if signal, ok := ctx.Value(stopKey{}).(context.Context); ok {
		return signal
	}
	return context.Background()
}
