package eval

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/contract"
)

var commit = strings.Repeat("ab", 20)

func read(t *testing.T, text string) ([]Case, error) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "labels")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(name)
}

func TestPairsAreOneToOneAndAsManyAsCanBe(t *testing.T) {
	cases, err := read(t, "\uFEFF"+`{"repo_url": "https://example.com/acme/shop.git", "commit_sha": "`+commit+`", "findings": [`+"\r\n"+`
		{"id": "wide", "is_vulnerable": true, "file": "a.py", "acceptable_cwes": ["CWE-1", "CWE-2"], "location": {"start_line": 20, "end_line": 22}},
		{"id": "narrow", "is_vulnerable": true, "file": "a.py", "acceptable_cwes": ["CWE-1"], "location": {"start_line": 20}},
		{"id": "far", "is_vulnerable": true, "file": "a.py", "acceptable_cwes": ["CWE-1"], "location": {"start_line": 50, "end_line": 50}},
		{"id": "safe", "is_vulnerable": false, "file": "b.py", "acceptable_cwes": ["CWE-1"], "location": {"start_line": 1}}]}`)
	if err != nil || cases[0].Name != "shop" {
		t.Fatal(cases, err)
	}
	score, missed, unlabelled := cases[0].Match([]Report{{CWE: "CWE-1", File: "a.py", Line: 10}, {CWE: "CWE-2", File: "a.py", Line: 32},
		{CWE: "CWE-1", File: "a.py", Line: 61}, {CWE: "CWE-1", File: "b.py", Line: 1}})
	if len(missed) != 1 || missed[0].ID != "far" || len(unlabelled) != 2 || *score.Precision != 0.5 || *score.F2 != 0.625 {
		t.Errorf("%+v, missed %v, unlabelled %v", score, missed, unlabelled)
	}
}

func TestEntriesNeedBothEndsAndGiveOnlyRecall(t *testing.T) {
	entry := func(id, line string) string {
		return `{"entry_id": "` + id + `", "repo_url": "https://example.com/sdk", "commit": "` + commit +
			`", "entry_point": {"file": "in.ts", "line": ` + line + `}, "critical_operation": {"file": "op.ts", "line": 40}}` + "\n"
	}
	cases, err := read(t, entry("near", "10")+entry("also", "12")+"\n"+entry("far", "21"))
	if err != nil || len(cases) != 1 {
		t.Fatal(cases, err)
	}
	score, missed, _ := cases[0].Match([]Report{{File: "op.ts", Line: 45, EntryFile: "in.ts", EntryLine: 15}, {File: "other.ts", Line: 1}})
	if score.Found != 2 || missed[0].ID != "far" || score.Precision != nil || score.F2 != nil {
		t.Errorf("%+v, missed %v", score, missed)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{"": "not RealVuln", "[]": "not RealVuln", `{"repo_url": "x", "commit": "main"}`: "full commit",
		`{"repo_url": "x", "commit_sha": "` + commit + `"}`: "labels no flaw"} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestWhereALabelWasLost(t *testing.T) {
	unit := func(file string, a contract.Assignment) contract.Unit {
		return contract.Unit{StartingPaths: []string{file}, Assignment: a}
	}
	run := &contract.Run{
		Ledger: []contract.Unit{unit(NotRead, contract.Assignment{Status: contract.Deferred, Unresolved: []string{"cap"}}),
			unit(NotReported, contract.Assignment{Status: contract.Covered, ReviewedPaths: []string{NotReported}})},
		Findings: []contract.Record{{Verdict: contract.Rejected, Fingerprint: "f", Trace: []contract.TraceStep{{}}}},
		Details: contract.Details{Records: map[string]contract.RecordDetails{"f": {File: Rejected, Line: 1, CWE: "CWE-1"}},
			Merged:    []contract.Claim{{File: MergedAway, Line: 1, CWE: "CWE-1"}, {File: NotReported, Line: 1, CWE: "CWE-9"}},
			Undecided: []contract.Claim{{File: Undecided, Line: 1, CWE: "CWE-1"}}},
	}
	for _, where := range []string{NoUnit, NotRead, NotReported, MergedAway, Undecided, Rejected, Mismatched} {
		label := Label{Sink: Place{where, 1, 5}, CWEs: []string{"CWE-1"}}
		if loss := Trace(run, label, []Report{{File: Mismatched, Line: 2, CWE: "CWE-2"}}); loss.Where != where {
			t.Errorf("want %q: %+v", where, loss)
		}
	}
}
