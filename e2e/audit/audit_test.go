package audit_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

var verdicts = []contract.Verdict{contract.Confirmed, contract.NeedsValidation, contract.Rejected}

// mark adds a marker to the end of every nth of the paths, and returns the verdict due at each place.
func mark(files map[string]string, paths []string, nth int) map[string]contract.Verdict {
	want := map[string]contract.Verdict{}
	for i := 0; i < len(paths); i += nth {
		verdict, text := verdicts[i/nth%3], strings.TrimSuffix(files[paths[i]], "\n")+"\n"
		files[paths[i]] = text + "# SIM:" + string(verdict) + "\n"
		want[fmt.Sprintf("%s:%d", paths[i], strings.Count(text, "\n")+1)] = verdict
	}
	return want
}

// marked returns the verdicts of the records that came from markers, by place.
func marked(t *testing.T, run *contract.Run) map[string]contract.Verdict {
	t.Helper()
	got := map[string]contract.Verdict{}
	for _, record := range run.Findings {
		details := run.Details.Records[record.Fingerprint]
		at := fmt.Sprintf("%s:%d", details.File, details.Line)
		if strings.HasPrefix(record.Title, "Marked") {
			if got[at] != "" {
				t.Errorf("%s has two records", at)
			}
			got[at] = record.Verdict
		}
	}
	return got
}

// checkAccounted fails unless each path is in an answered unit, or is listed as left out.
func checkAccounted(t *testing.T, run *contract.Run, paths []string) {
	t.Helper()
	accounted := map[string]bool{}
	for _, unit := range run.Ledger {
		for _, path := range unit.StartingPaths {
			accounted[path] = accounted[path] || unit.AgentID != ""
		}
	}
	for _, omission := range run.Details.LeftOut {
		accounted[omission.Path] = omission.Reason != ""
	}
	for _, path := range paths {
		if !accounted[path] {
			t.Errorf("%q is neither in a unit nor listed as left out", path)
		}
	}
}

func auditMarked(t *testing.T, b *testbed.Bed, repo string, paths []string, want map[string]contract.Verdict, flags ...string) *contract.Run {
	t.Helper()
	run, out := b.Audit(0, repo, flags...)
	b.Run("validate", out, "--source", repo).Expect(0)
	if diff := cmp.Diff(want, marked(t, run)); diff != "" {
		t.Errorf("records differ from markers:\n%s", diff)
	}
	checkAccounted(t, run, paths)
	return run
}

func TestEveryProtocolAndProfile(t *testing.T) {
	for _, c := range []struct {
		model, profile string
		files          int
	}{
		{testbed.Messages, "standard", 300}, {testbed.Responses, "standard", 50}, {testbed.Chat, "standard", 50},
		{testbed.Messages, "quick", 50}, {testbed.Messages, "deep", 20},
	} {
		t.Run(c.model+"/"+c.profile, func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t, sim.Options{})
			files := testbed.Source(c.files)
			paths := slices.Sorted(maps.Keys(files))
			want := mark(files, paths, c.files/6)
			run := auditMarked(t, b, b.Repo("shop", files), paths, want, append(b.Model(c.model), "--profile", c.profile)...)
			if bill := b.Sim.Stats().Dollars; run.Spend.USD < bill || run.Spend.USD > bill+0.001 {
				t.Errorf("the run counts $%f, and the provider $%f", run.Spend.USD, bill)
			}
			for fingerprint, details := range run.Details.Records {
				decided := run.Findings[slices.IndexFunc(run.Findings, func(r contract.Record) bool { return r.Fingerprint == fingerprint })]
				if checked := len(details.Checkers) > 0; checked != (c.profile != "quick" && decided.Verdict != contract.Rejected) {
					t.Errorf("%s record %s: checked by %v", decided.Verdict, fingerprint, details.Checkers)
				}
			}
		})
	}
}

