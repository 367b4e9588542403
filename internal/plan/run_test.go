package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	flaw = "execute_query(order) # SIM:confirmed"
	lead = "execute_query(cart) # SIM:needs_validation"
)

// shop has one finding, in a/orders.py at line 3.
func shop() tree {
	return tree{"a/orders.py": function("order", flaw) + function("cancel"), "b/cart.py": function("cart"), "c/util.py": function("util")}
}

// spread returns n files, each with these lines.
func spread(n int, body ...string) tree {
	tr := tree{}
	for i := range n {
		tr[fmt.Sprintf("d%02d/f%03d.py", i/10, i)] = function(fmt.Sprint("f", i), body...)
	}
	return tr
}

func TestProfiles(t *testing.T) {
	for profile, roles := range map[string]string{
		contract.ProfileScan:     "[]",
		contract.ProfileQuick:    "[recon hunter verifier critic]",
		contract.ProfileStandard: "[recon hunter verifier checker critic critic]",
		contract.ProfileDeep:     "[recon hunter verifier checker critic critic hunter critic critic]",
	} {
		got := newRepo(t, profile).audit(shop())
		expect(t, profile, fmt.Sprint(got.roles()), roles)
		expect(t, profile, got.outcome(), "complete")
		expect(t, profile+" is partial", got.Partial, profile == contract.ProfileScan || profile == contract.ProfileQuick)
	}
}

func TestABudgetBelowTheMinimumStartsNothing(t *testing.T) {
	for _, c := range []struct {
		profile       string
		pack, minimum int
	}{{contract.ProfileQuick, 100_000, 3}, {contract.ProfileStandard, 100_000, 4}, {contract.ProfileStandard, 300, 7}} {
		for _, budget := range []int{c.minimum - 1, c.minimum} {
			r := newRepo(t, c.profile)
			r.settings.Budget, r.settings.PackBytes = budget, c.pack
			got := r.audit(shop())
			if expect(t, "started", len(got.launched) > 0, budget == c.minimum); budget == c.minimum {
				expect(t, "outcome", got.outcome(), "budget_cannot_reserve_critics_and_validation")
				continue
			}
			expect(t, "minimum", got.state.MinimumBudget(), c.minimum)
			expect(t, "outcome", got.outcome(), "budget_cannot_fund_reconnaissance_and_reserves")
		}
	}
}

func TestHuntersLeaveTheReserves(t *testing.T) {
	r := newRepo(t, contract.ProfileStandard)
	r.settings.Budget = 13 // less recon and two critics is 10, of which verifiers keep 3
	got := r.audit(spread(150))
	expect(t, "first wave", fmt.Sprint(got.roles()[:10]), "[recon hunter hunter hunter hunter hunter hunter hunter critic critic]")
	deferred := only(got.Ledger, func(u contract.Unit) bool { return u.Status == contract.Deferred })
	expect(t, "reason", deferred[0].Unresolved, []string{"budget_cannot_reserve_critics_and_validation"})

	r.settings.Budget = 0
	next := r.audit(spread(150))
	expect(t, "the next run hunts the rest", len(next.hunted()), len(deferred))
	expect(t, "outcome", next.outcome(), "complete")
}

func TestAShortBudgetVerifiesInFingerprintOrder(t *testing.T) {
	for _, profile := range profiles {
		r := newRepo(t, profile)
		r.settings.Budget = map[bool]int{true: 6, false: 14}[profile == contract.ProfileQuick]
		got := r.audit(spread(20, flaw, lead))
		var verified []string
		for _, spec := range got.specs(task.Verifier) {
			for _, claim := range spec.Assignment.Claims {
				verified = append(verified, claim.ID)
			}
		}
		all := slices.Sorted(slices.Values(fingerprints(got.state.Claims)))
		expect(t, "verified", verified, all[:max(1, len(verified))])
		expect(t, "undecided", len(got.Details.Undecided), len(all)-len(verified))
		expect(t, "outcome", got.outcome(), "validation_budget_exhausted")
		expect(t, "critics", len(got.specs(task.Critic)), got.state.critics())
	}
}

