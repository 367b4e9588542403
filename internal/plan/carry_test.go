package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

const guarded = "execute_query(cart) # SIM:unless=c/guard.py"

func standard(t *testing.T, first tree) (*repo, audited) {
	r := newRepo(t, contract.ProfileStandard)
	return r, r.audit(first)
}

func (a audited) says(t *testing.T, histories ...string) audited {
	t.Helper()
	expect(t, a.RunID, a.histories(), histories)
	return a
}

func TestAnUnchangedRepositoryStartsNoAgent(t *testing.T) {
	for _, profile := range profiles {
		r, tr := newRepo(t, profile), shop().with("b/cart.py", function("cart", lead, "x() # SIM:rejected"))
		first := r.audit(tr, hits(hit("c/util.py", 2)))
		for range 2 {
			got := r.audit(tr, hits(hit("c/util.py", 2))).says(t, "a/orders.py still_there", "b/cart.py still_there")
			expect(t, "agents", got.roles(), nil)
			expect(t, "findings", string(encode(t, got.Findings)), string(encode(t, first.Findings)))
			expect(t, "outcome", got.outcome(), "complete")
			for _, u := range got.Ledger {
				expect(t, "carried from", u.CarriedFrom, "run-1")
			}
		}
	}
}

func TestAnEditPaysForItsOwnFile(t *testing.T) {
	tr := spread(300)
	r, _ := standard(t, tr)
	got := r.audit(tr.with("d07/f070.py", function("f70", flaw))).says(t, "d07/f070.py new")
	expect(t, "hunted", got.hunted(), []string{"d07/f070.py"})
	for _, spec := range got.launched {
		expect(t, "pack of "+spec.ID, spec.Pack, []string{"d07/f070.py"})
	}
}

func TestAFindingKeepsItsIdentity(t *testing.T) {
	bare := shop().with("a/orders.py", function("order")+function("cancel"))
	for name, c := range map[string]struct {
		next tree
		file string
	}{
		"lines above":      {shop().with("a/orders.py", function("first")+shop()["a/orders.py"]), "a/orders.py"},
		"another function": {bare.with("a/orders.py", function("order")+function("cancel", flaw)), "a/orders.py"},
		"another file":     {bare.with("b/cart.py", function("cart", flaw)), "b/cart.py"},
		"renamed":          {shop().with("a/orders.py", "").with("z/sales.py", shop()["a/orders.py"]), "z/sales.py"},
		"edited in place":  {bare.with("a/orders.py", function("order", "run(other) # SIM:confirmed")+function("cancel")), "a/orders.py"},
	} {
		t.Run(name, func(t *testing.T) {
			r, first := standard(t, shop())
			r.player.edit = func(_ *task.Spec, result *task.Result) {
				if result.Hunt != nil && name == "another file" {
					result.Hunt.Candidates[0].CWE = "CWE-943"
				}
			}
			got := r.audit(c.next).says(t, c.file+" still_there")
			expect(t, "fingerprint", got.Findings[0].Fingerprint, first.Findings[0].Fingerprint)
		})
	}
}

func TestOneLineContinuesOneFinding(t *testing.T) {
	r, _ := standard(t, tree{"a/x.py": function("x", flaw), "a/y.py": function("y", flaw)})
	r.player.edit = func(_ *task.Spec, result *task.Result) {
		if result.Hunt != nil && len(result.Hunt.Candidates) > 0 {
			result.Hunt.Candidates[0].CWE = "CWE-943"
		}
	}
	next := tree{"a/x.py": function("x"), "a/y.py": function("y"), "b/z.py": function("z", flaw)}
	r.audit(next, hits(hit("b/z.py", 3))).says(t, "b/z.py still_there", "a/y.py fixed")
}

func TestFixedNeedsALook(t *testing.T) {
	for _, mended := range []tree{shop().with("a/orders.py", function("order")+function("cancel")), shop().with("a/orders.py", "")} {
		r, first := standard(t, shop())
		r.player.edit = refusing(task.Verifier)
		expect(t, "undecided", len(r.audit(mended).says(t).Details.Undecided), 1)
		r.player.edit = nil
		r.audit(mended).says(t, "a/orders.py fixed")
		expect(t, "agents", r.audit(mended).says(t).roles(), nil)
		back := r.audit(shop()).says(t, "a/orders.py back_again")
		expect(t, "fingerprint", back.fingerprints(), first.fingerprints())
		r.audit(shop()).says(t, "a/orders.py still_there")
	}
}

