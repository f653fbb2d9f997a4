package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// server holds the flags that all serving roles share.
type server struct {
	listen, certDir string
	drain           time.Duration
}

func serverFlags(name string) (*flag.FlagSet, *server) {
	flags, s := flag.NewFlagSet(name, flag.ContinueOnError), &server{}
	flags.StringVar(&s.listen, "listen", ":8443", "the address to serve on")
	flags.StringVar(&s.certDir, "cert-dir", "/tls", "the folder with tls.crt, tls.key and ca.crt, read once")
	flags.DurationVar(&s.drain, "drain", 2*time.Second, "how long to keep serving after SIGTERM, while the endpoint is withdrawn")
	return flags, s
}

// keyPair reads the certificate. Nothing reads it again, so only a restart loads a new one.
func (s *server) keyPair() (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(filepath.Join(s.certDir, "tls.crt"), filepath.Join(s.certDir, "tls.key"))
	if err != nil {
		return nil, fmt.Errorf("loading the key pair: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}

func (s *server) trust() (*x509.CertPool, error) {
	path := filepath.Join(s.certDir, "ca.crt")
	bundle, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("%s holds no certificate", path)
	}
	return pool, nil
}

// serve answers until ctx ends and the drain time has passed. A nil config means plain HTTP.
func (s *server) serve(ctx context.Context, config *tls.Config, handler http.Handler) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.listen)
	if err != nil {
		return err
	}
	log.Printf("listening on %s", listener.Addr())
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	// TCP probes would fill the log with failed handshakes.
	web := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	// Every request needs its own handshake, so a certificate that is not trusted shows at once.
	web.SetKeepAlivesEnabled(false)

	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	time.Sleep(s.drain)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return web.Shutdown(ctx)
}

// replica names this process in its answers. In a pod it is the pod's name.
func replica() string {
	name, _ := os.Hostname() // an empty name only makes the answer less telling
	return name
}
