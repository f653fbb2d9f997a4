package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"time"
)

// mtlsServer greets clients whose certificate chains to ca.crt. It reads all three files once.
func mtlsServer(ctx context.Context, args []string) error {
	flags, s := serverFlags("mtls-server")
	if err := flags.Parse(args); err != nil {
		return err
	}
	config, err := s.keyPair()
	if err != nil {
		return err
	}
	if config.ClientCAs, err = s.trust(); err != nil {
		return err
	}
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return s.serve(ctx, config, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "%s greets %s\n", replica(), r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
}

// mtlsClient calls the server over a new connection whenever it is asked, in plain
// HTTP, for /call. It passes on the greeting, or the error with status 502.
func mtlsClient(ctx context.Context, args []string) error {
	flags, s := serverFlags("mtls-client")
	url := flags.String("server", "", "the server's URL")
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
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /call", func(w http.ResponseWriter, r *http.Request) {
		if err := relay(r.Context(), client, *url, w); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
	})
	return s.serve(ctx, nil, mux)
}

func relay(ctx context.Context, client *http.Client, url string, to io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(to, response.Body)
	return err
}
