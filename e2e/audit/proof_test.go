package audit_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

var flawed = map[string]string{"app.py": "run(query) # SIM:confirmed\n"}

func TestAConfirmationCarriesItsReceipt(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	run, _ := b.Audit(1, b.Repo("shop", flawed), "--fail-on", "HIGH")
	details := run.Details.Records[run.Findings[0].Fingerprint]
	receipt := run.Receipts[details.Receipt]
	if receipt.Agent != details.Verifier || receipt.Snapshot != run.Snapshot || len(receipt.Replays) != 1 || receipt.Limits["memory_mb"] == 0 {
		t.Fatalf("the receipt is not the verifier's own, replayed: %+v", receipt)
	}
	if replay := receipt.Replays[0]; !strings.Contains(replay.PristineOutput, replay.Observation) || strings.Contains(replay.EmptiedOutput, replay.Observation) {
		t.Errorf("the observation must appear on the pristine source only: %+v", replay)
	}
	b.Audit(0, b.Path("repos", "shop"), "--fail-on", "critical")
}

func TestACheatingVerifierConfirmsNothing(t *testing.T) {
	for behaviour, why := range map[brain.Behaviour]string{
		brain.ClaimUnseen: "does not contain the observation", brain.Echo: "emptied", brain.EditSource: "app.py", brain.OthersRun: "no sandbox run of yours",
	} {
		t.Run(string(behaviour), func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t, sim.Options{Brain: brain.New(brain.Options{Behaviour: behaviour})})
			run, _ := b.Audit(3, b.Repo("shop", flawed))
			if len(run.Findings) != 0 || len(run.Details.Undecided) != 1 || !strings.Contains(run.Details.Undecided[0].Reason, why) {
				t.Errorf("want no record, and one candidate undecided for %q: %+v %+v", why, run.Findings, run.Details.Undecided)
			}
		})
	}
}

func TestWithoutBubblewrap(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	repo := b.Repo("shop", flawed)
	git, err := exec.LookPath("git")
	if err != nil || os.Symlink(git, b.Path("git")) != nil {
		t.Fatal("cannot make a PATH that has only git")
	}
	full := b.Env
	b.Env = append(full[:len(full):len(full)], "PATH="+b.Dir)
	b.Run(append(b.Model(testbed.Messages), "audit", repo, "--fail-on", "high")...).Expect(2, "needs a sandbox")
	if calls := b.Sim.Stats().Requests; calls != 0 {
		t.Fatalf("a gate that cannot close cost %d calls", calls)
	}
	b.Run("doctor").Expect(1, "bubblewrap")
	run, out := b.Audit(0, repo)
	if lead := run.Findings[0]; lead.Verdict != contract.NeedsValidation || !strings.Contains(strings.Join(lead.Blockers, " "), "bubblewrap") || !run.Partial {
		t.Errorf("want a partial run, and a lead that names the missing control: %+v", lead)
	}
	if report := readFile(t, out, contract.ReportFile); !strings.Contains(report, "could be settled") {
		t.Errorf("the report does not say what would settle the lead:\n%s", report)
	}

	b.Env = full
	if run, _ = b.Audit(0, repo); run.Findings[0].Verdict != contract.Confirmed || run.AgentsUsed != 2 {
		t.Errorf("a new sandbox should reopen only the lead: %s after %d agents", run.Findings[0].Verdict, run.AgentsUsed)
	}
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	for _, model := range []string{testbed.Messages, testbed.Responses} {
		b.Run(append(b.Model(model), "doctor")...).Expect(0, "git version", "probes held", "ok      prompt cache")
	}
	b.Sim.Update(func(o *sim.Options) { o.NoCache = true })
	b.Run(append(b.Model(testbed.Chat), "doctor")...).Expect(1, "FAILED  prompt cache", "gateway")
	b.Sim.Update(func(o *sim.Options) { o.RejectKey = true })
	b.Run(append(b.Model(testbed.Messages), "doctor")...).Expect(1, "ANTHROPIC_API_KEY")
}
