package cli

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/embedded/datadir"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/forge"
	"github.com/auditfleet/auditfleet/internal/metrics"
	"github.com/auditfleet/auditfleet/internal/node"
	"github.com/auditfleet/auditfleet/internal/server"
	"github.com/auditfleet/auditfleet/internal/version"
)

const adminTokenVariable = "AUDITFLEET_ADMIN_TOKEN"

// serving is one run of the serve command.
type serving struct {
	*app
	listen, metricsListen, tlsCert, tlsKey string

	log             *slog.Logger
	metrics         *metrics.Metrics
	public, scraped *server.Listener
	node            *node.Node
}

func (a *app) serveCommands() []*cobra.Command {
	s := &serving{app: a}
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the fleet: sweeps, the API and the dashboard", Args: cobra.NoArgs,
		Long: "Run the fleet: sweeps, the API and the dashboard.\n\nThe first administrator's token comes from " + adminTokenVariable +
			", or is generated and shown once.\nThe configuration is read again when its file changes, and on SIGHUP.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("log-level") {
				a.logLevel.Set(slog.LevelInfo)
			}
			s.log = slog.New(slog.NewJSONHandler(a.stderr, &slog.HandlerOptions{Level: &a.logLevel}))
			s.metrics = metrics.New()
			return s.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8420", "the `HOST:PORT` of the API and the dashboard")
	flags.StringVar(&s.metricsListen, "metrics-listen", "", "also serve /metrics at this `HOST:PORT`, with no token")
	flags.StringVar(&s.tlsCert, "tls-cert", "", "serve HTTPS with the PEM certificate chain in this `file`")
	flags.StringVar(&s.tlsKey, "tls-key", "", "the certificate's private key `file`")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return []*cobra.Command{cmd}
}

func (s *serving) run(ctx context.Context) error {
	adminToken := strings.TrimSpace(s.getenv(adminTokenVariable))
	if err := access.CheckSecret(adminToken); err != nil && adminToken != "" {
		return fault.Invalid.New("%s: %v", adminTokenVariable, err)
	}
	err := s.bind()
	defer s.unbind()
	if err != nil {
		return fault.Invalid.Wrap(err)
	}
	watcher := server.Watch(s.configFile)
	if err := s.startNode(ctx); err != nil {
		return err
	}
	defer s.node.Close()
	if err := s.node.ServeFleet(ctx); err != nil {
		return err
	}
	if err := s.firstToken(ctx, adminToken); err != nil {
		return err
	}
	return s.answer(ctx, watcher)
}

// bind takes the ports first, so that a busy one is reported before any store starts.
func (s *serving) bind() (err error) {
	if s.public, err = server.Listen(s.listen, s.tlsCert, s.tlsKey); err == nil && s.metricsListen != "" {
		s.scraped, err = server.Listen(s.metricsListen, "", "")
	}
	return err
}

func (s *serving) unbind() {
	for _, listener := range []*server.Listener{s.public, s.scraped} {
		if listener != nil {
			_ = listener.Close() // serving has usually closed it
		}
	}
}

// answer serves until ctx ends or a listener fails.
func (s *serving) answer(ctx context.Context, watcher *server.Watcher) error {
	scrape := s.metrics.Handler(s.node.Service)
	handler := s.metrics.Count(server.Handler(s.node.Service, s.node.NATS, scrape))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.public.Serve(ctx, handler, s.log) })
	if s.scraped != nil {
		group.Go(func() error { return s.scraped.Serve(ctx, server.Metrics(scrape), s.log) })
	}
	if s.log.Info("serving", "url", s.public.URL, "version", version.String()); s.public.Exposed {
		s.log.Warn("tokens cross the network in the clear unless a proxy in front ends TLS: see --tls-cert")
	}
	watcher.Run(ctx, func() { s.reload(ctx) })
	s.log.Info("stopping")
	return group.Wait()
}

func (s *serving) startNode(ctx context.Context) error {
	cfg, err := s.config()
	if err != nil {
		return err
	}
	path, err := s.dataPath()
	if err != nil {
		return err
	}
	dir, err := datadir.Lock(path)
	if errors.Is(err, datadir.ErrLocked) {
		return fault.Invalid.New("another coordinator is using %s: stop it, or give this one its own --data-dir", path)
	}
	if err != nil {
		return fault.Invalid.Wrap(err)
	}
	s.node, err = node.Start(ctx, node.Options{Mode: node.Serve, Config: cfg, Dir: dir, Getenv: s.getenv, Logger: s.log, Observer: s.metrics.Observer()})
	return err
}

// firstToken shows a generated token on standard output, and so keeps it out of the log.
func (s *serving) firstToken(ctx context.Context, chosen string) error {
	generated, err := s.node.Service.FirstToken(ctx, chosen)
	if generated != "" {
		s.print("The administrator's token, shown only this once: %s", generated)
	}
	return err
}

func (s *serving) reload(ctx context.Context) {
	cfg, err := s.config()
	outcome := "reload refused; the previous configuration stays in force"
	if err == nil {
		_, err = forge.New(cfg, s.getenv) // a source whose credential is missing
	}
	if err == nil {
		s.node.Reload(cfg)
		if err = s.node.Reloaded(ctx); err != nil {
			outcome = "the new configuration is in force, but its sweeps and sources are not in step"
		}
	}
	s.metrics.Reloaded(err)
	s.node.Service.Record(ctx, access.Principal{Name: "(serve)", Door: access.Server}, "reload the configuration", s.configFile, err)
	if err != nil {
		s.log.Error(outcome, "error", err)
		return
	}
	s.log.Info("configuration reloaded")
}
