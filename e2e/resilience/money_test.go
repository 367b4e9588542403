package resilience

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func TestSpendEqualsTheBill(t *testing.T) {
	t.Parallel()
	usual := undisturbed(t)
	checkBill(t, usual.run, usual.stats)
	seen := map[contract.Verdict]int{}
	for _, verdict := range verdicts(usual.run) {
		seen[verdict]++
	}
	if seen[contract.Confirmed] != 1 || seen[contract.NeedsValidation] != 1 || seen[contract.Rejected] != 1 {
		t.Errorf("verdicts = %v, want one of each", seen)
	}
	if warnings := strings.Join(usual.run.Details.Warnings, " "); strings.Contains(warnings, "cache") {
		t.Errorf("a working cache gave the warning %q", warnings)
	}
}

func TestAnEstimateAndAnUnpricedModelMakeNoCall(t *testing.T) {
	t.Parallel()
	r := newRig(t, service, sim.Options{OnRequest: func(*http.Request, []byte) { t.Error("a model was called") }})
	if e := decode[fleet.Estimate](r, r.audit("--estimate")...); e.Low <= 0 || e.High <= e.Low {
		t.Errorf("estimate = %+v", e)
	}
	r.Run(r.audit("--model", "anthropic/unheard-of", "--max-cost", "5")...).Expect(2, "no known price")
}

func TestAGatewayThatDefeatsCachingIsNamedEarly(t *testing.T) {
	t.Parallel()
	r := newRig(t, service, sim.Options{NoCache: true})
	g := r.hold(task.Checker, 0)
	p := r.Start(r.audit()...)
	awaitSaid(t, p, "prompt cache")
	g.open()
	p.Wait().Expect(0)
	if warnings := r.Folder(r.out).Details.Warnings; !strings.Contains(strings.Join(warnings, " "), "prompt cache") {
		t.Errorf("warnings = %q", warnings)
	}
}

func TestACapThatWasHitCanBeRaised(t *testing.T) {
	t.Parallel()
	const limit = 1.0
	r := newRig(t, service, sim.Options{NoCache: true, Brain: brain.New(brain.Options{Turns: 12})})
	r.Run(r.audit("--max-cost", fmt.Sprint(limit))...).Expect(3, "--max-cost")
	stopped, stats := r.Folder(r.out), r.Sim.Stats()
	checkGap(t, stopped, string(catalog.HaltCostCap))
	if stats.Served == 0 || stats.Dollars > limit {
		t.Errorf("%d calls cost $%.2f under a cap of $%.2f", stats.Served, stats.Dollars, limit)
	}

	r.Run("runs", "resume", stopped.RunID, "--max-cost", "20", "--out", r.out).Expect(0)
	run, stats := r.Folder(r.out), r.Sim.Stats()
	checkVerdicts(t, run)
	checkBill(t, run, stats)
	if stats.Repeated > 0 {
		t.Errorf("%d calls were paid for twice", stats.Repeated)
	}
}

func TestTheCapHoldsWith200AgentsAndAKill(t *testing.T) {
	t.Parallel()
	const agents, limit = 200, 14.0 // without a cap, the verifiers' turns alone would cost several times as much
	r := newRig(t, marked(agents, "SIM:rejected"), sim.Options{NoCache: true, Brain: longVerifiers(20)})
	r.configureVerifier(fmt.Sprintf("base_url: %q, max_output_tokens: 1024", r.SimURL)) // so that a call reserves about what it costs
	r.Env = append(r.Env, "AUDITFLEET_WORKER_SLOTS=256")
	g := r.hold(task.Verifier, 1)
	command := r.audit("--max-cost", fmt.Sprint(limit))
	p := r.Start(command...)
	g.await(agents, p)
	p.Kill()
	g.open()
	r.Run(command...).Expect(3, "Continuing")

	run, stats := r.Folder(r.out), r.Sim.Stats()
	checkGap(t, run, string(catalog.HaltCostCap))
	t.Logf("%d calls at once; billed $%.2f and recorded $%.2f under a cap of $%.2f", stats.PeakConcurrency, stats.Dollars, run.Spend.USD, limit)
	if stats.PeakConcurrency < agents || stats.Dollars < limit/2 {
		t.Error("the run did not press on its cap")
	}
	if stats.Dollars > run.Spend.USD || run.Spend.USD > limit {
		t.Error("the bill must be at most the recorded spend, and that at most the cap")
	}
}

func longVerifiers(turns int) sim.Brain {
	brief, long := brain.New(brain.Options{}), brain.New(brain.Options{Turns: turns})
	return func(c sim.Conversation) sim.Answer {
		if brain.Assignment(c).Role == task.Verifier {
			return long(c)
		}
		return brief(c)
	}
}
