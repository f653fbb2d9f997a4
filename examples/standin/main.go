// Standin plays the applications in the examples, so that they run without
// third-party images. Its first argument chooses the role.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// A role runs until it is done or ctx ends.
type role func(ctx context.Context, args []string) error

func roles() map[string]role {
	return map[string]role{
		"gateway":      gateway,
		"kubectl":      kubectl,
		"mtls-call":    mtlsCall,
		"mtls-client":  mtlsClient,
		"mtls-server":  mtlsServer,
		"operator":     operator,
		"self-filling": selfFilling,
		"store":        store,
		"webhook":      webhook,
	}
}

// exitCode is an error that ends the process with that status and no message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func main() {
	err := run(os.Args[1:])
	if code, ok := errors.AsType[exitCode](err); ok {
		os.Exit(int(code))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "standin:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 || roles()[args[0]] == nil {
		return fmt.Errorf("the first argument must be one of %v", slices.Sorted(maps.Keys(roles())))
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT)
	defer stop()
	return roles()[args[0]](ctx, args[1:])
}
