package main

import (
	"fmt"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// contender is an auditor to measure. Trials know it by this alone, and take their figures from the
// simulator and the kernel, never from the contender's own account.
type contender interface {
	name() string
	// brain plays its model, taking this many turns a task.
	brain(turns int) sim.Brain
	// prepare sets it up on the bed, and returns a function that starts its audit or continues it.
	prepare(b *testbed.Bed, repo string, agents, workers int) (start func() audit)
	// numerous reports whether a conversation is of the kind that it runs many of, when every file is marked.
	numerous(sim.Conversation) bool
}

// audit is a contender at work.
type audit struct {
	// command exits with 0 once every turn has been kept and the audit is complete.
	command *testbed.Process
	// workers run the agents. The command may be one.
	workers []*testbed.Process
}

// auditfleet runs `coordinator audit` with separate workers, on nats-server and SeaweedFS.
type auditfleet struct{}

func (auditfleet) name() string { return "auditfleet" }

func (auditfleet) brain(turns int) sim.Brain { return brain.New(brain.Options{Turns: turns}) }

func (auditfleet) numerous(c sim.Conversation) bool { return brain.Assignment(c).Role == task.Verifier }

func (auditfleet) prepare(b *testbed.Bed, repo string, agents, workers int) func() audit {
	b.NATS()
	b.S3()
	return func() (a audit) {
		for i := range workers {
			a.workers = append(a.workers, b.Worker("--name", fmt.Sprint("worker-", i), "--slots", fmt.Sprint((agents+i)/workers)))
		}
		a.command = b.Start(append([]string{"audit", repo, "--out", b.Path("out"), "--max-cost", "100000"}, b.Model(testbed.Messages)...)...)
		return a
	}
}
