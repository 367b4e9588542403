package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/runfolder"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// TestMain seeds the properties. Flags on the command line still win.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true", "rapid.shrinktime": "3s"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// tester is what testing.TB and rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func expect[T any](t tester, what string, got, want T) {
	t.Helper()
	if g, w := fmt.Sprintf("%v", got), fmt.Sprintf("%v", want); g != w {
		t.Fatalf("%s:\n got %s\nwant %s", what, g, w)
	}
}

func encode[T any](t tester, value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return data
}

// stored returns a value as it comes back from storage.
func stored[T any](t tester, value T) (back T) {
	if err := json.Unmarshal(encode(t, value), &back); err != nil {
		t.Fatalf("%v", err)
	}
	return back
}

// tree is a repository: the text of each file, by path.
type tree map[string]string

func (tr tree) with(path, text string) tree {
	next := maps.Clone(tr)
	if next[path] = text; text == "" {
		delete(next, path)
	}
	return next
}

func (tr tree) snapshot(excluded ...string) *snapshot.Snapshot {
	var entries []snapshot.Entry
	var omitted []snapshot.Omission
	for _, path := range excluded {
		omitted = append(omitted, snapshot.Omission{Path: path, Reason: snapshot.ReasonExcluded})
	}
	for path, text := range tr {
		if !snapshot.MatchPath(excluded, path) {
			entries = append(entries, snapshot.Entry{Path: path, Data: []byte(text)})
		}
	}
	return snapshot.New(entries, omitted)
}

// function returns a Python function with these lines.
func function(name string, body ...string) string {
	return fmt.Sprintf("def %[1]s():\n    begin_%[1]s()\n    %[2]s\n    end_%[1]s()\n\n", name, strings.Join(append(body, "step_"+name+"()"), "\n    "))
}

type sourceLines struct{ *snapshot.Snapshot }

func (s sourceLines) Lines(path string) (int, bool) {
	file, ok := s.File(path)
	return file.Lines, ok
}

// repo plays the coordinator for the successive runs of one repository.
type repo struct {
	t        tester
	settings Settings
	player   player
	// play, if set, answers in the player's place.
	play func(*task.Spec, *snapshot.Snapshot) task.Result
	// order, if set, shuffles and batches the results, and stalls is how often a step is stalled.
	order  *rand.Rand
	stalls float64
	// stopAfter ends the next run after so many steps.
	stopAfter int
	// watch sees the state after each step.
	watch func(s *State, launched []Launch)

	prior     *State
	priorSnap *snapshot.Snapshot
	receipts  map[string]contract.Receipt
}

func newRepo(t tester, profile string) *repo {
	return &repo{t: t, receipts: map[string]contract.Receipt{}, settings: Settings{Repo: "shop", RepoName: "acme/shop", Profile: profile,
		PackBytes: 100_000, HunterModel: "model-1", Now: time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)}}
}

// audited is a concluded run, with what was launched for it.
type audited struct {
	*contract.Run
	state    *State
	snap     *snapshot.Snapshot
	launched []task.Spec
}

func (r *repo) audit(tr tree, options ...func(*Input)) audited {
	r.t.Helper()
	r.settings.Number++
	r.settings.Run = fmt.Sprint("run-", r.settings.Number)
	in := Input{Settings: r.settings, Snapshot: tr.snapshot(), Prior: stored(r.t, r.prior), PriorSnapshot: r.priorSnap}
	for _, option := range options {
		option(&in)
	}
	s, err := Begin(context.Background(), in)
	if err != nil {
		r.t.Fatalf("%v", err)
	}
	a := audited{state: s, snap: in.Snapshot}
	r.drive(&a)
	r.prior, r.priorSnap, r.stopAfter = a.state, a.snap, 0
	r.conclude(&a, slices.Concat(in.Hits...))
	return a
}

func (r *repo) drive(a *audited) {
	var open []task.Spec
	var results []task.Result
	for steps := 1; ; steps++ {
		a.state = stored(r.t, a.state)
		launched := Step(a.state, a.snap, results, len(open) > 0 && r.stalls > 0 && r.order.Float64() < r.stalls)
		for _, launch := range launched {
			open, a.launched = append(open, launch.Spec), append(a.launched, launch.Spec)
		}
		if r.watch != nil {
			r.watch(a.state, launched)
		}
		expect(r.t, "open agents", len(a.state.Open()), len(open))
		if len(open) == 0 || steps == r.stopAfter {
			return
		}
		if steps > 5000 {
			r.t.Fatalf("the plan does not end")
		}
		n := len(open)
		if r.order != nil {
			r.order.Shuffle(n, func(i, j int) { open[i], open[j] = open[j], open[i] })
			n = 1 + r.order.IntN(n)
		}
		if results = results[:min(len(results), 1)]; r.order == nil { // what is kept arrives twice
			results = nil
		}
		for _, spec := range open[:n] {
			results = append(results, r.result(stored(r.t, &spec), a.snap))
		}
		open = open[n:]
	}
}

