package findings_test

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

func TestTriageLastsUntilItsCodeChanges(t *testing.T) {
	b := newBed(t)
	a := function("a", "SIM:confirmed")
	repo := b.Repo("app", files{"a.py": a, "b.py": function("b", "SIM:confirmed severity=critical"), "=lead.py": function("c", "SIM:needs_validation"),
		"no.py": function("d", "SIM:rejected"), "CODEOWNERS": "a.py @acme/pay\n"})
	b.Audit(1, repo, "--fail-on", "high")
	found := index(b.Bed, states{"a.py": open, "b.py": open, "=lead.py": open, "no.py": catalog.FindingRefuted})
	same(t, "owners", found["a.py"].Owners, catalog.Names{"@acme/pay"})
	top := answer[fleet.Page[catalog.Finding]](b.Bed, "findings", "list", "--severity", "HIGH", "--limit", "1", "--repo", repo)
	if len(top.Items) != 1 || top.Items[0].File != "b.py" || top.Items[0].Due.IsZero() || top.Next == "" {
		t.Fatalf("%+v", top)
	}

	const reply = "The gateway exposes that route to everyone."
	b.Run("findings", "triage", found["a.py"].ID, "--as", "accepted-risk", "--reason", "Soon retired.").Expect(2, "expiry")
	b.Run("findings", "triage", found["a.py"].ID, "--as", "accepted-risk", "--expires", "90d", "--reason", "Soon retired.").Expect(0, "dismissed")
	b.Run("findings", "triage", found["b.py"].Fingerprint, "--severity", "low", "--reason", "Staff only.").Expect(0, "low (was critical)")
	b.Run("findings", "triage", found["=lead.py"].ID, "--as", "answer", "--reason", reply).Expect(0)
	b.Commit(repo, files{"a.py": function("above", "fine") + a})
	_, out := b.Audit(0, repo, "--fail-on", "high")
	same(t, "the answer reached a verifier", b.wasTold(reply), true)
	report, err := os.ReadFile(filepath.Join(out, contract.ReportFile))
	for _, want := range []string{"low (was critical)", "Staff only.", "Soon retired."} {
		if !strings.Contains(strings.ReplaceAll(string(report), `\`, ""), want) {
			t.Fatalf("the report lacks %q: %v\n%s", want, err, report)
		}
	}
	calls := b.Sim.Stats().Requests
	b.Audit(0, repo, "--fail-on", "high")
	same(t, "calls for an answer already heard", b.Sim.Stats().Requests, calls)

	b.Commit(repo, files{"a.py": strings.Replace(a, "    return", "    log(request)\n    return", 1)})
	b.Audit(1, repo, "--fail-on", "high")
	b.Run("findings", "show", found["a.py"].ID).Expect(0, "lapsed", "its code has changed", "run_a(request.query)", "grep -qF")

	sample := answer[fleet.Sample](b.Bed, "findings", "sample")
	same(t, "the rejected and the low record", len(sample.Findings), 2)
	b.Run("findings", "spot-check", found["no.py"].ID, "--disagree", "--reason", "It is real.").Expect(0, "1 of 1")
	rows, err := csv.NewReader(strings.NewReader(b.Run("findings", "--csv", "--verdict", "needs_validation").Expect(0).Stdout)).ReadAll()
	if err != nil || len(rows) != 2 || rows[1][12] != "'=lead.py" {
		t.Fatalf("%v %q", err, rows)
	}
}

func TestAJudgedHitCanBeAllowed(t *testing.T) {
	b := newBed(t)
	repo := b.Repo("app", files{"a.py": function("a", "fine"),
		"pod.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n    - name: a\n      image: a:1\n      securityContext:\n        privileged: true\n"})
	run, _ := b.Audit(0, repo)
	hit := run.Hits[0]
	b.Run("findings", "allow", hit.Fingerprint, "--reason", "It manages the host.").Expect(0, "rules:", hit.ID)
	b.Write(b.Dir, files{"fleet.yaml": "# Ours.\nrules:\n  disable:\n    - {rule: plaintext-rpc, reason: The mesh encrypts.}\n"})
	b.Run("findings", "allow", hit.Fingerprint, "--reason", "It: manages # the host.", "--append", "--config", "fleet.yaml").Expect(0)
	run, _ = b.Audit(0, repo, "--config", "fleet.yaml")
	for _, left := range run.Hits {
		same(t, "the hit is still there", left.ID == hit.ID, false)
	}
}
