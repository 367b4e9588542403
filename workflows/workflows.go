// Package workflows holds the Temporal workflows. They are deterministic, carry keys and counters
// only, and leave all I/O to package activities.
package workflows

import (
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/auditfleet/auditfleet/activities"
)

const (
	// RunQueue is the Temporal task queue of runs, which every coordinator serves.
	RunQueue = "auditfleet-runs"
	// WakeSignal tells a run's workflow that the catalog has changed under it.
	WakeSignal = "wake"
)

// RunID is the id of a run's workflow.
func RunID(run string) string { return "run/" + run }

// Register adds the workflows of RunQueue.
func Register(r worker.WorkflowRegistry) {
	r.RegisterWorkflow(Audit)
	r.RegisterWorkflow(Baseline)
	registerAssistance(r)
	registerVariants(r)
}

// do names the activities. Only its methods' names are used.
var do *activities.Activities

// working gives activities about a quarter of an hour of retries, to ride out an outage of a store.
func working(ctx workflow.Context) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 2 * time.Hour,
		HeartbeatTimeout:    activities.HeartbeatTimeout,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 500 * time.Millisecond, MaximumInterval: 15 * time.Second,
			MaximumAttempts: 60, NonRetryableErrorTypes: []string{"PanicError"}},
	})
}

// waiting is for activities that last as long as agents do, and are simply started again.
func waiting(ctx workflow.Context) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 24 * time.Hour,
		HeartbeatTimeout:    activities.HeartbeatTimeout,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 500 * time.Millisecond, MaximumInterval: 10 * time.Second,
			NonRetryableErrorTypes: []string{"PanicError"}},
	})
}

// unlessWoken starts something and waits for it, unless WakeSignal comes first and cancels it.
func unlessWoken(ctx workflow.Context, start func(workflow.Context) workflow.Future) (future workflow.Future, woken bool) {
	inner, cancel := workflow.WithCancel(ctx)
	defer cancel()
	future = start(inner)
	workflow.NewSelector(ctx).
		AddFuture(future, func(workflow.Future) {}).
		AddReceive(workflow.GetSignalChannel(ctx, WakeSignal), func(workflow.ReceiveChannel, bool) { woken = drain(ctx) }).
		Select(ctx)
	return future, woken
}

// drain takes every waiting WakeSignal, and reports whether there was one. They carry nothing: the
// catalog says what has changed.
func drain(ctx workflow.Context) (woken bool) {
	for workflow.GetSignalChannel(ctx, WakeSignal).ReceiveAsync(nil) {
		woken = true
	}
	return woken
}

// sleep waits on a durable timer, or until the run is woken.
func sleep(ctx workflow.Context, d time.Duration) error {
	unlessWoken(ctx, func(ctx workflow.Context) workflow.Future { return workflow.NewTimer(ctx, d) })
	return ctx.Err()
}

// OfKind names the workflow of a run that is no audit, such as Ask for the kind "ask". Such a
// workflow takes the run's id.
func OfKind(kind string) string { return strings.ToUpper(kind[:1]) + kind[1:] }