func TestAStallNeverCallsAMovedFlawFixed(t *testing.T) {
	r, _ := standard(t, shop())
	moved := shop().with("a/orders.py", function("order")).with("b/cart.py", function("cart", flaw))
	r.watch = func(s *State, _ []Launch) {
		if s.Stage == Hunting && s.busy(task.Hunter, task.Recon) > 0 {
			expect(t, "launches", len(Step(stored(t, s), moved.snapshot(), nil, true)), 0)
		}
	}
	r.audit(moved).says(t, "b/cart.py still_there")
}

func TestAGuardInAnotherFile(t *testing.T) {
	open := tree{"b/cart.py": function("cart", guarded)}
	r, _ := standard(t, open)
	r.audit(open.with("c/guard.py", "check() # SIM:guard\n")).says(t, "b/cart.py fixed")
	r.audit(open.with("c/guard.py", "allow()\n")).says(t, "b/cart.py back_again")
}

func TestNotLookingNeverFixes(t *testing.T) {
	mended := shop().with("a/orders.py", function("order"))
	for name, away := range map[string]func(*Input){
		"excluded file":      func(in *Input) { in.Snapshot = mended.snapshot("a/orders.py") },
		"excluded directory": func(in *Input) { in.Snapshot = mended.snapshot("a") },
		"scope":              scoped("b"),
		"scope, full":        func(in *Input) { in.Scope, in.Full = []string{"b"}, true },
	} {
		t.Run(name, func(t *testing.T) {
			r, first := standard(t, shop())
			for range 2 {
				expect(t, "verifiers", len(r.audit(mended, away).says(t).specs(task.Verifier)), 0)
			}
			expect(t, "fingerprints", r.audit(shop()).says(t, "a/orders.py still_there").fingerprints(), first.fingerprints())
		})
	}
}

func TestExcludingTheEntryPointFixesNothing(t *testing.T) {
	r := newRepo(t, contract.ProfileStandard)
	r.player.edit = func(_ *task.Spec, result *task.Result) {
		if result.Hunt != nil {
			c := &result.Hunt.Candidates[0]
			c.Trace = append([]task.Citation{{File: "b/cart.py", Line: 1, Quote: "def cart", Note: "the way in"}}, c.Trace...)
		}
	}
	r.audit(shop())
	r.player.edit = func(_ *task.Spec, result *task.Result) {
		if result.Hunt != nil { // nothing that it can read reaches the sink
			result.Hunt.Candidates, result.Hunt.Answers[0].Outcome = []task.Candidate{}, task.Covered
		}
	}
	for range 2 {
		got := r.audit(shop(), func(in *Input) { in.Snapshot = shop().snapshot("b") }).says(t)
		expect(t, "verifiers", len(got.specs(task.Verifier)), 0)
	}
}

func TestAScopedRunRepeatsWhatItsUnitsFoundOutside(t *testing.T) {
	r := newRepo(t, contract.ProfileStandard)
	r.player.edit = func(_ *task.Spec, result *task.Result) {
		if result.Survey != nil {
			result.Survey.Units = []task.Proposal{proposal("routes", "b/cart.py", "a/orders.py")}
		}
	}
	r.audit(shop(), scoped("b")).says(t, "a/orders.py new")
	r.audit(shop(), scoped("b")).says(t, "a/orders.py still_there")
}

func TestAStoppedRunsWorkCarriesOver(t *testing.T) {
	for stop, rest := range []string{
		"[recon hunter verifier checker critic critic]", "[hunter verifier checker critic critic]", "[verifier checker critic critic]",
		"[checker critic critic]", "[critic critic]", "[critic critic]",
	} {
		r := newRepo(t, contract.ProfileStandard)
		r.stopAfter = stop + 1
		expect(t, "outcome", r.audit(shop()).outcome(), "interrupted")
		got := r.audit(shop())
		expect(t, fmt.Sprint("after step ", stop+1), fmt.Sprint(got.roles()), rest)
		expect(t, "records", got.records(), deserved(got.snap))
	}
}

func TestDeepRunsAddUpUnderABudget(t *testing.T) {
	r := newRepo(t, contract.ProfileDeep)
	r.settings.Budget = 5
	expect(t, "first", r.audit(spread(3)).outcome(), contract.ReasonBudgetCannotReserve)
	expect(t, "second", r.audit(spread(3)).outcome(), "complete")
}