func TestARefusalOfAnyRoleIsAGap(t *testing.T) {
	for _, role := range task.AuditRoles {
		r := newRepo(t, contract.ProfileStandard)
		r.player.edit = refusing(role)
		got := r.audit(shop(), hits(hit("a/orders.py", 3)))
		expect(t, string(role), got.outcome(), task.Refused)

		r.player.edit = nil
		expect(t, "the run after "+string(role), r.audit(shop()).outcome(), "complete")
	}
}

func TestAModelThatOnlyFailsIsGivenUp(t *testing.T) {
	r := newRepo(t, contract.ProfileStandard)
	r.settings.PackBytes, r.player.edit = 1000, refuse
	got := r.audit(spread(100))
	expect(t, "agents", len(got.launched), giveUpAfter)
	expect(t, "outcome", got.outcome(), task.Refused)
}

func TestCriticsThatNeverAgree(t *testing.T) {
	for profile, outcome := range map[string]string{contract.ProfileQuick: "complete", contract.ProfileStandard: reasonWaveLimit} {
		r := newRepo(t, profile)
		r.player.edit = func(spec *task.Spec, result *task.Result) {
			if c := result.Critique; c != nil {
				c.Missing, c.Reopen = []task.Proposal{proposal(spec.ID, "b/cart.py")}, []task.Reopening{{Unit: 1, Reason: "Thin."}}
			}
		}
		got := r.audit(shop())
		expect(t, profile, got.outcome(), outcome)
		expect(t, "records", got.records(), deserved(got.snap))
		expect(t, "labelled", got.limited("quick_profile_final_critic"), profile == contract.ProfileQuick)
		expect(t, "attempts", len(got.state.Units[0].Attempts), got.state.critics())
	}
}

func TestARepeatedResultChangesNothing(t *testing.T) {
	r, snap := newRepo(t, contract.ProfileStandard), shop().snapshot()
	s, err := Begin(context.Background(), Input{Settings: r.settings, Snapshot: snap})
	expect(t, "error", err, nil)
	var results []task.Result
	for open := Step(s, snap, nil, false); len(open) > 0; {
		results = append(results, r.result(&open[0].Spec, snap))
		open = append(open[1:], Step(s, snap, results[len(results)-1:], false)...)
		before := string(encode(t, s))
		expect(t, "launches", len(Step(s, snap, append(results, task.Failed("stranger", task.Refused, "")), false)), 0)
		expect(t, "state", string(encode(t, s)), before)
	}
}