// TestRealRepositories marks and audits clones of the git repositories in AUDITFLEET_TEST_REPOS, a
// list like PATH. Without it, it takes this project's example.
func TestRealRepositories(t *testing.T) {
	t.Parallel()
	repos, models := filepath.SplitList(os.Getenv("AUDITFLEET_TEST_REPOS")), []string{testbed.Messages, testbed.Responses, testbed.Chat}
	if len(repos) == 0 {
		repos, models = []string{""}, models[:1]
	}
	for _, origin := range repos {
		for _, model := range models {
			t.Run(filepath.Base(origin)+"/"+model, func(t *testing.T) {
				b := testbed.New(t, sim.Options{})
				repo := b.Path("clone")
				if origin != "" {
					b.Git(b.Dir, "clone", "--quiet", origin, repo)
				} else if repo = b.Repo("example", nil); os.CopyFS(repo, os.DirFS(filepath.Join(testbed.Root(), "examples", "notes-app"))) != nil {
					t.Fatal("cannot copy the example")
				}
				b.Commit(repo, nil)
				paths := strings.Split(strings.TrimSuffix(b.Git(repo, "ls-files", "-z"), "\x00"), "\x00")
				source := sourceOf(t, b, repo, paths)
				want := mark(source, slices.Sorted(maps.Keys(source)), max(1, len(source)/30))
				b.Commit(repo, source)
				run := auditMarked(t, b, repo, paths, want, b.Model(model)...)
				t.Logf("%d files, %d hunted, %d units, %d markers, %d agents, $%.2f, %s", len(paths), run.Details.SourceFiles, len(run.Ledger),
					len(want), run.AgentsUsed, run.Spend.USD, run.Ended.Sub(run.Started))
			})
		}
	}
}

// sourceOf returns the files that a scan does not list as left out.
func sourceOf(t *testing.T, b *testbed.Bed, repo string, paths []string) map[string]string {
	t.Helper()
	scan, _ := b.Audit(0, repo, "--profile", "scan")
	source := map[string]string{}
	for _, path := range paths {
		if text, err := os.ReadFile(filepath.Join(repo, path)); err == nil && len(text) > 0 {
			source[path] = string(text)
		}
	}
	for _, omission := range scan.Details.LeftOut {
		delete(source, omission.Path)
	}
	return source
}

func TestScopeExclusionsAndURL(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	repo := b.Repo("shop", map[string]string{"api/a.py": "a = 1 # SIM:needs_validation\n", "web/b.py": "b = 1 # SIM:needs_validation\n",
		"api/private/c.py": "c = 1 # SIM:needs_validation\n"})
	run, _ := b.Audit(1, "file://"+repo, "--scope", "./api/", "--exclude", "api/private", "--fail-on", "lead")
	if diff := cmp.Diff(map[string]contract.Verdict{"api/a.py:1": contract.NeedsValidation}, marked(t, run)); diff != "" {
		t.Error(diff)
	}
	if run.IsIncomplete() || !run.Partial || run.Count().Units[contract.OutOfScope] != 1 || run.Commit != b.Git(repo, "rev-parse", "HEAD") {
		t.Errorf("want a complete, partial run of HEAD with one unit out of scope: %+v", run.Metadata)
	}
}

func TestEachRoleMayHaveItsModel(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	b.Write(b.Dir, map[string]string{"fleet.yaml": fmt.Sprintf("models:\n  default: {model: %s}\n  verifier: {model: %s, base_url: %q}\n",
		testbed.Messages, testbed.Responses, b.BaseURL(testbed.Responses))})
	run, _ := b.Audit(0, b.Repo("shop", map[string]string{"a.py": "a = 1 # SIM:needs_validation\n"}), "--config", "fleet.yaml")
	if run.Models["hunter"] != testbed.Messages || run.Models["verifier"] != testbed.Responses {
		t.Errorf("models: %v", run.Models)
	}
}
