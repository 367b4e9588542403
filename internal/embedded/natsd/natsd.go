// Package natsd runs NATS with JetStream inside the process. It opens no port,
// so no other process can reach it.
package natsd

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/auditfleet/auditfleet/internal/embedded/internal/disk"
)

// startTimeout allows for the recovery of large streams on a busy machine.
const startTimeout = time.Minute

// Server is a running NATS server.
type Server struct{ nats *server.Server }

// Start serves JetStream from dir, which it creates if need be.
//
// A publish is not synced to disk: the queue holds only keys, and the
// coordinator publishes a lost task again.
func Start(dir string) (*Server, error) {
	dir, err := disk.MkdirPrivate(dir)
	if err != nil {
		return nil, fmt.Errorf("make the queue's folder: %w", err)
	}
	s, err := server.NewServer(&server.Options{
		ServerName:             "auditfleet",
		DontListen:             true,
		NoSigs:                 true,
		JetStream:              true,
		StoreDir:               dir,
		DisableJetStreamBanner: true,
	})
	if err != nil {
		return nil, fmt.Errorf("configure the embedded queue: %w", err)
	}
	log := fatalLog{first: make(chan error, 1)}
	s.SetLogger(log, false, false)
	s.Start()
	select {
	case err = <-log.first:
	default:
		if !s.ReadyForConnections(startTimeout) {
			err = errors.New("it did not become ready")
		}
	}
	if err != nil {
		s.Shutdown()
		return nil, fmt.Errorf("start the embedded queue in %s: %w", dir, err)
	}
	return &Server{nats: s}, nil
}

// Option makes nats.Connect reach this server, whatever URL it is given.
func (s *Server) Option() nats.Option { return nats.InProcessServer(s.nats) }

// Close flushes the streams and stops the server.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// fatalLog keeps the first fatal message, which is the server's only way of
// saying why it could not start.
type fatalLog struct{ first chan error }

func (l fatalLog) Fatalf(format string, v ...any) {
	select {
	case l.first <- fmt.Errorf(format, v...):
	default:
	}
}

func (fatalLog) Noticef(string, ...any) {}
func (fatalLog) Warnf(string, ...any)   {}
func (fatalLog) Errorf(string, ...any)  {}
func (fatalLog) Debugf(string, ...any)  {}
func (fatalLog) Tracef(string, ...any)  {}
