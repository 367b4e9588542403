package temporald_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/auditfleet/auditfleet/internal/embedded/temporald"
)

const (
	taskQueue = "test"
	childEnv  = "TEMPORALD_TEST_DIR"
)

func Double(_ context.Context, n int) (int, error) { return 2 * n, nil }

func Doubler(ctx workflow.Context, n int) (doubled int, err error) {
	ctx = workflow.WithStartToCloseTimeout(ctx, 10*time.Second)
	err = workflow.ExecuteActivity(ctx, Double, n).Get(ctx, &doubled)
	return doubled, err
}

func Waiter(ctx workflow.Context, n int) (int, error) {
	var more int
	workflow.GetSignalChannel(ctx, "add").Receive(ctx, &more)
	return Doubler(ctx, n+more)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type stack struct {
	client.Client
	server *temporald.Server
	worker worker.Worker
}

func start(t testing.TB, dir string, ticks chan<- struct{}) *stack {
	t.Helper()
	server, err := temporald.Start(dir, slog.New(slog.DiscardHandler))
	check(t, err)
	c, err := client.Dial(server.ClientOptions())
	check(t, err)
	w := worker.New(c, taskQueue, worker.Options{})
	w.RegisterWorkflow(Doubler)
	w.RegisterWorkflow(Waiter)
	w.RegisterActivity(Double)
	w.RegisterWorkflowWithOptions(func(workflow.Context) error {
		select {
		case ticks <- struct{}{}:
		default:
		}
		return nil
	}, workflow.RegisterOptions{Name: "Tick"})
	check(t, w.Start())
	return &stack{c, server, w}
}

func (s *stack) stop() {
	s.worker.Stop()
	s.Close()
	s.server.Close()
}

func (s *stack) run(t testing.TB, id string, definition any, n int) client.WorkflowRun {
	t.Helper()
	run, err := s.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: taskQueue}, definition, n)
	check(t, err)
	return run
}

func wantResult(t testing.TB, run client.WorkflowRun, want int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var got int
	check(t, run.Get(ctx, &got))
	if got != want {
		t.Fatalf("result = %d, want %d", got, want)
	}
}

func TestServer(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd ?#%41 name")
	check(t, os.Mkdir(dir, 0o755))
	check(t, os.WriteFile(filepath.Join(dir, "draft-interrupted"), []byte("half"), 0o600))
	ticks := make(chan struct{}, 1)
	s := start(t, dir, ticks)
	defer s.stop()

	t.Run("runs a workflow", func(t *testing.T) { wantResult(t, s.run(t, "w", Doubler, 21), 42) })

	t.Run("keeps histories for 30 days", func(t *testing.T) {
		ns, err := s.WorkflowService().DescribeNamespace(t.Context(), &workflowservice.DescribeNamespaceRequest{Namespace: temporald.Namespace})
		check(t, err)
		if got := ns.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration(); got != 30*24*time.Hour {
			t.Errorf("retention = %v", got)
		}
	})

	t.Run("fires schedules", func(t *testing.T) {
		_, err := s.ScheduleClient().Create(t.Context(), client.ScheduleOptions{
			ID:     "often",
			Spec:   client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: time.Second}}},
			Action: &client.ScheduleWorkflowAction{Workflow: "Tick", TaskQueue: taskQueue},
		})
		check(t, err)
		select {
		case <-ticks:
		case <-time.After(time.Minute):
			t.Fatal("the schedule never fired")
		}
	})

	t.Run("refuses clients without its certificate", func(t *testing.T) {
		anonymous := s.server.ClientOptions().ConnectionOptions.TLS
		anonymous.Certificates = nil
		for name, config := range map[string]*tls.Config{"plain": nil, "no certificate": anonymous} {
			opts := s.server.ClientOptions()
			opts.ConnectionOptions.TLS = config
			if c, err := client.DialContext(t.Context(), opts); err == nil {
				c.Close()
				t.Errorf("%s: connected", name)
			}
		}
	})
}

// TestChild is the process that TestKilledAndMoved kills.
func TestChild(t *testing.T) {
	dir := os.Getenv(childEnv)
	if dir == "" {
		return
	}
	s := start(t, dir, nil)
	s.run(t, "survivor", Waiter, 20)
	wantResult(t, s.run(t, "w", Doubler, 1), 2)
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin) // until the parent ends
}

func TestKilledAndMoved(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "first")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChild$")
	child.Env = append(os.Environ(), childEnv+"="+dir)
	var stderr strings.Builder
	child.Stderr = &stderr
	_, err := child.StdinPipe()
	check(t, err)
	stdout, err := child.StdoutPipe()
	check(t, err)
	check(t, child.Start())
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	check(t, child.Process.Kill())
	_ = child.Wait()
	if line != "ready\n" || stderr.Len() > 0 {
		t.Fatalf("the server was not silent: stdout %q, stderr %q", line, stderr.String())
	}

	moved := filepath.Join(t.TempDir(), "second")
	check(t, os.Rename(dir, moved))
	s := start(t, moved, nil)
	defer s.stop()
	check(t, s.SignalWorkflow(t.Context(), "survivor", "", "add", 1))
	wantResult(t, s.GetWorkflow(t.Context(), "survivor", ""), 42)
}

func TestRefusesAnotherSchema(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "schema-9.0-9.0.db"), nil, 0o600))
	_, err := temporald.Start(dir, slog.New(slog.DiscardHandler))
	if err == nil || !strings.Contains(err.Error(), "another release") {
		t.Fatalf("error = %v", err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder changed: %v", entries)
	}
}

func BenchmarkLifecycle(b *testing.B) {
	for _, mode := range []string{"first", "later"} {
		b.Run(mode, func(b *testing.B) {
			dir := b.TempDir()
			start(b, dir, nil).stop()
			var started, finished, stopped time.Duration
			for b.Loop() {
				if mode == "first" {
					dir = b.TempDir()
				}
				begin := time.Now()
				s := start(b, dir, nil)
				started += time.Since(begin)
				wantResult(b, s.run(b, "w", Doubler, 1), 2)
				finished += time.Since(begin)
				s.worker.Stop()
				s.Close()
				begin = time.Now()
				s.server.Close()
				stopped += time.Since(begin)
			}
			for unit, total := range map[string]time.Duration{"start-ms": started, "workflow-ms": finished, "close-ms": stopped} {
				b.ReportMetric(float64(total.Milliseconds())/float64(b.N), unit)
			}
		})
	}
}
