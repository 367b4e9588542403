// Package temporald runs a Temporal server inside the process, on SQLite.
//
// Temporal can listen only on TCP. Its ports are on loopback and demand a
// certificate that exists only in this process's memory, which shuts out other
// local users.
package temporald

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"
	"google.golang.org/grpc"

	"github.com/auditfleet/auditfleet/internal/embedded/internal/disk"
)

// Namespace is the one namespace that the server has.
const Namespace = "auditfleet"

// portAttempts covers another process taking a port that was just seen free.
const portAttempts = 3

// Server is a running Temporal server.
type Server struct {
	temporal temporal.Server
	address  string
	tls      *tls.Config
	logger   *slog.Logger

	closing   context.Context
	markClose context.CancelFunc
	closeOnce sync.Once
}

// Start serves the workflows in dir, which it sets up if need be. The caller
// sees to it that no other server uses dir. The server's own errors go to
// logger at debug level: those that matter reach its clients as errors too.
func Start(dir string, logger *slog.Logger) (*Server, error) {
	s := &Server{logger: logger}
	s.closing, s.markClose = context.WithCancel(context.Background())
	if err := s.start(dir); err != nil {
		s.markClose()
		return nil, fmt.Errorf("start the embedded Temporal in %s: %w", dir, err)
	}
	return s, nil
}

func (s *Server) start(dir string) error {
	dir, err := disk.MkdirPrivate(dir)
	if err != nil {
		return err
	}
	database, err := prepareDatabase(dir)
	if err != nil {
		return err
	}
	if s.tls, err = newPrivateTLS(); err != nil {
		return err
	}
	for range portAttempts {
		if err = s.build(database); !errors.Is(err, errFatal) {
			break
		}
	}
	if err != nil {
		return err
	}
	return s.temporal.Start()
}

// build makes the server, which binds its ports.
func (s *Server) build(database string) (err error) {
	defer recoverFatal(&err)
	ports, err := freePorts()
	if err != nil {
		return err
	}
	s.address = ports.address(primitives.FrontendService)
	s.temporal, err = temporal.NewServer(
		temporal.WithConfig(serverConfig(database, ports)),
		temporal.ForServices(temporal.DefaultServices),
		temporal.WithStaticHosts(ports.hosts()),
		temporal.WithDynamicConfigClient(dynamicConfig()),
		temporal.WithTLSConfigFactory(tlsProvider{s.tls}),
		temporal.WithLogger(serverLog{s.logger}),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		// The certificate is the whole of access control.
		temporal.WithAuthorizer(authorization.NewNoopAuthorizer()),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return authorization.NewNoopClaimMapper() }),
		temporal.WithChainedFrontendGrpcInterceptors(s.endOnClose),
	)
	return err
}

// endOnClose ends calls when the server closes. It would wait for long polls.
func (s *Server) endOnClose(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	if s.closing.Err() != nil {
		return nil, context.Canceled
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.closing, cancel)()
	return next(ctx, req)
}

// ClientOptions reaches this server from this process.
func (s *Server) ClientOptions() client.Options {
	return client.Options{
		HostPort:          s.address,
		Namespace:         Namespace,
		Logger:            sdklog.NewStructuredLogger(s.logger),
		ConnectionOptions: client.ConnectionOptions{TLS: s.tls.Clone()},
	}
}

// Close stops the server. Stop workers first, or they log their lost polls.
// Whatever was acknowledged is on disk already.
func (s *Server) Close() {
	s.closeOnce.Do(func() {
		s.markClose()
		if err := s.temporal.Stop(); err != nil {
			s.logger.Debug("stop the embedded Temporal", "error", err)
		}
	})
}
