package resilience

import (
	"os"
	"testing"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// interruptedAtTheVerifiers leaves a run whose hunting is done.
func interruptedAtTheVerifiers(t *testing.T) *rig {
	r := newRig(t, marked(3, "SIM:needs_validation"), sim.Options{})
	g := r.hold(task.Verifier, 0)
	p := r.Start(r.audit()...)
	g.await(1, p)
	p.Signal(os.Interrupt)
	p.Wait().Expect(3)
	g.open()
	return r
}

func TestOtherFlagsTakeOverAnInterruptedRun(t *testing.T) {
	t.Parallel()
	r := interruptedAtTheVerifiers(t)
	run, _ := r.Audit(0, r.repo, "--budget", "100")
	for _, agent := range run.Details.Agents {
		if role := task.Role(agent.Role); role == task.Recon || role == task.Hunter {
			t.Errorf("finished work was paid for again, by %s", agent.ID)
		}
	}
	if len(run.Findings) != 3 {
		t.Errorf("%d records, not 3", len(run.Findings))
	}
}

func TestASuccessorGetsEveryUnfinishedTask(t *testing.T) {
	t.Parallel()
	r := interruptedAtTheVerifiers(t)
	other, before := testbed.New(t, sim.Options{}), r.Sim.Stats().Requests
	r.Run(append(other.Model(testbed.Chat), "runs", "resume", r.latest().ID)...).Expect(0, "3 leads")
	if sent := r.Sim.Stats().Requests - before; sent != 0 {
		t.Errorf("%d calls went to the old host", sent)
	}
}
