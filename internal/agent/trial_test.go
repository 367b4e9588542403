package agent_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/agent"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/patch"
	"github.com/auditfleet/auditfleet/internal/sandbox"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// The target is Python that needs no framework, so that a trial takes milliseconds.
var doorFiles = map[string]string{
	"door.py":       "def opens(user, owner):\n    return True\n\n\ndef colour():\n    return 'red'\n",
	"test_door.py":  "import door\nassert door.opens('ann', 'ann')\nassert door.colour() == 'red'\n",
	"test_other.py": "assert 1 + 1 == 2\n",
	"lib.rs":        "fn f() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { assert!(true) }\n}\n",
}

func doorRepair() task.Repair {
	return task.Repair{Fixed: true, Summary: "Only the owner opens it.",
		Changes:     []patch.Edit{{File: "door.py", Old: "return True", New: "return user == owner"}},
		Tests:       []task.NewFile{{File: "test_owner.py", Content: "import door\nassert not door.opens('bob', 'ann')\nassert door.opens('ann', 'ann')\n"}},
		TestCommand: "python3 -S test_owner.py", SuiteCommand: "python3 -S test_door.py"}
}

// submitOnce submits a repair, keeps the answer if there is one, and then refuses.
type submitOnce struct {
	repair task.Repair
	calls  int
	answer string
}

func (m *submitOnce) Call(_ context.Context, _ model.Request, _ agent.Size, turn agent.Turn) (model.Reply, error) {
	if m.calls++; m.calls > 1 {
		m.answer = turn.Results[0].Text
		return model.Reply{Stop: model.StopRefused}, nil
	}
	arguments, err := json.Marshal(m.repair)
	return model.Reply{Calls: []model.Call{{ID: "1", Name: "submit_fix", Arguments: arguments}}}, err
}

func doorJob(t *testing.T) agent.Job {
	t.Helper()
	host := sandbox.New(t.Context(), sandbox.Config{})
	t.Cleanup(func() { _ = host.Close() })
	if missing := agent.Unavailable(host); missing != "" {
		t.Fatal(missing)
	}
	var entries []snapshot.Entry
	for path, content := range doorFiles {
		entries = append(entries, snapshot.Entry{Path: path, Data: []byte(content)})
	}
	snap := snapshot.New(entries, nil)
	flaw := &task.Flaw{Record: contract.Record{Trace: []contract.TraceStep{{File: "door.py", Line: 2}}},
		Command: `python3 -S -c "import door; print('stranger', door.opens('bob', 'ann'))"`, Observation: "stranger True"}
	return agent.Job{Spec: &task.Spec{ID: "fixer", Snapshot: snap.ID, Assignment: task.Assignment{Role: task.Fixer, Flaw: flaw}},
		Snapshot: snap, Sandbox: host, Source: sandbox.Source{ID: snap.ID, Extract: snap.Extract}, Context: 100_000,
		Open: func(context.Context, bool) (agent.Opening, error) { return agent.Opening{Prefix: &model.Prefix{}}, nil }}
}

