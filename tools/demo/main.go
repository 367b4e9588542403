// Command demo starts a fleet that is filled by real runs against the model simulator, and prints
// where its dashboard is. Run it inside the module. It calls no model service, and leaves nothing behind.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// watchable is how long the simulator takes to answer once the fleet is filled, so that a run can be followed.
const watchable = 700 * time.Millisecond

type demo struct {
	dir, listen, coordinator string
	stories                  stories
	client                   *api.Client
	filled                   chan struct{}
}

func main() {
	d := &demo{filled: make(chan struct{})}
	flag.StringVar(&d.listen, "listen", "127.0.0.1:8421", "the `HOST:PORT` of the dashboard")
	flag.StringVar(&d.coordinator, "coordinator", "", "use this `program` instead of building one")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := d.run(ctx); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func say(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (d *demo) run(ctx context.Context) (err error) {
	if d.stories, err = loadStories(); err != nil {
		return err
	}
	if d.dir, err = os.MkdirTemp("", "auditfleet-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(d.dir)) }()
	if err := d.build(ctx); err != nil {
		return err
	}
	simulator := httptest.NewServer(sim.New(sim.Options{Brain: d.stories.narrate(brain.New(brain.Options{})), RPM: 60_000, OnRequest: d.dawdle}))
	defer simulator.Close()
	if err := d.makeEstate(simulator.URL); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	ended := make(chan struct{})
	defer func() { cancel(nil); <-ended }()
	d.client = &api.Client{URL: "http://" + d.listen, Token: access.NewSecret(), HTTP: http.DefaultClient}
	go func() {
		defer close(ended)
		cancel(d.serve(ctx))
	}()
	member, err := d.fill(ctx)
	if err == nil {
		close(d.filled)
		fmt.Printf("\nDashboard:      %s\nAdministrator:  %s\nPayments team:  %s\n\nA simulator plays every agent, so nothing here says how well a model finds flaws. Ctrl-C stops it.\n",
			d.client.URL, d.client.Token, member)
		<-ctx.Done()
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (d *demo) dawdle(*http.Request, []byte) {
	select {
	case <-d.filled:
		time.Sleep(watchable)
	default:
	}
}

func (d *demo) build(ctx context.Context) error {
	probe, err := net.Listen("tcp", d.listen)
	if err != nil {
		return fmt.Errorf("%w: choose another address with -listen", err)
	}
	if err := probe.Close(); err != nil || d.coordinator != "" {
		return err
	}
	say("Building the coordinator")
	d.coordinator = filepath.Join(d.dir, "coordinator")
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", d.coordinator, "github.com/auditfleet/auditfleet/cmd/coordinator")
	build.Stderr = os.Stderr
	return build.Run()
}

// environment has no key and no address of the user's.
func (d *demo) environment() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + d.dir, "AUDITFLEET_DATA_DIR=" + filepath.Join(d.dir, "data"), "ANTHROPIC_API_KEY=dummy", "OPENAI_API_KEY=dummy"}
}

// serve always returns an error, since the coordinator should outlast the demo.
func (d *demo) serve(ctx context.Context) error {
	serve := exec.CommandContext(ctx, d.coordinator, "serve", "--config", filepath.Join(d.dir, "fleet.yaml"), "--listen", d.listen, "--log-level", "error")
	serve.Env, serve.Stderr = append(d.environment(), "AUDITFLEET_ADMIN_TOKEN="+d.client.Token), os.Stderr
	serve.Cancel, serve.WaitDelay = func() error { return serve.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	return errors.Join(errors.New("the coordinator ended"), serve.Run())
}
