package validate_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/contract/contracttest"
	"github.com/auditfleet/auditfleet/internal/contract/validate"
	"github.com/auditfleet/auditfleet/internal/runfolder"
)

const (
	findings = contract.FindingsFile
	ledger   = contract.LedgerFile
	metadata = contract.MetadataFile
	receipt  = "agents/verifier-1/artifacts/r1.json"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func valid(t *testing.T) map[string][]byte {
	t.Helper()
	files, err := runfolder.Files(contracttest.Run(), nil)
	must(t, err)
	return files
}

func wantProblem(t *testing.T, problems []validate.Problem, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(problems), want) {
		t.Errorf("no problem says %q: %v", want, problems)
	}
}

func check(t *testing.T, files map[string][]byte) validate.Result {
	t.Helper()
	result, err := validate.Files(files, nil)
	must(t, err)
	return result
}

func TestEditsThatBreakAFolder(t *testing.T) {
	base := valid(t)
	for _, c := range []struct{ file, old, new, want string }{
		{findings, "[", "\xEF\xBB\xBF[", "byte order mark"},
		{findings, "Export", "\xff", "not UTF-8"},
		{findings, "Export", `\\\ud83d\ude00\udc00`, `line 5: \udc00 is a lone surrogate`},
		{findings, `"title"`, `"title": "x", "title"`, `duplicate key "title"`},
		{findings, `"title"`, `title`, "line 5: not valid JSON"},
		{findings, "\n]", "][]", "not valid JSON"},
		{findings, `"Routes"`, strings.Repeat("[", 61) + strings.Repeat("]", 61), "64 levels"},
		{findings, `"blockers": [`, `"blockers": [` + strings.Repeat("0,", 1000), "more than 1000 items"},
		{findings, "Export", strings.Repeat("x", contract.MaxFileBytes), "limit of 5 MiB"},
		{findings, "GET /orders/2", strings.Repeat("x", contract.MaxItemBytes), "limit of 1 MiB"},
		{findings, "[", "[" + strings.Repeat("0,", 1000), "1003 records"},
		{findings, `"blockers"`, `"severity": 1, "cwe": 1, "blockers"`, "not allowed here: 'cwe', 'severity'"},
		{findings, `"root_cause"`, `"cause"`, "missing properties: 'root_cause'"},
		{findings, "Routes", `\u200b `, "/0/trace/0/scope"},
		{findings, "%61ux", "aux", "must be a relative path"},
		{findings, `"line": 3`, `"line": 0`, "/0/trace/0/line"},
		{findings, `"entrypoint"`, `"sink"`, "must be entrypoint, not sink"},
		{findings, `"overall_severity": "high"`, `"overall_severity": "critical"`, "exceeds the impact"},
		{findings, "export-header", "z", "sorted by fingerprint"},
		{findings, "export-header", "search-sql", "the same as that of item 0"},
		{findings, "export-header", "a", "a is on no unit"},
		{findings, "export-header", "a", "export-header has no record"},
		{findings, "export-header", "a", "no entry in details.json"},
		{findings, "order 2 of customer 2", "order 3", "does not hold the record's observed_result"},
		{findings, "[", `[{"verdict": "confirmed", "execution": {"expected_result": "x"}},`, "June 2026"},
		{ledger, "[", "[" + strings.Repeat("0,", 10_000), "10004 units"},
		{ledger, "%2F", "%2f", "does not follow from canonical_refs"},
		{ledger, `"wave"`, `"lifecycle": "x", "wave"`, "exactly when"},
		{ledger, "Each handler", " Each handler", "no white space"},
		{ledger, "CurrentCustomer\"", "e\u0301\"", "NFC"},
		{ledger, `"hunter-1"`, `"nul"`, "no Windows device name"},
		{ledger, `"covered"`, `"deferred"`, "agent_id: must be null"},
		{ledger, `"covered"`, `"blocked"`, "unresolved: must not be empty"},
		{ledger, `"covered"`, `"planned"`, "the run is complete, but"},
		{ledger, `"candidate"`, `"covered"`, "result_fingerprints: must be empty"},
		{ledger, `"reviewed_paths": [`, `"reviewed_paths": ["more.go",`, "union"},
		{ledger, `"source"`, `"local"`, "below agents/hunter-1/artifacts/"},
		{ledger, `"artifact": null`, `"artifact": "agents/x/artifacts/y"`, "must be null for a source check"},
		{ledger, `"artifact": null`, `"artifact": "agents/x/artifacts/y"`, "y: the file is missing"},
		{metadata, `"complete"`, `"incomplete"`, "incomplete_reason"},
		{contract.DetailsFile, `"gaps": []`, `"gaps": [{}]`, "cannot be complete"},
		{contract.DetailsFile, receipt, "", "names no receipt"},
		{contract.DetailsFile, `"format": 1`, `"format": 2`, "upgrade auditfleet"},
		{receipt, "{", "", "receipt cannot be read"},
	} {
		files := maps.Clone(base)
		files[c.file] = bytes.Replace(base[c.file], []byte(c.old), []byte(c.new), 1)
		wantProblem(t, check(t, files).Errors, c.want)
	}
}