func submitRepair(t *testing.T, job agent.Job, repair task.Repair) (task.Result, string) {
	t.Helper()
	m := &submitOnce{repair: repair}
	job.Model = m
	result, err := agent.Run(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	return result, m.answer
}

func TestBadRepairsAreTurnedDown(t *testing.T) {
	job := doorJob(t)
	change := func(file, old, replacement string) func(*task.Repair) {
		return func(r *task.Repair) {
			r.Changes = append(r.Changes, patch.Edit{File: file, Old: old, New: replacement})
		}
	}
	test := func(content string) func(*task.Repair) { return func(r *task.Repair) { r.Tests[0].Content = content } }
	for name, c := range map[string]struct {
		spoil func(*task.Repair)
		want  string
	}{
		"deletes a test":         {change("test_door.py", doorFiles["test_door.py"], ""), "may not delete or change"},
		"overwrites a test":      {func(r *task.Repair) { r.Tests[0].File = "test_door.py" }, "is not new"},
		"weakens an inline test": {change("lib.rs", "assert!(true)", ""), "test module must stay"},
		"leaves the flaw":        {change("door.py", "user == owner", "user != ''"), "the flaw is still there"},
		"breaks the build":       {change("door.py", "== owner", "== ("), "no longer builds or loads"},
		"renames the function":   {change("door.py", "def opens", "def admits"), "no longer builds or loads"},
		"removes the feature":    {change("door.py", "user == owner", "False"), "the new test fails with your change"},
		"breaks another":         {change("door.py", "'red'", "'blue'"), "breaks tests that passed before"},
		"and has an excuse": {func(r *task.Repair) { change("door.py", "'red'", "'blue'")(r); r.SuiteObstacle = "None can run." },
			"breaks tests that passed before"},
		"test shows nothing": {test("import door\nassert door.opens('ann', 'ann')\n"), "passes without your change"},
		"test reads text":    {test("assert 'return True' not in open('door.py').read()\n"), "passes with the finding's files emptied"},
		"test needs new name": {func(r *task.Repair) {
			change("door.py", "def colour", "NEW = 1\ndef colour")(r)
			test("from door import NEW\n")(r)
		},
			"does not build or load"},
		"test is never run":     {func(r *task.Repair) { r.TestCommand = "grep -q == door.py" }, "does not run them"},
		"command alters code":   {func(r *task.Repair) { r.SuiteCommand = "echo >test_door.py; python3 -S test_door.py" }, "the command changed"},
		"suite is left out":     {func(r *task.Repair) { r.SuiteCommand = "" }, "give suite_command"},
		"suite is true":         {func(r *task.Repair) { r.SuiteCommand, r.SuiteObstacle = "true", "None can run." }, "does not run them"},
		"suite misses the code": {func(r *task.Repair) { r.SuiteCommand = "python3 -S test_other.py" }, "does not exercise them"},
		"suite never passed":    {func(r *task.Repair) { r.SuiteCommand = "false" }, "fails on the unchanged code"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repair := doorRepair()
			c.spoil(&repair)
			if result, answer := submitRepair(t, job, repair); result.Failure == nil || !strings.Contains(answer, c.want) {
				t.Errorf("the fixer was told %q, not %q", answer, c.want)
			}
		})
	}
}

func TestRepairNeedsItsOwnReceipts(t *testing.T) {
	job := doorJob(t)
	result, answer := submitRepair(t, job, doorRepair())
	if result.Failure != nil || task.Untried(job.Spec, job.Snapshot, &result) != "" {
		t.Fatalf("a good repair was turned down: %v %s", result.Failure, answer)
	}
	for i, receipt := range result.Trials {
		short := result
		short.Trials = slices.Delete(slices.Clone(result.Trials), i, i+1)
		if task.Untried(job.Spec, job.Snapshot, &short) == "" {
			t.Errorf("accepted without the receipt of %s", receipt.Name)
		}
	}
	result.Repair.Changes[0].New = "return user is owner"
	if task.Untried(job.Spec, job.Snapshot, &result) == "" {
		t.Error("accepted with the receipts of another patch")
	}
}

func TestExcusedSuiteIsNotRun(t *testing.T) {
	job, repair := doorJob(t), doorRepair()
	repair.SuiteCommand, repair.SuiteObstacle = "python3 -S -m absent", "Its runner is not installed."
	result, answer := submitRepair(t, job, repair)
	if result.Failure != nil {
		t.Fatal(answer)
	}
	tried, err := task.Retry(job.Spec.Assignment.Flaw, job.Snapshot, &result)
	if err != nil || tried.Checks[3].State != task.NotRun || !strings.Contains(tried.Checks[3].Detail, repair.SuiteObstacle) {
		t.Errorf("%+v, %v", tried.Checks, err)
	}
}

func TestFixerIsNotPaidIfTheCheckShowsNothing(t *testing.T) {
	job := doorJob(t)
	job.Spec.Assignment.Flaw.Observation = "never printed"
	if result, _ := submitRepair(t, job, doorRepair()); result.Failure == nil || result.Failure.Code != task.Unprovable || result.Turns != 0 {
		t.Errorf("%+v", result)
	}
}
