package sarifin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

func read(t *testing.T, run string, results ...string) Log {
	t.Helper()
	l, err := Read(strings.NewReader(fmt.Sprintf("\ufeff"+`{"version": "2.1.0", "runs": [{%s "results": [%s]}]}`, run, strings.Join(results, ","))))
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func at(artifact string, line int, message string) string {
	return fmt.Sprintf(`{"ruleId": "r", "message": {"text": %q}, "locations": [{"physicalLocation":
		{"artifactLocation": {%s}, "region": {"startLine": %d, "snippet": {"text": "SNIPPET"}}}}]}`, message, artifact, line)
}

func tree() *snapshot.Snapshot {
	var entries []snapshot.Entry
	for _, name := range []string{"index.js", "src/index.js", "src/my file.js", "a/util.js", "b/util.js", "b/only.js"} {
		entries = append(entries, snapshot.Entry{Path: name, Data: []byte("1\n2\n3\n4\n")})
	}
	entries[0].Secrets = []snapshot.Secret{{Line: 2, EndLine: 3}}
	return snapshot.New(entries, []snapshot.Omission{{Path: "big.js", Reason: snapshot.ReasonOversized}})
}

func TestRulesAreLookedUp(t *testing.T) {
	l := read(t, `"invocations": [{"executionSuccessful": false}], "tool": {
		"driver": {"name": "T", "rules": [{"id": "a", "relationships": [{"target": {"id": "22", "toolComponent": {"name": "CWE"}}}]},
			{"id": "b", "defaultConfiguration": {"level": "note"}, "messageStrings": {"m": {"text": "Bad [{0}](1) {{x}}"}}}]},
		"extensions": [{"rules": [{"id": "c", "shortDescription": {"text": "XSS"}, "properties": {"tags": ["external/cwe/cwe-079"]}}]}]},`,
		`{"ruleIndex": 0, "level": "error", "message": {"text": "one\u001b\ntwo"}, "suppressions": [{"kind": "inSource"}]}`,
		`{"ruleId": "b", "ruleIndex": 0, "message": {"id": "m", "arguments": ["call"]}}`,
		`{"rule": {"index": 0, "toolComponent": {"index": 0}}}`,
		`{"ruleIndex": 9, "level": "severe"}`, `{"kind": "pass"}`, `{"baselineState": "absent"}`)
	want := []Result{
		{Tool: "T", Rule: "a", Level: "error", CWE: "CWE-22", Message: "one\ufffd two"},
		{Tool: "T", Rule: "b", Level: "note", Message: "Bad call {x}"},
		{Tool: "T", Rule: "c", Level: "warning", CWE: "CWE-79", Message: "XSS", Title: "XSS"},
		{Tool: "T", Rule: "unnamed", Level: "warning", Message: "unnamed"},
	}
	if diff := cmp.Diff(want, l.Results); diff != "" || len(l.Warnings) != 2 {
		t.Error(diff, l.Warnings)
	}
	if hits, unplaced := l.Place(tree()); len(hits) != 0 || len(unplaced) != 4 {
		t.Errorf("results without a location gave %v and %v", hits, unplaced)
	}
}

func TestPaths(t *testing.T) {
	const run = `"originalUriBaseIds": {"B": {"uri": "b/", "uriBaseId": "ROOT"}, "ROOT": {"uri": "file:///src/"}, "LOOP": {"uriBaseId": "LOOP"}},
		"artifacts": [{"location": {"uri": "a/util.js"}}],`
	for artifact, want := range map[string]string{
		`"uri": "./src/index.js"`:                "src/index.js",
		`"uri": "src/my%20file.js"`:              "src/my file.js",
		`"uri": "file:///C:/work/app/a/util.js"`: "a/util.js",
		`"uri": "C:\\work\\app\\b\\util.js"`:     "b/util.js",
		`"uri": "util.js", "uriBaseId": "B"`:     "b/util.js",
		`"uri": "index.js", "uriBaseId": "ROOT"`: "index.js",
		`"uri": "index.js", "uriBaseId": "LOOP"`: "index.js",
		`"index": 0`:                             "a/util.js",
		`"uri": "only.js"`:                       "b/only.js",
		`"uri": "util.js"`:                       "fits several files",
		`"uri": "file:///src/index.js"`:          "fits several files",
		`"uri": "dist/index.js"`:                 "no such file",
		`"uri": "/app/node_modules/x/index.js"`:  "no such file",
		`"uri": "https://example.com/a/util.js"`: "an address",
		`"uri": "big.js"`:                        "oversized",
	} {
		hits, unplaced := read(t, run, at(artifact, 1, "m")).Place(tree())
		if len(hits)+len(unplaced) != 1 || len(hits) == 1 && hits[0].File != want || len(unplaced) == 1 && !strings.Contains(unplaced[0].Reason, want) {
			t.Errorf("%s: got %v and %v, want %s", artifact, hits, unplaced, want)
		}
	}
}

func TestOtherResultsSettleTheRoot(t *testing.T) {
	hits, unplaced := read(t, "", at(`"uri": "/src/index.js"`, 1, "m"), at(`"uri": "/src/a/util.js"`, 1, "m"), at(`"uri": "/src/a/util.js"`, 5, "m")).Place(tree())
	if len(hits) != 2 || hits[1].File != "index.js" || len(unplaced) != 1 || !strings.Contains(unplaced[0].Reason, "past the end") {
		t.Errorf("got %v and %v", hits, unplaced)
	}
}

func TestNoSecretGetsThrough(t *testing.T) {
	token := "ghp" + "_" + "r8Kq2Lm9Xw4Tz7Bn1Vc6" + "Hy3Jd5Fs0Ga8Pe2U"
	l := read(t, "",
		at(`"uri": "a/util.js"`, 1, "found "+token),
		at(`"uri": "a/util.js"`, 2, strings.Repeat("a ", 485)+token),
		strings.Replace(at(`"uri": "a/util.js"`, 3, "Possible: 'hunter2'"), `"r"`, `"hardcoded-password"`, 1),
		at(`"uri": "index.js"`, 3, "compared with swordfish"),
		at(`"uri": "index.js"`, 4, "harmless"))
	stored, err := json.Marshal(l)
	if err != nil {
		t.Fatal(err)
	}
	var loaded Log
	if err := json.Unmarshal(stored, &loaded); err != nil {
		t.Fatal(err)
	}
	hits, _ := loaded.Place(tree())
	for _, secret := range []string{token[:20], "hunter2", "SNIPPET"} {
		if strings.Contains(string(stored), secret) {
			t.Errorf("the log holds %s", secret)
		}
	}
	if len(hits) != 5 || !strings.Contains(hits[3].Message, "withheld") || hits[4].Message != "harmless" {
		t.Errorf("got %v", hits)
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "line 1",
		"{\n\"version\": \n":                  "line 3",
		"[]":                                  "cannot be a JSON array",
		`{"version": "2.1.0"}`:                "runs",
		`{"version": "1.0.0", "runs": []}`:    "2.1.0",
		`{"version": "2.1.0", "runs": "all"}`: "cannot be a JSON string",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	if err := json.Unmarshal([]byte(`{"format": 2}`), new(Log)); err == nil {
		t.Error("a later format was accepted")
	}
}