func TestReplacementRule(t *testing.T) {
	type answer struct {
		opinion task.Opinion
		change  func(*task.Decision)
	}
	reword := func(d *task.Decision) { d.Title = "Reworded" }
	lower := func(d *task.Decision) {
		proof := *d.Proof
		proof.Severity = contract.Severities[proof.Severity.Rank()-2]
		d.Proof = &proof
	}
	reject := func(d *task.Decision) { d.Verdict, d.Proof = contract.Rejected, nil }
	elsewhere := func(d *task.Decision) {
		d.Trace = []task.Citation{{File: "a/orders.py", Line: 8, Quote: "begin_cancel", Note: "the real cause"}}
	}
	for name, c := range map[string]struct {
		answers []answer // of one checker after another, and then Verified; no opinion is a refusal
		budget  int
		want    string
	}{
		"verified":                {nil, 0, "complete, 1 checkers: [confirmed high]"},
		"wording":                 {[]answer{{task.Reworded, reword}}, 0, "complete, 1 checkers: [confirmed high reworded]"},
		"substance":               {[]answer{{task.Changed, lower}}, 0, "complete, 2 checkers: [confirmed medium]"},
		"substance as wording":    {[]answer{{task.Reworded, lower}}, 0, "complete, 2 checkers: [confirmed medium]"},
		"another sink as wording": {[]answer{{task.Reworded, elsewhere}}, 0, "complete, 2 checkers: [confirmed high]"},
		"agreed, reworded":        {[]answer{{task.Changed, lower}, {task.Reworded, reword}}, 0, "complete, 2 checkers: [confirmed medium reworded]"},
		"rejected":                {[]answer{{task.Changed, reject}}, 0, "complete, 2 checkers: [rejected]"},
		"no agreement":            {slices.Repeat([]answer{{task.Changed, lower}}, 3), 0, "record_disputed, 3 checkers: []"},
		"second refuses":          {[]answer{{task.Changed, lower}, {}}, 0, "model_refused, 2 checkers: []"},
		"no money for a second":   {[]answer{{task.Changed, lower}}, 6, "validation_budget_exhausted, 1 checkers: []"},
		"first refuses":           {[]answer{{}}, 0, "model_refused, 1 checkers: [confirmed high unchecked]"},
		"another cause":           {[]answer{{task.DifferentCause, elsewhere}}, 0, "complete, 1 checkers: [rejected renamed]"},
		"another cause, in place": {[]answer{{task.DifferentCause, reword}}, 0, "complete, 2 checkers: [confirmed high reworded renamed]"},
		"causes without end":      {slices.Repeat([]answer{{task.DifferentCause, reword}}, 3), 0, "record_disputed, 3 checkers: []"},
	} {
		r := newRepo(t, contract.ProfileStandard)
		r.settings.Budget = c.budget
		r.player.edit = func(spec *task.Spec, result *task.Result) {
			if result.Review == nil || len(c.answers) == 0 {
				return
			}
			a, replacement := c.answers[0], *spec.Assignment.Record
			if c.answers = c.answers[1:]; a.opinion == "" {
				refuse(spec, result)
				return
			}
			a.change(&replacement)
			result.Review.Opinion, result.Review.Replacement = a.opinion, &replacement
		}
		got := r.audit(shop())
		records := got.each(func(f contract.Record, d contract.RecordDetails) string {
			mark := func(applies bool, word string) string { return map[bool]string{true: word}[applies] }
			return task.Squeeze(strings.Join([]string{string(f.Verdict), string(f.Level()), mark(f.Title == "Reworded", "reworded"),
				mark(d.Unchecked, "unchecked"), mark(f.Fingerprint != got.state.Claims[0].Fingerprint, "renamed")}, " "))
		})
		expect(t, name, fmt.Sprintf("%s, %d checkers: %v", got.outcome(), len(got.specs(task.Checker)), records), c.want)
	}
}

func TestNamesThatMakeOneReference(t *testing.T) {
	tr := tree{"x/a\tb/f.py": function("f", flaw), "x/a b/f.py": function("g", flaw), "pkg/aux.py": function("h", lead)}
	for _, scope := range [][]string{nil, {"pkg"}} {
		r := newRepo(t, contract.ProfileStandard)
		r.player.edit = func(_ *task.Spec, result *task.Result) {
			if result.Survey != nil {
				result.Survey.Units = []task.Proposal{}
			}
		}
		got := r.audit(tr, scoped(scope...))
		expect(t, "records", got.records(), deserved(got.snap, scope...))
	}
}

func TestNoArrayOfTheLedgerOverflows(t *testing.T) {
	var text string
	for i := range 1100 {
		text += fmt.Sprintf("run(%d) # SIM:rejected\n", i)
	}
	r := newRepo(t, contract.ProfileQuick)
	r.player.edit = func(_ *task.Spec, result *task.Result) {
		if result.Hunt != nil { // each run adds as many to the one unit as a result may hold
			known := set(sinkLines(r.prior))
			fresh := only(result.Hunt.Candidates, func(c task.Candidate) bool { return !known[c.Sink().Line] })
			result.Hunt.Candidates = fresh[:min(len(fresh), 500)]
		}
	}
	tr := spread(1100).with("big.py", text)
	var got audited
	for i := range 3 {
		got = r.audit(tr, scoped("big.py"), func(in *Input) { in.HunterModel, in.RefreshPercent = fmt.Sprint("model-", i), 100 })
	}
	expect(t, "records", len(got.Findings), 1100)
}

func sinkLines(s *State) (numbers []int) {
	if s != nil {
		for _, c := range s.Claims {
			numbers = append(numbers, c.Sink().Line)
		}
	}
	return numbers
}
