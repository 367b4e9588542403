package skill

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/contract/contracttest"
	"github.com/auditfleet/auditfleet/internal/runfolder"
)

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func read(t *testing.T, dir string, defects ...string) Import {
	t.Helper()
	got, err := Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	all := strings.Join(got.Defects, "\n")
	for _, want := range defects {
		if !strings.Contains(all, want) {
			t.Errorf("no defect says %q", want)
		}
	}
	if len(got.Defects) != len(defects) || t.Failed() {
		t.Fatalf("the defects are:\n%s", all)
	}
	return got
}

func TestSoundFolderHasNoDefect(t *testing.T) {
	run, dir := contracttest.Run(), t.TempDir()
	check := &run.Ledger[0].LocalChecks[0]
	check.AgentID, check.Method, check.Artifact = "verifier-1", contract.MethodLocal, contract.ReceiptPath("verifier-1", "r1")
	files, err := runfolder.Files(run, nil)
	if err == nil {
		err = runfolder.Write(dir, files)
	}
	if err != nil {
		t.Fatal(err)
	}
	got := read(t, dir)
	if got.Revision != September || got.SourceRef != run.Commit || len(got.Claims) != 3 {
		t.Fatalf("%+v", got)
	}
	if diff := cmp.Diff(run.Findings[1].Trace, got.Claims[0].Trace); diff != "" {
		t.Error(diff)
	}
}

func TestSeptemberDefects(t *testing.T) {
	got := read(t, folder(t, map[string]string{
		contract.MetadataFile: `{"target": "C:\\src\\shop", "source_ref": {"commit": "abc1234", "dirty": true}, "run_status": "complete"}`,
		contract.LedgerFile:   `[{"result_fingerprints": ["a"], "local_checks": [{"method": "local", "artifact": "agents/v/artifacts/gone.txt"}, "read it"]}]`,
		contract.FindingsFile: "\xEF\xBB\xBF[\r\n" + `
			{"verdict": "Confirmed", "fingerprint": "a", "title": "A", "trace": [{"file": "./a.go", "line": 1}], "evidence": [{"file": "a.go", "line": 1}]},
			{"verdict": "needs_validation", "fingerprint": "b", "title": "B", "claimed_root_cause": "Why.", "evidence": "prose",
			 "trace": [{"file": "../outside", "line": 2}, {"file": "C:\\src\\shop\\web\\b.go", "line": "12-20"}, {"file": "c.go"}]},
			{"verdict": "rejected", "fingerprint": "a", "trace": [{"file": "a.go", "line": 3}]},
			{"verdict": "maybe", "fingerprint": "a"}]`,
	}), "source_ref is an object", "at line 1, so the lines locate nothing: 1 record (a)", "On no unit of the ledger: 1 record (b)",
		"never run", "outside the repository", "with no line", "earlier record has", "No known verdict", "breaks the file contract")
	if got.SourceRef != "abc1234" || len(got.Claims) != 3 || got.Claims[0].Verdict != contract.Confirmed || got.Claims[2].Fingerprint != "" {
		t.Fatalf("%+v", got)
	}
	if step := got.Claims[1].Trace[0]; step.File != "web/b.go" || step.Line != 12 || step.Kind != contract.Entrypoint {
		t.Errorf("%+v", step)
	}
}

func TestJune(t *testing.T) {
	got := read(t, folder(t, map[string]string{contract.FindingsFile: `[
		{"verdict": "confirmed", "title": "A", "root_cause": "Why.", "trace": [{"file": "a.go", "line": 7}], "execution": {"expected_result": "It leaks."}},
		{"verdict": "rejected", "reason": "Guarded."}]`,
	}), "no run-metadata.json", "has no ledger", "never run", "not imported: 1 record (record 2)")
	if got.Revision != June || len(got.Claims) != 1 || got.Claims[0].RootCause != "Why." {
		t.Errorf("%+v", got)
	}
}

func TestLookAlikesAreRefused(t *testing.T) {
	for content, want := range map[string]string{
		`{"findings": []}`:                    "a JSON array",
		`null`:                                "a JSON array",
		`[{"id": "V-1", "severity": "high"}]`: "no record has both",
		`[{"verdict": "confirmed", "file": "a.go"}]`: "no record has both",
		`["a"]`:         "no record has both",
		`[{"verdict": `: "cannot be read",
	} {
		if _, err := Read(folder(t, map[string]string{contract.FindingsFile: content})); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
	if _, err := Read(t.TempDir()); err == nil || !strings.Contains(err.Error(), "has no findings.json") {
		t.Errorf("an empty folder: %v", err)
	}
}
