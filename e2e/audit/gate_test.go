package audit_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func TestARemovedGuardCountsThoughItWasAuditedFirst(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	repo := b.Repo("shop", map[string]string{"app.py": "run() # SIM:unless=guard.py\n", "guard.py": "check() # SIM:guard\n"})
	b.Audit(0, repo, "--fail-on", "lead")
	b.Write(repo, map[string]string{"guard.py": "pass\n"})
	b.Audit(1, repo, "--fail-on", "lead")
	b.Audit(1, repo, "--diff", "HEAD", "--fail-on", "lead")
}

func TestALeadThatAChangeMakesAFindingCounts(t *testing.T) {
	t.Parallel()
	play := brain.New(brain.Options{})
	b := testbed.New(t, sim.Options{Brain: func(c sim.Conversation) sim.Answer {
		if last := len(c.Opening) - 1; !strings.Contains(c.Opening[last], "<change>") { // a lead while there is no change
			c.Opening[last] = strings.Replace(c.Opening[last], "# Sandbox\n\n", "# Sandbox\n\nThere is none", 1)
		}
		answer := play(c)
		for i, call := range answer.Calls {
			answer.Calls[i].Arguments = strings.NewReplacer(`"no_sandbox"`, `"outside_source"`).Replace(call.Arguments)
		}
		return answer
	}})
	sink := "def handle():\n    run() # SIM:confirmed\n"
	repo := b.Repo("shop", map[string]string{"app.py": "check() # SIM:guard\n" + sink})
	b.Audit(0, repo, "--fail-on", "high")
	b.Write(repo, map[string]string{"app.py": sink})
	b.Audit(1, repo, "--diff", "HEAD", "--fail-on", "high")
}

func TestImportedResultsThatSayNothingDoNotPass(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	sarif := func(run string) string {
		return `{"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, ` + run + `}]}`
	}
	b.Write(b.Dir, map[string]string{"failed.sarif": sarif(`"invocations": [{"executionSuccessful": false}], "results": []`),
		"nowhere.sarif": sarif(`"results": [{"ruleId": "r", "message": {"text": "Something is wrong."}}]`)})
	repo := b.Repo("shop", testbed.Source(1))
	b.Run("audit", repo, "--fail-on", "hit").Expect(0)
	b.Run("audit", repo, "--fail-on", "hit", "--hits", "failed.sarif").Expect(3, "did not finish")
	b.Run("audit", repo, "--fail-on", "hit", "--hits", "nowhere.sarif").Expect(1, "named no line")
}

func TestAResumedRunKeepsItsGate(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	stopped := b.Run(append(b.Model(testbed.Messages), "audit", b.Repo("shop", flawed), "--fail-on", "high", "--max-cost", "0.01", "--json")...).Expect(3)
	b.Run("runs", "resume", gjson.Get(stopped.Stdout, "run_id").String(), "--max-cost", "20").Expect(1, "--fail-on high")
}

func TestAnotherConfigurationIsNotIgnored(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	fleet := b.Serve("audit: {max_cost: 5}\n")
	b.Write(b.Dir, map[string]string{"mine.yaml": "audit: {max_cost: 1}\n"})
	repo := b.Repo("shop", testbed.Source(1))
	b.Run("audit", repo, "--config", "mine.yaml").Expect(2, "another configuration")
	b.Run("audit", repo, "--config", fleet.Config).Expect(0)
}
