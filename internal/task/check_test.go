package task

import (
	"slices"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

var shop = snapshot.New([]snapshot.Entry{
	{Path: "orders.py", Data: []byte("def order(id):\r\n    return  db.query(id)\r\n")},
	{Path: "auth.py", Data: []byte("def login():\n    check()\n    allow()\n    done()\n")},
}, nil)

// fixture is a task with a submission that passes, for each role.
type fixture struct {
	Spec   `json:"spec"`
	Result `json:"result"`
}

func sink() Citation {
	return Citation{File: "orders.py", Line: 2, Quote: "return db.query", Note: "the query"}
}

func newFixture(role Role) *fixture {
	allegation := Allegation{Title: "Injection", RootCause: "No escaping.", CWE: "CWE-89", Trace: []Citation{sink()}}
	proposal := Proposal{Surface: "orders.py#order", Boundary: "none", Classes: []string{"injection"}, Files: []string{"orders.py"}, Reach: Anyone, Stakes: High}
	decision := func() Decision {
		return Decision{Candidate: "c1", Verdict: contract.Confirmed, Reason: "It runs.", Evidence: []Citation{sink()}, Fix: "Escape it.",
			Proof: &Proof{Receipt: "me-run1", Observation: "all  rows", Attacker: "Anyone.", Intended: "One row.", Payloads: []string{"' or 1"},
				Likelihood: contract.High, LikelihoodReason: "Easy.", Impact: contract.High, ImpactReason: "Bad.", Severity: contract.High,
				Confidence: High, ConfidenceReason: "It ran."}}
	}
	record := decision().Completed(allegation)
	f := &fixture{Spec: Spec{ID: "me", Snapshot: shop.ID, Pack: []string{"orders.py"}, Assignment: Assignment{Role: role, Briefs: []string{"product"},
		Units: []Unit{{ID: 7, Files: []string{"orders.py"}}}, UnitCount: 3, Claims: []Claim{{ID: "c1", Allegation: allegation, Near: []Known{{ID: "c0"}}}}}}}
	f.Evidence = Evidence{Shown: map[string][]Span{"auth.py": {{1, 1}, {4, 4}}},
		Receipts: []contract.Receipt{{ID: "me-run1", Agent: "me", Snapshot: shop.ID, Output: "got all\nrows"}}}
	switch role {
	case Recon:
		f.Survey = &Survey{Architecture: "A shop.", Units: []Proposal{proposal}}
	case Hunter:
		f.Hunt = &Hunt{Answers: []Answer{{Unit: 7, Outcome: HasCandidate, Invariant: "Escaped.", Result: "Not so."}}, Candidates: []Candidate{{7, allegation}}}
	case Critic:
		f.Critique = &Critique{Missing: []Proposal{proposal}, Reopen: []Reopening{{3, "Thin."}}, Summary: "Nearly."}
	case Merger:
		f.Merge = &Merge{Matches: []Match{{"c1", "c0"}}}
	case Verifier:
		f.Verdicts = &Verdicts{Decisions: []Decision{decision()}}
	case Checker:
		f.Assignment.Record, f.Evidence.Receipts, f.Review = &record, nil, &Review{Opinion: Verified, Reason: "Right."}
	}
	return f
}

func (f *fixture) decision() *Decision { return &f.Verdicts.Decisions[0] }
func (f *fixture) answer() *Answer     { return &f.Hunt.Answers[0] }
func (f *fixture) cited() *Citation    { return &f.Hunt.Candidates[0].Trace[0] }

func (f *fixture) lead(obstacle Obstacle) *Lead {
	d := f.decision()
	d.Verdict, d.Proof, d.Lead = contract.NeedsValidation, nil, &Lead{Obstacle: obstacle, Blocker: "Is it?", Local: "Try.", Priority: contract.Now}
	return d.Lead
}

func (f *fixture) lostAndRejected() {
	d := f.decision()
	f.Assignment.Claims[0].Lost, d.Verdict, d.Proof, d.Evidence = true, contract.Rejected, nil, []Citation{}
}

func (f *fixture) replace(opinion Opinion) *Decision {
	replacement, proof := *f.Assignment.Record, *f.Assignment.Record.Proof
	replacement.Proof, f.Review.Opinion, f.Review.Replacement = &proof, opinion, &replacement
	return &replacement
}

// Each case changes a passing submission, and names a problem that must follow, or none.
var cases = []struct {
	role    Role
	problem string
	change  func(*fixture)
}{
	{"auditor", "knows no role", func(*fixture) {}},
	{Hunter, "not of this role's kind", func(f *fixture) { f.Hunt = nil }},

	{Recon, "architecture is missing", func(f *fixture) { f.Survey.Architecture = "" }},
	{Recon, "", func(f *fixture) { f.Survey.Architecture, f.Assignment.Briefs = "", nil }},
	{Recon, "241 words", func(f *fixture) { f.Survey.Architecture = strings.Repeat("word ", 241) }},
	{Recon, "needs an attack class", func(f *fixture) { f.Survey.Units[0].Classes = []string{} }},
	{Recon, "no attack class on the menu", func(f *fixture) { f.Survey.Units[0].Classes[0] = "Coupons" }},
	{Recon, "", func(f *fixture) {
		f.Survey.Units[0].Classes[0], f.Survey.Classes = "coupons", []Class{{"Coupons", "Once each."}}
	}},
	{Recon, "and has 0", func(f *fixture) { f.Survey.Units[0].Files = []string{} }},
	{Recon, "and has 41", func(f *fixture) { f.Survey.Units[0].Files = slices.Repeat([]string{"auth.py"}, 41) }},
	{Recon, "there is no file", func(f *fixture) { f.Survey.Units[0].Files[0] = "../etc" }},
	{Recon, "/units/0/reach", func(f *fixture) { f.Survey.Units[0].Reach = "everyone" }},
	{Recon, "'surface'", func(f *fixture) { f.Survey.Units[0].Surface = " \u200b" }},
	{Recon, "501 items", func(f *fixture) { f.Survey.Units = slices.Repeat(f.Survey.Units, 501) }},

	{Hunter, "answered 0 times", func(f *fixture) { f.Hunt.Answers = []Answer{} }},
	{Hunter, "answered 2 times", func(f *fixture) { f.Hunt.Answers = slices.Repeat(f.Hunt.Answers, 2) }},
	{Hunter, "unit 8 is not one of yours", func(f *fixture) { f.answer().Unit = 8 }},
	{Hunter, "file it under the nearest", func(f *fixture) { f.Hunt.Candidates[0].Unit = 8 }},
	{Hunter, "outcome must be candidate", func(f *fixture) { f.answer().Outcome = Covered }},
	{Hunter, "no candidate names it", func(f *fixture) { f.Hunt.Candidates = []Candidate{} }},
	{Hunter, `lines 2-3 of "auth.py"`, func(f *fixture) { f.Assignment.Units[0].Files[0] = "auth.py" }},
	{Hunter, "", func(f *fixture) { f.Assignment.Units[0].Files[0] = "auth.py"; f.Evidence.Show("auth.py", Span{2, 3}) }},
	{Hunter, "", func(f *fixture) { f.Pack, f.answer().Outcome, f.Hunt.Candidates = nil, Blocked, []Candidate{} }},
	{Hunter, "cannot have reviewed", func(f *fixture) { f.answer().Reviewed, f.Evidence.Shown = []string{"auth.py"}, nil }},
	{Hunter, "no sandbox run of yours", func(f *fixture) { f.answer().Receipt = "other-run1" }},
	{Hunter, "cwe must be one id", func(f *fixture) { f.Hunt.Candidates[0].CWE = "CWE-89, CWE-20" }},
	{Hunter, "the trace needs", func(f *fixture) { f.Hunt.Candidates[0].Trace = []Citation{} }},
	{Hunter, "did not match CVE-2021-44228", func(f *fixture) { f.Hunt.Candidates[0].Title = "Like CVE-2021-44228" }},
	{Hunter, "there is no file", func(f *fixture) { f.cited().File = "gone.py" }},
	{Hunter, "so no line 3", func(f *fixture) { f.cited().Line = 3 }},
	{Hunter, "so no line 0", func(f *fixture) { f.cited().Line = 0 }},
	{Hunter, "not been shown line 2", func(f *fixture) { f.cited().File, f.cited().Quote = "auth.py", "check" }},
	{Hunter, "does not contain", func(f *fixture) { f.cited().Quote = "eval" }},
	{Hunter, "'quote'", func(f *fixture) { f.cited().Quote = " " }},

	{Critic, "no unit 4", func(f *fixture) { f.Critique.Reopen[0].Unit = 4 }},
	{Critic, "no unit 0", func(f *fixture) { f.Critique.Reopen[0].Unit = 0 }},
	{Critic, "there is no file", func(f *fixture) { f.Critique.Missing[0].Files[0] = "gone.py" }},

	{Merger, "not on its shortlist", func(f *fixture) { f.Merge.Matches[0].SameAs = "c1" }},
	{Merger, "answered 0 times", func(f *fixture) { f.Merge.Matches = []Match{} }},

	{Verifier, "c2 is not one of yours", func(f *fixture) { f.decision().Candidate = "c2" }},
	{Verifier, "confirmed needs proof", func(f *fixture) { f.decision().Proof = nil }},
	{Verifier, "no other verdict takes it", func(f *fixture) { f.decision().Verdict = contract.Rejected }},
	{Verifier, "needs lead", func(f *fixture) { f.lead(OutsideSource); f.decision().Lead = nil }},
	{Verifier, "fix is missing", func(f *fixture) { f.decision().Fix = "" }},
	{Verifier, "at least one line as evidence", func(f *fixture) { f.decision().Evidence = []Citation{} }},
	{Verifier, "trace: you have not been shown", func(f *fixture) { f.Pack = nil }},
	{Verifier, "did not match GO-2024-1", func(f *fixture) { f.decision().Reason = "See GO-2024-1." }},
	{Verifier, "", func(f *fixture) {
		f.decision().Reason, f.Assignment.Claims[0].Advisories = "See GO-2024-1.", []string{"GO-2024-1"}
	}},
	{Verifier, "may not exceed impact", func(f *fixture) { f.decision().Proof.Severity = contract.Critical }},
	{Verifier, "in payloads", func(f *fixture) { f.decision().Proof.Payloads = []string{} }},
	{Verifier, "no sandbox run of yours", func(f *fixture) { f.Evidence.Receipts = nil }},
	{Verifier, "no sandbox run of yours", func(f *fixture) { f.Evidence.Receipts[0].Agent = "other" }},
	{Verifier, "no sandbox run of yours", func(f *fixture) { f.Evidence.Receipts[0].Snapshot = "older" }},
	{Verifier, "too short", func(f *fixture) { f.decision().Proof.Observation = "all" }},
	{Verifier, "does not contain the observation", func(f *fixture) { f.decision().Proof.Observation = "no rows" }},
	{Verifier, "cite the same run", func(f *fixture) { f.Verdicts.Decisions = slices.Repeat(f.Verdicts.Decisions, 2) }},
	{Verifier, "", func(f *fixture) { f.lead(OutsideSource) }},
	{Verifier, "give local_plan", func(f *fixture) { f.lead(OutsideSource).Local = "" }},
	{Verifier, "name what is missing", func(f *fixture) { f.lead(MissingTool).Needs = []string{" "} }},
	{Verifier, "you have a sandbox", func(f *fixture) { f.lead(NoSandbox) }},
	{Verifier, "", func(f *fixture) { f.lead(NoSandbox); f.NoSandbox = "bubblewrap" }},
	{Verifier, "show that you looked", (*fixture).lostAndRejected},
	{Verifier, "", func(f *fixture) { f.lostAndRejected(); f.Evidence.Searches = []Search{{}} }},
	{Verifier, "give a new one", func(f *fixture) { f.Assignment.Claims[0].Lost = true }},

	{Checker, "the record: you have not been shown", func(f *fixture) { f.Pack = nil }},
	{Checker, "takes no replacement", func(f *fixture) { f.replace(Verified) }},
	{Checker, "needs a replacement", func(f *fixture) { f.Review.Opinion = Changed }},
	{Checker, "", func(f *fixture) { f.replace(Reworded).Title = "Better" }},
	{Checker, "not one of yours", func(f *fixture) { f.replace(Changed).Candidate = "c2" }},
	{Checker, "no sandbox run of yours", func(f *fixture) { f.replace(Changed).Proof.Observation = "much more" }},
}

func TestCheck(t *testing.T) {
	for _, role := range AuditRoles {
		if f := newFixture(role); len(Check(&f.Spec, shop, &f.Result)) > 0 {
			t.Errorf("%s: %q", role, Check(&f.Spec, shop, &f.Result))
		}
	}
	for i, c := range cases {
		f := newFixture(c.role)
		c.change(f)
		if got := strings.Join(Check(&f.Spec, shop, &f.Result), "\n"); !strings.Contains(got, c.problem) || c.problem == "" && got != "" {
			t.Errorf("case %d, %s: want %q, got %q", i, c.role, c.problem, got)
		}
	}
}

func TestOnlyAMatchingReplayCounts(t *testing.T) {
	for _, c := range []struct {
		replay  contract.Replay
		pending int
	}{
		{contract.Replay{Observation: "all  rows", Emptied: []string{"orders.py"}}, 0},
		{contract.Replay{Observation: "got all", Emptied: []string{"orders.py"}}, 1},
		{contract.Replay{Observation: "all  rows", Emptied: []string{"auth.py"}}, 1},
	} {
		f := newFixture(Verifier)
		f.Evidence.Receipts[0].Replays = []contract.Replay{c.replay}
		if got := len(Unreplayed(&f.Spec, &f.Result)); got != c.pending {
			t.Errorf("%+v leaves %d to replay", c.replay, got)
		}
	}
}

func TestDecode(t *testing.T) {
	for raw, problem := range map[string]string{
		`{"matches":[{"candidate":"c1","same_as":null}]}`: "",
		`{"matches":[{"candidate":"c1","same_as":" "}]}`:  "",
		`{"matches":[]} trailing`:                         "not valid JSON",
		``:                                                "not valid JSON",
		`[]`:                                              "not one object",
		`{"matches":null}`:                                "'matches'",
		`{"matches":[null]}`:                              "/matches/0",
		`{"matches":[],"extra":1}`:                        "'extra'",
	} {
		merge, problems := FormOf[Merge]().Decode([]byte(raw))
		if got := strings.Join(problems, "\n"); !strings.Contains(got, problem) || problem == "" && !slices.Equal(merge.Matches, []Match{{Candidate: "c1"}}) {
			t.Errorf("%s: want %q, got %+v and %q", raw, problem, merge, got)
		}
	}
}

func TestShowMergesSpans(t *testing.T) {
	var e Evidence
	for _, span := range []Span{{20, 25}, {1, 2}, {8, 9}, {3, 4}, {10, 19}, {6, 6}} {
		e.Show("f", span)
	}
	if want := []Span{{1, 4}, {6, 6}, {8, 25}}; !slices.Equal(e.Shown["f"], want) {
		t.Errorf("got %v, want %v", e.Shown["f"], want)
	}
}
