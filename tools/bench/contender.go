package main

import (
	"fmt"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// contender is an auditor to measure. Trials know it by this alone, and take their figures from the
// simulator, the kernel and what it has saved, never from the contender's own totals.
type contender interface {
	name() string
	// prepare sets it up on the bed.
	prepare(*testbed.Bed, job) entry
	// numerous reports whether a conversation is of the kind that it runs many of, when every file is marked.
	numerous(sim.Conversation) bool
}

// job is one audit that a trial asks for.
type job struct {
	repo                   string
	files, agents, workers int
	// turns is how many each task takes.
	turns int
	// crowded asks for a task a file, so that there is work for every agent.
	crowded bool
}

// entry is a contender that is set up for a job.
type entry struct {
	// brain plays its model.
	brain sim.Brain
	// start starts its audit. Once that has ended, it continues or repeats it, as a user would.
	start func() audit
	// kept counts the turns served whose work was not lost. It is nil if an audit loses none, and must
	// then be complete.
	kept func() int64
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

func (auditfleet) numerous(c sim.Conversation) bool { return brain.Assignment(c).Role == task.Verifier }

func (auditfleet) prepare(b *testbed.Bed, j job) entry {
	b.NATS()
	b.S3()
	var last *testbed.Process
	out := b.Path("out")
	return entry{brain: brain.New(brain.Options{Turns: j.turns}), start: func() (a audit) {
		for i := range j.workers {
			a.workers = append(a.workers, b.Worker("--name", fmt.Sprint("worker-", i), "--slots", fmt.Sprint((j.agents+i)/j.workers)))
		}
		if last != nil && last.Wait().Code == 0 {
			out += "-next" // only an unfinished audit is continued in its folder
		}
		last = b.Start(append([]string{"audit", j.repo, "--out", out, "--max-cost", "100000"}, b.Model(testbed.Messages)...)...)
		a.command = last
		return a
	}}
}
