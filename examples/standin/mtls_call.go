package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"time"
)

// mtlsCall plays a set-up script that uses the server's API. It waits for the
// server, makes one call with the client's certificate, prints the answer and exits.
func mtlsCall(ctx context.Context, args []string) error {
	flags, s := serverFlags("mtls-call")
	url := flags.String("server", os.Getenv("SERVER_URL"), "the server's URL")
	if err := flags.Parse(args); err != nil {
		return err
	}
	config, err := s.keyPair()
	if err != nil {
		return err
	}
	if config.RootCAs, err = s.trust(); err != nil {
		return err
	}
	return callUntilAnswered(ctx, config, *url)
}

func callUntilAnswered(ctx context.Context, config *tls.Config, url string) error {
	client := &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{TLSClientConfig: config}}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for {
		err := relay(ctx, client, url, os.Stdout)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the server never answered: %w", err)
		case <-time.After(300 * time.Millisecond):
		}
	}
}
