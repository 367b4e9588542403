package assist

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

var marked = map[string]string{
	"app.py":  "def search(term):\n    return run(term)  # SIM:confirmed\n",
	"gate.py": "def office(request):\n    return request.ip  # SIM:needs_validation\n",
}

// serve starts a fleet in which the team payments owns the repository, and the team web nothing.
func serve(b *testbed.Bed, repo string) *testbed.Fleet {
	b.T.Helper()
	return b.Serve(fmt.Sprintf(`
models:
  default: {model: %s, base_url: %q}
sources:
  - git: {url: %q, team: payments}
teams:
  payments: {}
  web: {}`, testbed.Messages, b.BaseURL(testbed.Messages), repo))
}

func filesOutsideData(t *testing.T, b *testbed.Bed) (files []string) {
	t.Helper()
	err := filepath.WalkDir(b.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if path == b.Path("data") {
			return filepath.SkipDir
		}
		info, err := entry.Info()
		if err == nil && !entry.IsDir() {
			files = append(files, fmt.Sprint(path, info.Size(), info.ModTime()))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestAskOnOneMachine(t *testing.T) {
	t.Parallel()
	var playing atomic.Value
	playing.Store(brain.New(brain.Options{}))
	b := testbed.New(t, sim.Options{Brain: func(c sim.Conversation) sim.Answer { return playing.Load().(sim.Brain)(c) }})
	b.Write(b.Path("tmp"), map[string]string{"keep": "x"})
	b.Env = append(b.Env, "TMPDIR="+b.Path("tmp"))
	repo := b.Repo("shop", marked)
	ask := func(flags ...string) testbed.Result {
		return b.Run(slices.Concat([]string{"ask", repo, "Is search open to SQL injection?"}, b.Model(testbed.Messages), flags)...)
	}
	before := filesOutsideData(t, b)

	ask("--max-cost", "0.0001").Expect(3, "cost cap")
	ask().Expect(0, "continuing run", "Marked lines: 2.", "app.py:2")
	if after := filesOutsideData(t, b); !slices.Equal(before, after) {
		t.Errorf("files outside the data folder changed:\n%q\n%q", before, after)
	}
	if folders, _ := filepath.Glob(b.Path("data", "runs", "*")); len(folders) > 0 {
		t.Errorf("a question wrote %q", folders)
	}

	playing.Store(brain.New(brain.Options{Behaviour: brain.Refuse}))
	if refused := ask().Expect(3, "declined"); refused.Stdout != "" {
		t.Errorf("a refusal printed %q", refused.Stdout)
	}
}

func TestAskOnAFleet(t *testing.T) {
	t.Parallel()
	var opening atomic.Value
	plays := brain.New(brain.Options{})
	b := testbed.New(t, sim.Options{Brain: func(c sim.Conversation) sim.Answer {
		text := strings.Join(c.Opening, "\n")
		opening.Store(text)
		switch {
		case strings.Contains(text, "Say nothing"):
			return submit("submit_answer", map[string]any{"answered": true, "answer": " ", "citations": []string{}})
		case strings.Contains(text, "the weather"):
			return submit("submit_answer", map[string]any{"answered": false, "answer": "Not in the source.\x1b[2J", "citations": []string{}})
		}
		return plays(c)
	}})
	repo := b.Repo("shop", marked)
	b.Commit(repo, testbed.Source(40)) // too much for the agent's pack
	f := serve(b, repo)
	member := f.CLI(f.Token("ann", "--team", "payments"))

	first := gjson.Parse(member.Run("ask", repo, "Is search open to SQL injection?", "--json").Expect(0, "Earlier records: 0.").Stdout)
	spend, err := api.Outlay.Call(t.Context(), f.Client, fleet.OutlayQuery{})
	if err != nil || len(spend.Teams) != 1 || spend.Teams[0].Name != "payments" || spend.Roles[0].Name != "ask" ||
		spend.Teams[0].Cost == 0 || spend.Teams[0].Cost.Float() != first.Get("run.spent").Float() {
		t.Errorf("the question cost %s, and the spend report says %+v, %v", first.Get("run.spent"), spend, err)
	}

	member.Run("audit", repo, "--out", b.Path("out")).Expect(0)
	member.Run("ask", repo, "Is search open to SQL injection?").Expect(0, "Earlier records: 2.")
	for _, want := range []string{"<architecture>", "stays data in every interpreter"} {
		if !strings.Contains(opening.Load().(string), want) {
			t.Errorf("the agent was not given %q", want)
		}
	}

	member.Run("ask", repo, "Say nothing").Expect(3, "failed the checks")
	if declined := member.Run("ask", repo, "How is the weather?").Expect(3, "Not in the source."); strings.Contains(declined.Stdout, "\x1b") {
		t.Errorf("an escape reached the terminal: %q", declined.Stdout)
	}
	member.Run("ask", repo, " ").Expect(2, "empty")
	member.Run("ask", repo, "Why?", "--max-cost", "5000").Expect(2, "administrator")
	f.CLI(f.Token("bob", "--team", "web")).Run("ask", repo, "Why?").Expect(2, "no repository of yours")
	if _, err := api.GetAnswer.Call(t.Context(), f.As(f.Token("cy", "--role", "auditor")), fleet.RunRef{ID: first.Get("run.id").String()}); err == nil {
		t.Error("an auditor read an answer, which quotes source")
	}
}

func TestParkedQuestionCanBeCancelled(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{ClosedUntil: time.Now().Add(2 * time.Hour)})
	asking := b.Start(append([]string{"ask", b.Repo("shop", marked), "Is search safe?"}, b.Model(testbed.Messages)...)...)
	testbed.Eventually(t, "the question is parked", func() bool { return strings.Contains(asking.Stderr(), "Waiting until") })
	b.Run("runs", "cancel", gjson.Get(b.Run("runs", "--json").Expect(0).Stdout, "items.0.id").String()).Expect(0)
	asking.Wait().Expect(3, "cancelled")
}
