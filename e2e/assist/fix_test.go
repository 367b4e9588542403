package assist

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/patch"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestFixOfTheExample(t *testing.T) {
	t.Parallel()
	example := filepath.Join(testbed.Root(), "examples", "notes-app")
	agents := &notesBrain{repairs: []task.Repair{
		repairWith(bound, patch.Edit{File: "test_app.py", Old: read(t, example, "test_app.py")}),
		repairWith(bound + " +"),
		repairWith(injectable + "  # reviewed"),
		repairWith(bound),
	}}
	b := testbed.New(t, sim.Options{Brain: agents.play})
	repo := b.Repo("all", map[string]string{"README.md": "The target is a folder within this repository.\n"})
	target := filepath.Join(repo, "notes-app")
	if err := os.CopyFS(target, os.DirFS(example)); err != nil {
		t.Fatal(err)
	}
	b.Commit(repo, map[string]string{".gitignore": "__pycache__/\n"})
	run, _ := b.Audit(0, target, "--profile", "quick")
	if len(run.Findings) != 1 {
		t.Fatalf("the audit has the records %+v", run.Findings)
	}

	out := b.Path("fix.patch")
	b.Run(append([]string{"fix", run.Findings[0].Fingerprint, "--out", out}, b.Model(testbed.Messages)...)...).Expect(0)
	for i, want := range []string{"may not delete or change", "no longer builds or loads", "the flaw is still there"} {
		if len(agents.rejections) != 3 || !strings.Contains(agents.rejections[i], want) {
			t.Fatalf("the fixer was told %q, not %q", agents.rejections, want)
		}
	}
	if text := read(t, out); strings.Count(text, "# [passed] ") != 5 {
		t.Errorf("not every check passed:\n%s", text)
	}
	if status := b.Git(repo, "status", "--porcelain"); status != "" {
		t.Errorf("a fix changed the repository: %s", status)
	}
	b.Git(target, "apply", out)
	b.Exec("sh", "-c", `cd "$0" && python3 -m unittest test_search`, target).Wait().Expect(0, "Ran 1 test")
}

func TestFixOnAFleet(t *testing.T) {
	t.Parallel()
	var objections, answered atomic.Int32
	var silent atomic.Bool
	plays := brain.New(brain.Options{})
	b := testbed.New(t, sim.Options{Brain: func(c sim.Conversation) sim.Answer {
		reviews := slices.Contains(c.Tools, "submit_appraisal")
		switch {
		case reviews && silent.Load():
			return sim.Answer{Refuse: true}
		case reviews && objections.Add(-1) >= 0:
			return submit("submit_appraisal", task.Appraisal{Reason: "It only renames the marker.",
				Evidence: []task.Citation{{File: "app.py", Line: 2, Quote: "def search", Note: "unchanged"}}})
		case strings.Contains(c.Opening[len(c.Opening)-1], "It only renames the marker."):
			answered.Add(1)
		}
		return plays(c)
	}})
	secret := "ghp_" + "x7Kq2mVb9Lt4Rw8Zc1Hn" + "5Jd3Fs6Gy0Pa2Ue4"
	source := "TOKEN = '" + secret + "'\r\ndef search(term):\r\n    return run(term)  # SIM:confirmed"
	repo := b.Repo("shop", map[string]string{"app.py": source, "gate.py": marked["gate.py"]})
	f := serve(b, repo)
	member := f.CLI(f.Token("ann", "--team", "payments"))
	member.Run("audit", repo, "--out", b.Path("out")).Expect(0)
	listed := member.Run("findings", "--json").Expect(0).Stdout
	finding, lead := gjson.Get(listed, `items.#(verdict=="confirmed").id`).String(), gjson.Get(listed, `items.#(verdict=="needs_validation").id`).String()

	member.Run("fix", lead).Expect(2, "not confirmed")
	member.Run("fix", finding, "--latest").Expect(2, "no fix yet")
	member.Run("fix", finding, "--out", f.Config).Expect(2, "new file")
	viewer := f.CLI(f.Token("vi", "--role", "viewer", "--team", "payments"))
	viewer.Run("fix", finding).Expect(2, "may not")

	objections.Store(2)
	if r := member.Run("fix", finding).Expect(3, "turned down every patch", "It only renames"); r.Stdout != "" || answered.Load() != 1 {
		t.Errorf("%d fixers heard the objection, and the output is %q", answered.Load(), r.Stdout)
	}
	good := member.Run("fix", finding).Expect(0, "[nothing to run] The existing tests").Stdout
	silent.Store(true)
	member.Run("fix", finding).Expect(3, "# [not run] A second agent's review")
	if latest := viewer.Run("fix", finding, "--latest").Expect(0).Stdout; latest != good {
		t.Errorf("the latest fix is not the complete one:\n%s", latest)
	}
	auditor := f.Token("cy", "--role", "auditor")
	f.CLI(auditor).Run("fix", finding, "--latest").Expect(2, "may not read source")
	for token, shown := range map[string]bool{f.AdminToken: true, auditor: false} {
		if page := f.Browse(token, "/findings/"+finding, nil); strings.Contains(page, "--- a/app.py") != shown || !strings.Contains(page, finding) {
			t.Errorf("the finding's page should show the patch (%t):\n%s", shown, page)
		}
	}

	b.Write(b.Dir, map[string]string{"fix.patch": good})
	b.Git(repo, "apply", b.Path("fix.patch"))
	if got := read(t, repo, "app.py"); got != strings.Replace(source, "SIM:confirmed", "SIM:fixed", 1) || strings.Contains(good, "TOKEN") {
		t.Errorf("the patch made %q:\n%s", got, good)
	}
}
