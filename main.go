// Slipway is one Kubernetes Job that takes an application from applied to serving.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/cli"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// version is set by the linker.
var version string

func main() {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	// Under app.image the stop signal is that image's, and some use QUIT.
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT)
	go func() {
		cancel(retry.Signalled{Signal: <-signals})
		signal.Stop(signals) // a second signal ends the process at once
	}()
	os.Exit(cli.Main(ctx, version, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
