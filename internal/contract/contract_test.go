package contract_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/contract/contracttest"
)

func TestEncodePath(t *testing.T) {
	for path, want := range map[string]string{
		"a b/é.go": "a b/é.go", "100%.go": "100%.go", "a%20b": "a%20b", "auxiliary.go": "auxiliary.go", "a/~b": "a/~b",
		"pkg/aux.go": "pkg/%61ux.go", "pkg/%61ux.go": "pkg/%2561ux.go", "COM¹/x": "%43OM¹/x", "routes/:id%.js": "routes/%3Aid%25.js",
		"~a": "%7Ea", "a./b ": "a%2E/b%20", `a\b`: "a%5Cb", "a\u202eb": "a%E2%80%AEb", "\xff": "%FF", "../a": "../a",
	} {
		if got := contract.EncodePath(path); got != want {
			t.Errorf("%q gives %q, want %q", path, got, want)
		}
	}
}

// combinations returns every string of up to n pieces.
func combinations(n int, pieces ...string) []string {
	if n == 0 {
		return []string{""}
	}
	all := []string{""}
	for _, tail := range combinations(n-1, pieces...) {
		for _, piece := range pieces {
			all = append(all, piece+tail)
		}
	}
	return all
}

func TestEncodedPathsAreLegalAndDistinct(t *testing.T) {
	from := map[string]string{}
	for _, path := range combinations(4, "aux", "%61ux", "%", "25", "3A", ":", ".", " ", "x/x", "~", "\u00a0", "\xff") {
		if path == "" || path == "." || path == ".." {
			continue
		}
		encoded := contract.EncodePath(path)
		if other, taken := from[encoded]; taken && other != path || !contract.IsPath(encoded) {
			t.Fatalf("%q gives %q, which is illegal or also stands for %q", path, encoded, other)
		}
		from[encoded] = path
	}
}

func TestAnyVisibleStringBecomesLegal(t *testing.T) {
	inputs := combinations(3, "e", "\u0301", " ", "\n", "\ufeff", "\u200b", "\u3164", "\xff", "😀")
	for _, s := range append(inputs, strings.Repeat("😀", 3000), strings.Repeat("a ", 3000)) {
		text, ref := contract.LedgerText(s), contract.Ref(s)
		if !contract.IsText(strings.ToValidUTF8(s, "?")) {
			if text+ref != "" {
				t.Fatalf("%q has nothing visible, but gives %q and %q", s, text, ref)
			}
		} else if !contract.IsLedgerText(text) || !contract.IsRef(ref) || contract.LedgerText(text) != text || contract.Ref(ref) != ref {
			t.Fatalf("%q gives %q and %q", s, text, ref)
		}
	}
}

func TestPlain(t *testing.T) {
	if got, want := contract.Plain("é\r\n\x1b[2J\u009b\u202e\xff"), "é  \uFFFD[2J\uFFFD\uFFFD\uFFFD"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCoverageID(t *testing.T) {
	refs := contract.Refs{Surface: "a.go#GET /{id}", Boundary: "a+b~_-", Subsystem: "é", AttackClass: "*:", Lifecycle: "x"}
	if got, want := refs.CoverageID(), "a.go%23GET%20%2F%7Bid%7D::a%2Bb~_-::%C3%A9::%2A%3A::x"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRunSurvivesJSON(t *testing.T) {
	run := contracttest.Run()
	run.Ledger[0].Attempts = []contract.Attempt{{Wave: 1, Assignment: run.Ledger[3].Assignment, ReassignmentReason: "thin"}}
	run.Ledger[1].Assignment = contract.Assignment{Status: contract.Planned}
	data, err := json.Marshal(run)
	var back contract.Run
	if err == nil {
		err = json.Unmarshal(data, &back)
	}
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(run, &back, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestRecordKeepsToItsVerdict(t *testing.T) {
	record := contracttest.Run().Findings[0]
	record.Verdict, record.Reason = contract.NeedsValidation, "left over"
	data, err := json.Marshal(record)
	if s := string(data); err != nil || strings.Contains(s, "severity") || strings.Contains(s, "left over") || !strings.Contains(s, `"blockers":[]`) {
		t.Errorf("%s, %v", s, err)
	}
}

func TestGate(t *testing.T) {
	const finding, lead = "orders-idor", "export-header"
	type details = map[string]contract.RecordDetails
	dismissed := details{finding: {Triage: "accepted_risk: known"}, lead: {Triage: "false_positive: no", Tooling: true}}
	for _, c := range []struct {
		name, failOn string
		change       func(*contract.Run)
		want         int
	}{
		{"no gate", "", func(*contract.Run) {}, 0},
		{"unknown gate", "severe", func(*contract.Run) {}, 2},
		{"met", "HIGH", func(*contract.Run) {}, 1},
		{"blocked by tooling", "critical", func(*contract.Run) {}, 3},
		{"blocked by the deployment", "critical", func(r *contract.Run) { r.Details.Records[lead] = contract.RecordDetails{} }, 0},
		{"incomplete beats met", "low", func(r *contract.Run) { r.RunStatus = contract.RunIncomplete }, 3},
		{"a gap", "", func(r *contract.Run) { r.Details.Gaps = []contract.Gap{{Code: "refused"}} }, 3},
		{"a lead", "lead", func(r *contract.Run) { r.Findings = r.Findings[1:] }, 1},
		{"dismissed findings", "low", func(r *contract.Run) { r.Details.Records = dismissed }, 0},
		{"dismissed leads", "lead", func(r *contract.Run) { r.Details.Records = dismissed }, 0},
		{"an unverified hit", "hit", func(r *contract.Run) { r.Details.Records = dismissed }, 1},
		{"hits rejected or dismissed", "hit", func(r *contract.Run) {
			r.Details.Records, r.Hits[0].Status, r.Hits[0].Fingerprint = dismissed, string(contract.Confirmed), finding
		}, 0},
		{"a diff that brings one", "high", func(r *contract.Run) { r.DiffBase = "main" }, 1},
		{"a diff that brings none", "lead", func(r *contract.Run) { r.DiffBase, r.Findings = "main", r.Findings[1:] }, 0},
	} {
		run := contracttest.Run()
		c.change(run)
		if got, why := run.Gate(c.failOn); got != c.want || (why == "") != (got == 0) {
			t.Errorf("%s: exit %d (%s), want %d", c.name, got, why, c.want)
		}
	}
}