func (r *repo) result(spec *task.Spec, snap *snapshot.Snapshot) task.Result {
	play := r.player.play
	if r.play != nil {
		play = r.play
	}
	result := stored(r.t, play(spec, snap))
	if result.Failure == nil {
		expect(r.t, "problems of "+spec.ID, task.Check(spec, snap, &result), nil)
	}
	for _, receipt := range result.Evidence.Receipts {
		r.receipts[task.ReceiptPath(receipt.ID)] = receipt
	}
	return result
}

// conclude renders the run, and holds it against the contract and against what every run promises.
func (r *repo) conclude(a *audited, hits []contract.Hit) {
	r.t.Helper()
	before := string(encode(r.t, a.state))
	run, artifacts := Conclude(a.state, a.snap, hits, contract.Gap{Code: "interrupted"})
	a.Run, run.Target, run.ProductVersion, run.Receipts = run, "shop", "test", map[string]contract.Receipt{}
	for _, path := range artifacts {
		run.Receipts[path] = r.receipts[path]
	}
	if _, err := runfolder.Files(run, sourceLines{a.snap}); err != nil {
		r.t.Fatalf("%v", err)
	}
	expect(r.t, "Conclude left the state alone", string(encode(r.t, a.state)) == before, true)
	listed := map[string]bool{}
	for _, u := range run.Ledger {
		maps.Copy(listed, set(u.StartingPaths))
		if u.Status == contract.Deferred && u.Unresolved[0] != contract.ReasonQuickFinalCritic {
			expect(r.t, "incomplete with a unit deferred for "+u.Unresolved[0], run.IsIncomplete(), true)
		}
	}
	for _, o := range run.Details.LeftOut {
		listed[o.Path] = o.Reason != ""
	}
	for _, file := range a.snap.Files {
		expect(r.t, file.Path+" is in a unit or left out", listed[file.Path] || run.Profile == contract.ProfileScan, true)
	}
	if len(run.Details.Undecided) > 0 || len(a.state.Open()) > 0 {
		expect(r.t, "incomplete with work left", run.IsIncomplete(), true)
	}
	if a.state.Budget > 0 && len(a.launched) > a.state.Budget {
		r.t.Fatalf("%d agents under a budget of %d", len(a.launched), a.state.Budget)
	}
}

// each describes every record, sorted.
func (a audited) each(describe func(contract.Record, contract.RecordDetails) string) []string {
	var all []string
	for _, f := range a.Findings {
		all = append(all, describe(f, a.Details.Records[f.Fingerprint]))
	}
	slices.Sort(all)
	return all
}

func (a audited) records() []string {
	return a.each(func(f contract.Record, d contract.RecordDetails) string {
		return fmt.Sprintf("%s:%d %s", d.File, d.Line, f.Verdict)
	})
}

func (a audited) fingerprints() []string {
	return a.each(func(f contract.Record, d contract.RecordDetails) string {
		return fmt.Sprintf("%s:%d %s", d.File, d.Line, f.Fingerprint)
	})
}

// histories describes the findings and leads, and what was fixed.
func (a audited) histories() []string {
	all := only(a.each(func(f contract.Record, d contract.RecordDetails) string {
		if f.Verdict == contract.Rejected {
			return ""
		}
		return d.File + " " + string(d.History)
	}), contract.IsText)
	for _, c := range a.Details.Fixed {
		all = append(all, c.File+" fixed")
	}
	return all
}

func (a audited) roles() []task.Role {
	var roles []task.Role
	for _, spec := range a.launched {
		roles = append(roles, spec.Assignment.Role)
	}
	return roles
}

func (a audited) specs(role task.Role) []task.Spec {
	return only(a.launched, func(s task.Spec) bool { return s.Assignment.Role == role })
}

// hunted returns, sorted, the files that hunters were given.
func (a audited) hunted() []string {
	var files []string
	for _, spec := range a.specs(task.Hunter) {
		for _, u := range spec.Assignment.Units {
			files = append(files, u.Files...)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

func (a audited) outcome() string { return cmp.Or(a.IncompleteReason, string(a.RunStatus)) }

func (a audited) limited(code string) bool {
	return slices.ContainsFunc(a.Details.Limits, func(g contract.Gap) bool { return g.Code == code })
}

func scoped(patterns ...string) func(*Input) { return func(in *Input) { in.Scope = patterns } }

func against(base tree) func(*Input) { return func(in *Input) { in.Base = base.snapshot() } }

func later(days int) func(*Input) { return func(in *Input) { in.Now = in.Now.AddDate(0, 0, days) } }
