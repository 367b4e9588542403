package audit_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func readFile(t *testing.T, elem ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(elem...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func checkOpensWithGap(t *testing.T, run *contract.Run, out, code string) {
	t.Helper()
	if run.RunStatus != contract.RunIncomplete || run.IncompleteReason != code {
		t.Errorf("the run is %s (%s), not incomplete (%s)", run.RunStatus, run.IncompleteReason, code)
	}
	opening, _, _ := strings.Cut(readFile(t, out, contract.ReportFile), "\n## ")
	if gap, _, _ := strings.Cut(run.Details.Gaps[0].Detail, ":"); !strings.Contains(opening, "This run is incomplete") || !strings.Contains(opening, gap) {
		t.Errorf("the report does not open with the gap %s:\n%s", code, opening)
	}
}

func TestABadModelNeverLooksClean(t *testing.T) {
	for behaviour, code := range map[brain.Behaviour]string{
		brain.Refuse: task.Refused, brain.Apologise: task.NoResult, brain.EmptyList: task.NoResult, brain.BadCitations: task.Invalid,
	} {
		t.Run(string(behaviour), func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t, sim.Options{Brain: brain.New(brain.Options{Behaviour: behaviour})})
			run, out := b.Audit(3, b.Repo("shop", testbed.Source(10)))
			checkOpensWithGap(t, run, out, code)
			if counts := run.Count(); counts.Units[contract.Deferred] != len(run.Ledger) || len(run.Ledger) == 0 {
				t.Errorf("every unit should be deferred: %v", counts.Units)
			}
		})
	}
}

func TestOneRefusalAmongFortyHunters(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	files := map[string]string{}
	for i := range 1500 {
		files[testbed.SourcePath(i)] = "x = 1\n"
	}
	files[testbed.SourcePath(700)] = "x = 1 # SIM:refuse\n"
	run, out := b.Audit(3, b.Repo("shop", files))
	checkOpensWithGap(t, run, out, task.Refused)
	hunters := slices.DeleteFunc(run.Details.Agents, func(a contract.Agent) bool { return a.Role != "hunter" })
	if deferred := run.Count().Units[contract.Deferred]; len(hunters) < 40 || deferred == 0 || deferred > 12 {
		t.Errorf("%d hunters left %d units deferred; want 40 or more, and one hunter's units", len(hunters), deferred)
	}
}

func TestBudget(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	files := testbed.Source(3)
	files["a.py"] = "a = 1 # SIM:rejected\nb = 2 # SIM:rejected\nc = 3 # SIM:rejected\nd = 4 # SIM:rejected\n"
	repo := b.Repo("shop", files)
	b.Run(append(b.Model(testbed.Messages), "audit", repo, "--budget", "3")...).Expect(2, contract.ReasonBudgetCannotFundRecon)
	if calls := b.Sim.Stats().Requests; calls != 0 {
		t.Fatalf("a budget below the minimum made %d calls", calls)
	}
	run, out := b.Audit(3, repo, "--budget", "6")
	checkOpensWithGap(t, run, out, contract.ReasonValidationBudgetExhausted)
	if run.AgentsUsed != 6 || len(run.Findings) != 2 || len(run.Details.Undecided) != 2 {
		t.Errorf("%d agents decided %d candidates and left %d", run.AgentsUsed, len(run.Findings), len(run.Details.Undecided))
	}
}

func TestBadInputGetsOneMessage(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	repo := b.Repo("shop", testbed.Source(2))
	_, taken := b.Audit(0, repo, "--profile", "scan")
	b.Write(b.Dir, map[string]string{"mine/notes.txt": "keep\n", "broken.sarif": "{"})
	model := b.Model(testbed.Messages)
	for want, args := range map[string][]string{
		"nowhere":           {"audit", "nowhere"},
		"nothing to audit":  {"audit", b.Repo("empty", nil)},
		"matches no file":   append(model, "audit", repo, "--scope", "missing/"),
		"acme":              {"audit", repo, "--model", "acme/large"},
		"needs a model":     {"audit", repo, "--profile", "deep"},
		"--fail-on high":    {"audit", repo, "--fail-on", "high"},
		"no profile":        {"audit", repo, "--profile", "thorough"},
		"inside the target": {"audit", repo, "--out", filepath.Join(repo, "report")},
		"holds run":         {"audit", repo, "--out", taken},
		"mine":              {"audit", repo, "--out", "mine"},
		"no known price":    {"audit", repo, "--model", "anthropic/new", "--base-url", b.SimURL, "--max-cost", "5"},
		"above zero":        append(model[:4:4], "audit", repo, "--max-cost", "0"),
		"no-such-branch":    {"audit", repo, "--ref", "no-such-branch"},
		"broken.sarif":      {"audit", repo, "--hits", "broken.sarif"},
		"accepts 1 arg":     {"audit"},
		"there is no run":   {"runs", "show", "nothing"},
		"unknown command":   {"inspect"},
		"AUDITFLEET_TOKEN":  {"runs", "--server", b.SimURL},
		"is not a folder":   {"validate", taken, "--source", "nowhere"},
	} {
		if result := b.Run(args...).Expect(2, want); strings.Count(result.Stderr, "coordinator: ") != 1 || result.Stdout != "" {
			t.Errorf("%v should give one message:\n%s%s", args, result.Stdout, result.Stderr)
		}
	}
	if calls := b.Sim.Stats().Requests; calls != 0 || readFile(t, b.Dir, "mine", "notes.txt") != "keep\n" || b.Git(repo, "status", "--porcelain") != "" {
		t.Errorf("bad input made %d calls, or changed a file", calls)
	}
}

func TestTurnedAwayByTheProvider(t *testing.T) {
	for want, options := range map[string]sim.Options{"ANTHROPIC_API_KEY": {RejectKey: true}, "claude-sonnet-5-6": {UnknownModel: true}} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t, options)
			result := b.Run(append(b.Model(testbed.Messages), "audit", b.Repo("shop", testbed.Source(2)))...).Expect(2)
			if _, message, _ := strings.Cut(result.Stderr, "coordinator: "); !strings.Contains(message, want) || b.Sim.Stats().Requests != 1 {
				t.Errorf("want one call and a message that names %s; got %d and:\n%s", want, b.Sim.Stats().Requests, result.Stderr)
			}
		})
	}
}

func TestAKeyInTheEnvironmentSendsNothing(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	b.Env = append(b.Env, "ANTHROPIC_BASE_URL="+b.SimURL, "OPENAI_BASE_URL="+b.SimURL+"/v1")
	b.Run("audit", b.Repo("shop", testbed.Source(2))).Expect(0, "No model reviewed the code")
	if calls := b.Sim.Stats().Requests; calls != 0 {
		t.Errorf("%d calls were made with no model named", calls)
	}
	if info, err := os.Stat(b.Path("data")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the data folder is not private: %v %v", info.Mode(), err)
	}
	b.Folder(b.Path("data", "runs", "shop", "run-1"))
}
