// Package daemon is the worker's command line. It links no embedded server and no SQL driver.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/queue"
	"github.com/auditfleet/auditfleet/internal/sandbox"
	"github.com/auditfleet/auditfleet/internal/snapshot/shelf"
	"github.com/auditfleet/auditfleet/internal/version"
	"github.com/auditfleet/auditfleet/internal/worker"
)

type settings struct {
	configFile, name string
	healthListen     string
	slots            int
	requireSandbox   bool
	logLevel         slog.LevelVar
}

// Main runs the worker until SIGTERM or SIGINT, drains it, and returns the exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	var s settings
	cmd := &cobra.Command{Use: "worker", Short: "Run agent tasks from a fleet's queue", Version: version.String(), Args: cobra.NoArgs,
		SilenceUsage: true, SilenceErrors: true, RunE: func(*cobra.Command, []string) error { return s.run(ctx) }}
	flags := cmd.Flags()
	flags.StringVar(&s.configFile, "config", os.Getenv("AUDITFLEET_CONFIG"), "the configuration `file`; AUDITFLEET_ variables are enough without one")
	flags.StringVar(&s.name, "name", os.Getenv("AUDITFLEET_WORKER_NAME"), "a name that no other live worker has (default: host and process id)")
	flags.IntVar(&s.slots, "slots", 0, "how many agents to run at once (default: worker.slots)")
	flags.StringVar(&s.healthListen, "health-listen", "", "serve /healthz and /readyz at this `HOST:PORT`")
	flags.BoolVar(&s.requireSandbox, "require-sandbox", false, "exit if there is no sandbox, rather than work without one")
	flags.TextVar(&s.logLevel, "log-level", &s.logLevel, "debug, info, warn or error")
	cmd.SetArgs(args)
	if err := cmd.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "worker:", contract.Plain(err.Error()))
		return contract.ExitUsage
	}
	return contract.ExitOK
}

func (s *settings) run(ctx context.Context) error {
	cfg, err := config.Load(s.configFile, os.Getenv)
	if err != nil {
		return err
	}
	if cfg.NATS.URL == "" || cfg.S3.Endpoint == "" {
		return errors.New("a worker needs the fleet's NATS and S3: set AUDITFLEET_NATS_URL, AUDITFLEET_S3_ENDPOINT and AUDITFLEET_S3_BUCKET, or pass --config")
	}
	logger := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: &s.logLevel}))
	store, err := blob.Open(ctx, cfg.S3)
	if err != nil {
		return err
	}
	defer store.Close()
	conn, err := queue.Connect(cfg.NATS)
	if err != nil {
		return err
	}
	defer conn.Close()
	host := sandbox.New(ctx, cfg.Sandbox)
	defer host.Close()
	if status := host.Status(); !status.Ready && s.requireSandbox {
		return fmt.Errorf("there is no sandbox, and --require-sandbox is set: %s. %s", status.Missing, status.Remedy)
	} else if !status.Ready {
		logger.Warn("no sandbox: this worker runs no target code, and confirms nothing", "missing", status.Missing, "remedy", status.Remedy)
	}
	if s.healthListen != "" {
		stop, err := serveProbes(s.healthListen, conn)
		if err != nil {
			return err
		}
		defer stop()
	}
	hostname, _ := os.Hostname() // the process id alone will do
	name, slots := cmp.Or(s.name, fmt.Sprintf("%s-%d", hostname, os.Getpid())), cmp.Or(s.slots, cfg.Worker.Slots)
	logger.Info("worker started", "name", name, "slots", slots, "version", version.String())
	return worker.Run(ctx, worker.Config{Name: name, Slots: slots, Drain: cfg.Worker.Drain, Conn: conn, Store: store,
		Shelf: shelf.New(store), Sandbox: host, Getenv: os.Getenv, Logger: logger})
}