func TestUnitRules(t *testing.T) {
	reopen := func(u *contract.Unit) {
		u.Attempts, u.Wave = []contract.Attempt{{Wave: 1, Assignment: u.Assignment, ReassignmentReason: "Thin."}}, 2
		u.LocalChecks = slices.Clone(u.LocalChecks)
		u.AgentID, u.LocalChecks[0].AgentID = "hunter-2", "hunter-2"
	}
	excluded := []contract.ExcludedBlock{{Block: "A.md#B", Reason: "No browser."}}
	for want, change := range map[string]func(*contract.Unit){
		"":                           func(*contract.Unit) {},
		"above the wave":             func(u *contract.Unit) { u.Wave = 1 },
		"each owner must be new":     func(u *contract.Unit) { u.AgentID = "hunter-1" },
		"a check by hunter-1":        func(u *contract.Unit) { u.LocalChecks[0].AgentID = "hunter-1" },
		"/attempts/0/status":         func(u *contract.Unit) { u.Attempts[0].Status = contract.Deferred },
		"/attempts/0/unresolved":     func(u *contract.Unit) { u.Attempts[0].Status = contract.Blocked },
		"both selected and excluded": func(u *contract.Unit) { u.ExcludedBlocks, u.SelectedCompanionBlocks = excluded, []string{"A.md#B"} },
		"excluded twice":             func(u *contract.Unit) { u.ExcludedBlocks = slices.Repeat(excluded, 2) },
		"the same labels":            func(u *contract.Unit) { u.Surface, u.Subsystem = "shop/orders.go", "shop" },
		"belongs to an earlier attempt": func(u *contract.Unit) {
			shared := &u.LocalChecks[0]
			shared.AgentID, shared.Method, shared.Artifact = "verifier-1", contract.MethodLocal, receipt
			u.Attempts[0].LocalChecks = u.LocalChecks
		},
	} {
		run := contracttest.Run()
		reopen(&run.Ledger[3])
		change(&run.Ledger[3])
		if _, err := runfolder.Files(run, nil); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestReplayedObservationIsProof(t *testing.T) {
	run := contracttest.Run()
	run.Receipts[receipt] = contract.Receipt{Replays: []contract.Replay{{Observation: "of customer 2"}}}
	_, err := runfolder.Files(run, nil)
	must(t, err)
}

func TestOtherPeoplesFoldersGetWarnings(t *testing.T) {
	base := valid(t)
	units := bytes.Replace(base[ledger], []byte(`"orders-idor"`), []byte(`"orders-idor", "merged"`), 1)
	units = bytes.Replace(units, []byte(`"wave"`), []byte(`"stale": "very", "Status": 7, "wave"`), 1)
	result := check(t, map[string][]byte{
		findings: base[findings], ledger: units, metadata: []byte(`{"source_ref": {"commit": "a"}, "format": 9, "run_status": "complete"}`),
	})
	must(t, result.Err())
	for _, want := range []string{"merged has no record", "missing properties: 'run_id'", "REPORT.md: the file is missing"} {
		wantProblem(t, result.Warnings, want)
	}
}

func TestErrorsAreCapped(t *testing.T) {
	files := valid(t)
	var err error
	files[ledger], err = json.Marshal(make([]int, 500))
	must(t, err)
	if result := check(t, files); len(result.Errors) != validate.MaxProblems || !result.Truncated {
		t.Errorf("%d errors, truncated %v", len(result.Errors), result.Truncated)
	}
}

func TestOnDisk(t *testing.T) {
	dir, source, outside := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "outside.go")
	files := valid(t)
	must(t, runfolder.Write(dir, files))
	must(t, os.Mkdir(filepath.Join(source, "shop"), 0o700))
	twelve := strings.Repeat("x\r\n", 11) + "x"
	for name, content := range map[string]string{"routes.go": twelve, "aux.go": twelve, "orders.go": strings.Repeat("x\n", 11)} {
		must(t, os.WriteFile(filepath.Join(source, "shop", name), []byte(content), 0o600))
	}
	must(t, os.WriteFile(outside, []byte(twelve), 0o600))
	must(t, os.Symlink(outside, filepath.Join(source, "shop", "search.go")))
	for _, path := range []string{dir, filepath.Join(dir, findings)} {
		result, err := validate.Path(path, validate.DirSource(source))
		must(t, err)
		wantProblem(t, result.Errors, `line 12 is past the end of "shop/orders.go", which has 11 lines`)
		wantProblem(t, result.Errors, `"shop/search.go" is not a file`)
		if len(result.Errors) != 4 {
			t.Errorf("%s: %v", path, result.Errors)
		}
	}

	must(t, os.Rename(filepath.Join(dir, ledger), filepath.Join(dir, "renamed.json")))
	must(t, os.Symlink("renamed.json", filepath.Join(dir, ledger)))
	for _, name := range []string{"renamed.json", metadata, contract.DetailsFile, contract.HitsFile} {
		result, err := validate.Path(filepath.Join(dir, name), nil)
		must(t, err)
		must(t, result.Err())
	}
	result, err := validate.Path(dir, nil)
	must(t, err)
	wantProblem(t, result.Errors, "not a regular file")

	must(t, os.WriteFile(filepath.Join(dir, metadata), bytes.Replace(files[metadata], []byte(`"format": 1`), []byte(`"format": 2`), 1), 0o600))
	for path, want := range map[string]string{
		dir: "upgrade auditfleet", source: "not a run folder", outside: "not a JSON file", filepath.Join(dir, "absent"): "no such file",
	} {
		if _, err := validate.Path(path, nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
