// Package server is the public HTTP side of a serving coordinator: its listeners, its probes and
// the reloading of its configuration.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	headerTimeout = 10 * time.Second
	// requestTimeout leaves time to upload a bundle, or to clone a large repository for an estimate.
	requestTimeout = 30 * time.Minute
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// stopGrace is how long requests in flight may finish.
	stopGrace = 5 * time.Second
)

// Listener is a bound address.
type Listener struct {
	net.Listener
	// URL has the port that was really bound.
	URL string
	// Exposed is set if other machines can connect without TLS.
	Exposed bool
}

// Listen binds an address, with TLS if the files are named. They are read for each handshake, so a
// renewed certificate needs no restart.
func Listen(address, certFile, keyFile string) (*Listener, error) {
	certificate := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		return &pair, err
	}
	if _, err := certificate(nil); err != nil && certFile != "" {
		return nil, fmt.Errorf("the TLS certificate and key: %w", err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: give a free HOST:PORT", err)
	}
	if certFile != "" {
		return &Listener{Listener: tls.NewListener(listener, &tls.Config{GetCertificate: certificate}), URL: "https://" + listener.Addr().String()}, nil
	}
	return &Listener{Listener: listener, URL: "http://" + listener.Addr().String(), Exposed: !listener.Addr().(*net.TCPAddr).IP.IsLoopback()}, nil
}

// Serve answers requests until ctx ends, and then lets those in flight finish.
func (l *Listener) Serve(ctx context.Context, handler http.Handler, logger *slog.Logger) error {
	server := &http.Server{Handler: handler, ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l.Listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