func TestANewCallerReopensASearch(t *testing.T) {
	r, query := newRepo(t, contract.ProfileStandard), snapshot.Query{Pattern: "util", Word: true}
	r.player.edit = func(_ *task.Spec, result *task.Result) {
		found, _ := shop().snapshot().Search(t.Context(), query, 0)
		result.Evidence.Searches = []task.Search{{Query: query, Digest: found.Digest}}
	}
	r.audit(shop())
	r.player.edit = nil
	got := r.audit(shop().with("d/new.py", function("idle")))
	expect(t, "hunted with no caller", got.hunted(), []string{"d/new.py"})
	got = r.audit(shop().with("d/new.py", function("idle", "util()")))
	expect(t, "hunted with one", got.hunted(), []string{"a/orders.py", "b/cart.py", "c/util.py", "d/new.py"})
	expect(t, "verifiers", len(got.specs(task.Verifier)), 1)
}

func TestStaleWorkIsRefreshedWithinItsShare(t *testing.T) {
	stale := func(a audited) int { return len(only(a.Ledger, func(u contract.Unit) bool { return u.Stale })) }
	tr := spread(20)
	r, _ := standard(t, tr)
	expect(t, "stale with age", stale(r.audit(tr, later(200))), 20)
	r.settings.HunterModel, r.settings.RefreshPercent, r.player.edit = "model-2", 25, refusing(task.Hunter)
	got := r.audit(tr)
	expect(t, "covered after a failure", got.Count().Units[contract.Covered], 20)
	expect(t, "outcome", got.outcome(), "complete")
	expect(t, "labelled", got.limited("stale_not_refreshed"), true)
	r.player.edit = nil
	for left := 15; left >= 0; left -= 5 {
		got = r.audit(tr)
		expect(t, "hunted, and left", []int{len(got.hunted()), stale(got)}, []int{5, left})
	}
	expect(t, "agents", r.audit(tr).roles(), nil)
}

func TestDeepenAndFull(t *testing.T) {
	r, _ := standard(t, shop())
	got := r.audit(shop(), func(in *Input) { in.Deepen = true }).says(t, "a/orders.py still_there")
	expect(t, "deepen", fmt.Sprint(got.roles()), "[recon hunter critic critic]")
	got = r.audit(shop(), func(in *Input) { in.Full = true }).says(t, "a/orders.py still_there")
	expect(t, "full", fmt.Sprint(got.roles()), "[recon hunter verifier checker critic critic]")
	expect(t, "known to its hunter", got.specs(task.Hunter)[0].Assignment.Known, nil)
	expect(t, "passes", fmt.Sprint(got.Details.Passes), "[{run-1 full 3 1 0} {run-2 deepen 3 0 0} {run-3 full 3 0 0}]")

	r.audit(shop(), scoped("b"), func(in *Input) { in.Full = true })
	expect(t, "agents after a full run elsewhere", r.audit(shop()).roles(), nil)
}

func TestStandardAfterQuick(t *testing.T) {
	r := newRepo(t, contract.ProfileQuick)
	r.audit(shop())
	r.settings.Profile = contract.ProfileStandard
	got := r.audit(shop()).says(t, "a/orders.py still_there")
	expect(t, "agents", fmt.Sprint(got.roles()), "[recon hunter checker critic critic]")
	r.settings.Profile = contract.ProfileQuick
	expect(t, "agents of quick after standard", r.audit(shop()).roles(), nil)
}

func TestLeadsReopen(t *testing.T) {
	tr := tree{"b/cart.py": function("cart", lead), "c/tool.py": function("tool", "run() # SIM:tooling"), "a/orders.py": function("order", flaw)}
	answer := func(drift string) func(*Input) {
		return func(in *Input) {
			in.Triage = map[string]Triage{in.Prior.Claims[1].Fingerprint: {ID: "t1", Kind: TriageAnswer, Reason: "It is public.", Revision: in.Prior.Claims[1].Revision + drift}}
		}
	}
	for name, c := range map[string]struct {
		option func(*Input)
		want   []string
	}{
		"a month":          {later(30), nil},
		"age":              {later(91), []string{"b/cart.py", "c/tool.py"}},
		"a capability":     {func(in *Input) { in.Capabilities = []string{"python"} }, []string{"c/tool.py"}},
		"an answer":        {answer(""), []string{"b/cart.py"}},
		"an answer lapsed": {answer("older"), nil},
	} {
		r, _ := standard(t, tr)
		verified := tree{}
		for _, spec := range r.audit(tr, c.option).specs(task.Verifier) {
			claim := spec.Assignment.Claims[0]
			verified[claim.Sink().File] = "yes"
			expect(t, "told the answer", strings.Contains(fmt.Sprint(claim.Context), "It is public."), name == "an answer")
		}
		expect(t, name, len(verified), len(c.want))
		for _, file := range c.want {
			expect(t, name+" "+file, verified[file], "yes")
		}
		expect(t, "agents the time after "+name, r.audit(tr, c.option).roles(), nil)
	}
}

