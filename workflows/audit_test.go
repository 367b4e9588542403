package workflows_test

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob/blobtest"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/catalog/catalogtest"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/embedded/natsd"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/queue"
	"github.com/auditfleet/auditfleet/internal/sandbox"
	"github.com/auditfleet/auditfleet/internal/snapshot/shelf"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/internal/worker"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
	"github.com/auditfleet/auditfleet/workflows"
)

// TestAuditWaitsOutAFiveHourLimit runs the real activities, dispatcher and worker. Only Temporal is
// the SDK's test environment, which skips time while the workflow sleeps.
func TestAuditWaitsOutAFiveHourLimit(t *testing.T) {
	const limit = 5 * time.Hour
	var skipped atomic.Int64
	var simulator *sim.Server
	play := brain.New(brain.Options{Turns: 4})
	closeWindow := sync.OnceFunc(func() { simulator.Update(func(o *sim.Options) { o.ClosedUntil = time.Now().Add(limit) }) })
	simulator = sim.New(sim.Options{RPM: 600_000, Now: func() time.Time { return time.Now().Add(time.Duration(skipped.Load())) },
		Brain: func(c sim.Conversation) sim.Answer {
			if len(c.Turns) == 1 && brain.Assignment(c).Role == task.Hunter {
				closeWindow()
			}
			return play(c)
		}})
	server := httptest.NewServer(simulator)
	defer server.Close()
	deps := liveDeps(t)
	id := openAudit(t, deps, model.Endpoint{Model: "anthropic/claude-sonnet-5-6", BaseURL: server.URL})

	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(deps.Logger))
	env := suite.NewTestWorkflowEnvironment().SetTestTimeout(time.Minute)
	env.SetWorkerOptions(temporalworker.Options{DeadlockDetectionTimeout: time.Minute}) // the machine may be loaded
	env.RegisterActivity(activities.New(deps))
	var parked []catalog.TaskSummary
	env.SetOnTimerScheduledListener(func(string, time.Duration) {
		tasks, _ := deps.Catalog.RunTasks(t.Context(), id) // a zero summary fails below
		parked = append(parked, tasks)
	})
	env.SetOnTimerFiredListener(func(string) { skipped.Store(int64(time.Until(env.Now()))) })
	env.ExecuteWorkflow(workflows.Audit, activities.Step{Run: id})
	must(t, env.GetWorkflowError())

	if waited := time.Duration(skipped.Load()); len(parked) != 1 || parked[0].Parked != 1 || parked[0].Runnable() > 0 || (waited-limit).Abs() > time.Minute {
		t.Errorf("the workflow slept for %s, with its tasks at %+v", waited, parked)
	}
	result, err := audit.LoadResult(t.Context(), deps.Store, id)
	must(t, err)
	if result.IsIncomplete() || len(result.Findings) != 1 {
		t.Errorf("%d records, and gaps %+v", len(result.Findings), result.Details.Gaps)
	}
	if s := simulator.Stats(); s.Throttled != 1 || s.Repeated+s.Invalid > 0 || s.Served != int64(4*len(result.Details.Agents)) {
		t.Errorf("%d agents of four turns made these calls: %+v", len(result.Details.Agents), s)
	}
}

// TestRecordedAuditsReplay fails when a change to Audit would strand the runs that are open during
// an upgrade. Guard such a change with workflow.GetVersion, and record more histories.
func TestRecordedAuditsReplay(t *testing.T) {
	histories, err := filepath.Glob("testdata/audit-*.json")
	if must(t, err); len(histories) == 0 {
		t.Fatal("no history is recorded")
	}
	replayer, err := temporalworker.NewWorkflowReplayerWithOptions(temporalworker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
	must(t, err)
	workflows.Register(replayer)
	for _, history := range histories {
		if err := replayer.ReplayWorkflowHistoryFromJSONFile(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history); err != nil {
			t.Errorf("%s: %v", history, err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// liveDeps starts the embedded stores, a dispatcher and a worker.
func liveDeps(t *testing.T) *activities.Deps {
	getenv := func(name string) string { return map[string]string{"ANTHROPIC_API_KEY": "dummy"}[name] }
	cfg, err := config.Load("", getenv)
	must(t, err)
	server, err := natsd.Start(t.TempDir())
	must(t, err)
	t.Cleanup(server.Close)
	conn, err := queue.Connect(queue.Config{}, server.Option())
	must(t, err)
	t.Cleanup(conn.Close)
	d := &activities.Deps{Catalog: catalogtest.SQLite(t), Store: blobtest.New(t), Config: func() *config.Fleet { return cfg },
		Getenv: getenv, MirrorDir: t.TempDir(), Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))}
	d.Shelf, d.Dispatcher = shelf.New(d.Store), dispatch.New(dispatch.Config{Catalog: d.Catalog, Conn: conn, Sole: true})
	host := sandbox.New(t.Context(), sandbox.Config{Dir: t.TempDir()})
	t.Cleanup(func() { must(t, host.Close()) })
	for _, run := range []func(context.Context) error{d.Dispatcher.Run, func(ctx context.Context) error {
		return worker.Run(ctx, worker.Config{Name: "test", Slots: 4, Conn: conn, Store: d.Store, Shelf: d.Shelf, Sandbox: host, Getenv: getenv, Logger: d.Logger})
	}} {
		done := make(chan error, 1)
		go func() { done <- run(t.Context()) }()
		t.Cleanup(func() { must(t, <-done) })
	}
	return d
}

func openAudit(t *testing.T, d *activities.Deps, endpoint model.Endpoint) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "export.py"), []byte("def export(path):\n    return open(path)  # SIM:needs_validation\n"), 0o644))
	request, err := audit.NewRequest(d.Config(), audit.Repository{ID: "service", Name: "service", Target: dir}, audit.Options{},
		func(string) (model.Endpoint, bool) { return endpoint, true })
	must(t, err)
	opened, err := d.Open(t.Context(), activities.Order{Request: request, Run: catalog.Run{Origin: catalog.FromPerson}})
	must(t, err)
	return opened.Run.ID
}
