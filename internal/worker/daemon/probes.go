package daemon

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
)

const probeTimeout = 5 * time.Second

// serveProbes answers /healthz unless the NATS connection has closed for good, and /readyz while it
// is up. An outage of NATS must not restart workers, which hold calls that are paid for.
func serveProbes(address string, conn *nats.Conn) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--health-listen: %w", err)
	}
	mux := http.NewServeMux()
	for path, holds := range map[string]func() bool{"/healthz": func() bool { return !conn.IsClosed() }, "/readyz": conn.IsConnected} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			if !holds() {
				http.Error(w, "nats: failing", http.StatusServiceUnavailable)
			}
		})
	}
	server := &http.Server{Handler: mux, ReadTimeout: probeTimeout, WriteTimeout: probeTimeout}
	go func() { _ = server.Serve(listener) }() // the probes then fail, which is the report
	return func() { _ = server.Close() }, nil
}