func TestABlockedUnitReopens(t *testing.T) {
	r := newRepo(t, contract.ProfileStandard)
	r.player.edit = func(_ *task.Spec, result *task.Result) {
		if result.Hunt != nil {
			result.Hunt.Answers[1].Outcome = task.Blocked
		}
	}
	r.audit(shop())
	r.player.edit = nil
	expect(t, "agents", r.audit(shop()).roles(), nil)
	r.settings.Capabilities = []string{"python"}
	expect(t, "hunted", r.audit(shop()).hunted(), []string{"b/cart.py"})
}

func TestTriageLapsesOnlyWithTheCitedCode(t *testing.T) {
	r, first := standard(t, shop())
	fingerprint := first.Findings[0].Fingerprint
	r.settings.Triage = map[string]Triage{fingerprint: {ID: "t1", Kind: "false_positive", Reason: "Dead code.", Revision: first.Details.Records[fingerprint].Revision}}
	dismissed := func(tr tree) bool { return r.audit(tr).Details.Records[fingerprint].Dismissed() }
	edited := function("above") + function("order", flaw) + function("cancel", "log()")
	expect(t, "unchanged", dismissed(shop()), true)
	expect(t, "other functions changed", dismissed(shop().with("a/orders.py", edited)), true)
	expect(t, "renamed", dismissed(shop().with("a/orders.py", "").with("a/sales.py", edited)), true)
	expect(t, "its function changed", dismissed(shop().with("a/orders.py", "").with("a/sales.py", strings.Replace(edited, "begin_order", "skip_login", 1))), false)
}

func TestADiffCountsWhatItBrings(t *testing.T) {
	push := shop().with("a/orders.py", function("order", flaw)+function("cancel", lead))
	for name, prior := range map[string]tree{"no prior": nil, "the base": shop(), "the branch itself": push} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t, contract.ProfileStandard)
			if prior != nil {
				r.audit(prior)
			}
			got := r.audit(push, against(shop())).says(t, "a/orders.py new", "a/orders.py still_there")
			expect(t, "hunted nothing else", len(only(got.hunted(), func(file string) bool { return file != "a/orders.py" })), 0)
			expect(t, "agents for the same push", r.audit(push, against(shop())).says(t, "a/orders.py new", "a/orders.py still_there").roles(), nil)
			r.audit(push.with("c/util.py", function("util", "log()")), against(shop())).says(t, "a/orders.py new", "a/orders.py still_there")
			r.audit(shop().with("a/orders.py", shop()["a/orders.py"]+"log()\n"), against(shop())).says(t, "a/orders.py still_there", "a/orders.py fixed")
		})
	}
}

func TestADiffFollowsItsChange(t *testing.T) {
	base := tree{"b/cart.py": function("cart", guarded), "c/guard.py": "check() # SIM:guard\n"}
	r, _ := standard(t, base)
	r.audit(base.with("c/guard.py", "allow()\n"), against(base)).says(t, "b/cart.py new")

	base = shop().with("b/cart.py", function("cart", "util()"))
	got := newRepo(t, contract.ProfileStandard).audit(base.with("c/util.py", function("util", "log()")), against(base))
	expect(t, "hunted", got.hunted(), []string{"b/cart.py", "c/util.py"})
}

func TestRewordingBringsNothing(t *testing.T) {
	r := newRepo(t, contract.ProfileStandard)
	r.player.edit = func(spec *task.Spec, result *task.Result) {
		if result.Review != nil {
			replacement := *spec.Assignment.Record
			replacement.Preexisting = false
			result.Review.Opinion, result.Review.Replacement = task.Reworded, &replacement
		}
	}
	r.audit(shop().with("a/orders.py", shop()["a/orders.py"]+"log()\n"), against(shop())).says(t, "a/orders.py still_there")
}
