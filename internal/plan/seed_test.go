package plan

import (
	"fmt"
	"slices"
	"testing"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

func hit(file string, line int) []contract.Hit {
	return []contract.Hit{{ID: fmt.Sprint(file, line), Domain: "code", Rule: "raw-query", Level: "error", File: file, Line: line, Message: "A raw query."}}
}

func hits(groups ...[]contract.Hit) func(*Input) { return func(in *Input) { in.Hits = groups } }

func TestHitsAreCandidatesLikeAnyOther(t *testing.T) {
	got := newRepo(t, contract.ProfileStandard).audit(shop(), hits(hit("a/orders.py", 3), hit("b/cart.py", 2), hit("b/cart.py", 99)))
	expect(t, "records", got.records(), []string{"a/orders.py:3 confirmed", "b/cart.py:2 rejected"})
	expect(t, "statuses", []string{got.Hits[0].Status, got.Hits[1].Status, got.Hits[2].Status}, []string{"confirmed", "rejected", "unverified"})
	expect(t, "outcome", got.outcome(), "complete")
	for _, spec := range got.specs(task.Verifier) {
		claim := spec.Assignment.Claims[0]
		expect(t, "only the scanner's words for "+claim.Sink().File, slices.Contains(claim.Context, unhunted), claim.Sink().File == "b/cart.py")
	}
}

func TestManyHitsStayBounded(t *testing.T) {
	groups := [][]contract.Hit{nil}
	for i := range 10_000 {
		h := hit(fmt.Sprintf("d%02d/f%03d.py", i%50/10, i%50), 2)[0]
		h.ID = fmt.Sprint("alone-", i)
		groups = append(groups, []contract.Hit{h})
		h.ID = fmt.Sprint("together-", i)
		groups[0] = append(groups[0], h)
	}
	got := newRepo(t, contract.ProfileStandard).audit(spread(50), hits(groups...))
	expect(t, "verifiers", len(got.specs(task.Verifier)), 30)
	for _, spec := range got.specs(task.Verifier) {
		expect(t, "a task under 32 KiB", len(encode(t, spec)) < 32<<10, true)
	}
	expect(t, "hits", len(got.Hits), 20_000)
	expect(t, "outcome", got.outcome(), "complete")
	expect(t, "labelled", got.limited("unverified_hits"), true)
}

func TestImportedLeadsAreVerified(t *testing.T) {
	imported := func(fingerprint, file string, line int) Lead {
		return Lead{Source: "import", Context: "Imported.", Fingerprint: fingerprint,
			Allegation: task.Allegation{CWE: "CWE-89", Trace: []task.Citation{{File: "gone.py", Line: 1}, {File: file, Line: line}}}}
	}
	leads := func(in *Input) {
		in.Leads = []Lead{imported("theirs-1", "a/orders.py", 3), imported("not a fingerprint", "b/cart.py", 1),
			imported("", "b/cart.py", 1<<40), imported("theirs-2", "c/util.py", 2), {Source: "import"}}
		in.Snapshot = shop().snapshot("c")
	}
	r := newRepo(t, contract.ProfileStandard)
	got := r.audit(shop(), leads).says(t, "a/orders.py new")
	expect(t, "records", got.records(), []string{"a/orders.py:3 confirmed", "b/cart.py:1 rejected"})
	expect(t, "its own fingerprint", got.Details.Records["theirs-1"].Line, 3)
	expect(t, "verifiers", len(got.specs(task.Verifier)), 3)
	expect(t, "the excluded one waits", r.audit(shop()).specs(task.Verifier)[0].Assignment.Claims[0].ID, "theirs-2")
}

func TestAQuestionGoesFirst(t *testing.T) {
	r := newRepo(t, contract.ProfileStandard)
	got := r.audit(spread(40), func(in *Input) {
		in.Questions = []Question{{Proposal: proposal("asked", "d03/f039.py"), Note: "Look here."}}
	})
	expect(t, "first unit", got.specs(task.Hunter)[0].Assignment.Units[0].Note, "Look here.")
}
