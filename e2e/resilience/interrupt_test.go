package resilience

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func TestAnInterruptedRunWaitsForItsOwnCommand(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]os.Signal{"Ctrl-C": os.Interrupt, "kill -9": os.Kill} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, service, sim.Options{})
			p, g := r.midway()
			began := time.Now()
			p.Signal(signal)
			if result := p.Wait(); signal == os.Interrupt { // while the calls in flight are still unanswered
				result.Expect(3, "the same command continues")
			}
			t.Log("stopped in", time.Since(began))
			g.open()

			requests := r.Sim.Stats().Requests
			r.Run("audit", r.Repo("unrelated", service)).Expect(0)
			if now := r.Sim.Stats().Requests; now != requests {
				t.Errorf("an unrelated command made %d calls", now-requests)
			}

			began = time.Now()
			r.Run(r.audit()...).Expect(0, "Continuing")
			t.Log("continued and ended in", time.Since(began))
			if run, billed := r.checkWhole(3), r.Sim.Stats().Dollars; run.Spend.USD < billed {
				t.Errorf("recorded $%.4f of a bill of $%.4f", run.Spend.USD, billed)
			}
		})
	}
}

func TestAMovedAgentKeepsItsFilesAndIsToldOfTheRest(t *testing.T) {
	t.Parallel()
	var seen atomic.Pointer[string]
	play := brain.New(brain.Options{})
	commands := []string{`{"command": "touch /scratch/made", "files": [{"path": "written", "content": "it is back"}]}`, `{"command": "cat /scratch/written"}`}
	r := newRig(t, marked(1, "SIM:rejected"), sim.Options{Brain: func(c sim.Conversation) sim.Answer {
		switch turn := len(c.Turns); {
		case brain.Assignment(c).Role != task.Verifier:
		case turn < len(commands):
			return sim.Answer{Calls: []sim.Call{{Name: "run", Arguments: commands[turn]}}}
		default:
			seen.Store(&c.Turns[1].Calls[0].Result)
		}
		return play(c)
	}})
	g := r.hold(task.Verifier, 2) // the first command is saved, and the second is not
	p := r.Start(r.audit()...)
	g.await(1, p)
	p.Kill()
	g.open()
	r.Run(r.audit()...).Expect(0, "Continuing")
	if result := *seen.Load(); !strings.Contains(result, "Scratch was reset") || !strings.Contains(result, "it is back") {
		t.Errorf("the agent was told:\n%s", result)
	}
}

func TestRunsSteersAnAuditUnderWay(t *testing.T) {
	t.Parallel()
	r := newRig(t, service, sim.Options{})
	p, g := r.midway()
	id := r.latest().ID
	r.Run("runs").Expect(0, id, "running")
	r.Run("runs", "show", id).Expect(0, "3 agents")
	r.Run("runs", "export", id).Expect(2, "has no report")
	watcher := r.Start("runs", "watch", id, "--out", r.Path("watched"))
	awaitSaid(t, watcher, "agents")

	r.Run("runs", "pause", id).Expect(0, "paused")
	requests := r.Sim.Stats().Requests
	g.open()
	testbed.Eventually(t, "the calls in flight have ended", func() bool { return decode[fleet.Run](r, "runs", "show", id).Working == 0 })
	awaitSaid(t, p, "runs resume "+id)
	if now := r.Sim.Stats().Requests; now != requests {
		t.Errorf("a paused run made %d calls", now-requests)
	}

	r.Run("runs", "resume", id).Expect(0)
	p.Wait().Expect(0)
	watcher.Wait().Expect(0)
	checkBill(t, r.checkWhole(0), r.Sim.Stats())

	r.Sim.Update(func(o *sim.Options) { o.RejectKey = true })
	r.Run("runs", "export", id, "--out", r.Path("again")).Expect(0)
	for _, copied := range []string{r.Path("watched"), r.Path("again")} {
		if !slices.Equal(report(t, copied), report(t, r.out)) {
			t.Errorf("the report in %s differs", copied)
		}
	}
}

func report(t *testing.T, folder string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(folder, contract.ReportFile))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestACancelledRunWritesItsPartialReport(t *testing.T) {
	t.Parallel()
	for _, attended := range []bool{true, false} {
		r := newRig(t, service, sim.Options{})
		p, _ := r.midway()
		if id := r.latest().ID; attended {
			r.Run("runs", "cancel", id).Expect(0)
			p.Wait().Expect(3, "cancelled")
		} else {
			p.Kill()
			r.Run("runs", "cancel", id, "--out", r.out).Expect(0)
		}
		run := r.Folder(r.out)
		checkGap(t, run, string(catalog.HaltCancelled))
		if len(run.Details.Undecided) != 3 {
			t.Errorf("the report keeps %d of 3 candidates", len(run.Details.Undecided))
		}
	}
}
