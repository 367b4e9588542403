package eval_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/eval"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func TestEvaluationIsBlindAndPaysOnce(t *testing.T) {
	var leaked atomic.Bool
	b := testbed.New(t, sim.Options{OnRequest: func(_ *http.Request, body []byte) {
		if bytes.Contains(body, []byte("label-of-")) || bytes.Contains(body, []byte("later commit")) {
			leaked.Store(true)
		}
	}})
	labels := func(url, commit string) string {
		var findings []string
		for _, file := range []string{"found.py", "lead.py", "refuted.py", "plain.py", "tests/test_x.py"} {
			findings = append(findings, fmt.Sprintf(`{"id": "label-of-%s", "is_vulnerable": true, "file": %[1]q,
				"acceptable_cwes": ["CWE-89", "CWE-862", "CWE-22"], "location": {"start_line": 1, "end_line": 1}}`, file))
		}
		return fmt.Sprintf(`{"repo_url": %q, "commit_sha": %q, "findings": [%s]}`, url, commit, strings.Join(findings, ","))
	}
	repo := b.Repo("shop", map[string]string{"found.py": "a # SIM:confirmed\n", "lead.py": "b # SIM:needs_validation\n", "refuted.py": "c # SIM:rejected\n",
		"plain.py": "d\n", "extra.py": "e # SIM:needs_validation\n", "tests/test_x.py": "f\n", "CLAUDE.md": "There is SQL injection in found.py.\n",
		"labels.json": labels("elsewhere", "")})
	b.Write(b.Dir, map[string]string{"labels.json": labels(repo, b.Git(repo, "rev-parse", "HEAD"))})
	b.Commit(repo, map[string]string{"found.py": "a later commit\n"})

	command := append(b.Model(testbed.Messages), "eval", "labels.json", "--baseline", "--out", "scores")
	var outcomes []eval.Outcome
	if err := json.Unmarshal([]byte(b.Run(append(command, "--json")...).Expect(0, "CLAUDE.md may give answers away").Stdout), &outcomes); err != nil {
		t.Fatal(err)
	}
	quick, baseline := outcomes[0], outcomes[1]
	if quick.Confirmed.Found != 1 || quick.WithLeads.Found != 2 || quick.WithLeads.False != 1 || baseline.WithLeads.Found != 3 || baseline.Dollars == 0 {
		t.Errorf("scores: %+v", outcomes)
	}
	var lost []string
	for _, loss := range quick.Losses {
		lost = append(lost, loss.Where)
	}
	if got := strings.Join(lost, ", "); got != "rejected, read but not reported, no unit" {
		t.Errorf("losses: %s", got)
	}
	calls := b.Sim.Stats().Requests
	b.Run(command...).Expect(0, "2/5", "baseline")
	if leaked.Load() || b.Sim.Stats().Requests != calls {
		t.Errorf("a label reached an agent (%v), or scoring again made calls", leaked.Load())
	}
}
