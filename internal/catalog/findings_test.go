package catalog_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
)

func dueInDays(s contract.Severity) time.Duration {
	return map[contract.Severity]time.Duration{contract.Critical: 7, contract.High: 30, contract.Medium: 90}[s] * 24 * time.Hour
}

// flaw makes a record of a severity, a priority or "rejected".
func flaw(name, rating string) catalog.Finding {
	f := catalog.Finding{Fingerprint: name, Title: "Flaw " + name, File: name + ".go", Line: 1, Revision: "1", Verdict: contract.Rejected}
	if severity := contract.Severity(rating); severity.Rank() > 0 {
		f.Verdict, f.OriginalSeverity = contract.Confirmed, severity
	} else if rating != "rejected" {
		f.Verdict, f.OriginalPriority = contract.NeedsValidation, contract.Priority(rating)
	}
	return f
}

func recoded(f catalog.Finding) catalog.Finding {
	f.Revision += "+"
	return f
}

// sighted is a tracked run. Runs end a day apart, the first 40 days ago.
func sighted(repo string, number int, records ...catalog.Finding) catalog.Sightings {
	at := catalog.Time{Time: time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, number-41)}
	return catalog.Sightings{Records: records, Due: dueInDays, Run: catalog.Run{ID: fmt.Sprint(repo, number), Repo: repo, RepoName: repo,
		Team: "team-" + repo, Number: number, Tracked: true, Created: at, Ended: at}}
}

func (l *ledger) sight(in catalog.Sightings) {
	l.t.Helper()
	l.must(l.IndexFindings(l.ctx, in))
	l.must(l.IndexFindings(l.ctx, in)) // every activity may run twice
}

func (l *ledger) indexed(name string) catalog.Finding {
	l.t.Helper()
	f, err := l.Finding(l.ctx, catalog.FindingID("r", name))
	l.must(err)
	return f
}

// story checks a finding's state and the kinds of its events.
func (l *ledger) story(name string, state catalog.FindingState, want string) {
	l.t.Helper()
	events, err := l.FindingEvents(l.ctx, catalog.EventFilter{Finding: catalog.FindingID("r", name)})
	l.must(err)
	var kinds []string
	for i, e := range events {
		if kinds = append(kinds, string(e.Kind)); i > 0 {
			l.same("the state that an event starts from", e.Was, events[i-1].State)
		}
	}
	l.same("history of "+name, strings.Join(kinds, " "), want)
	l.same("state of "+name, l.indexed(name).State, state)
}

func (l *ledger) decide(name string, t catalog.Triage) {
	l.t.Helper()
	t.Finding, t.Revision, t.Actor, t.Reason = catalog.FindingID("r", name), cmp.Or(t.Revision, "1"), "first", "because"
	_, err := l.Decide(l.ctx, []catalog.Triage{t}, dueInDays)
	l.must(err)
}

func TestFindingLifeCycle(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.sight(sighted("r", 1, flaw("a", "high"), flaw("b", "now"), flaw("c", "low"), flaw("d", "rejected"), flaw("e", "soon")))
		second := sighted("r", 2, flaw("a", "rejected"), flaw("b", "rejected"), flaw("e", "critical"))
		second.Fixed = []contract.Claim{{Fingerprint: "a"}, {Fingerprint: "unknown"}}
		l.sight(second)
		l.sight(sighted("r", 3, flaw("a", "rejected")))
		l.story("a", catalog.FindingFixed, "new fixed")
		l.same("the run with the receipt", l.indexed("a").Run, "r1")
		l.story("b", catalog.FindingRefuted, "new refuted")
		l.story("c", catalog.FindingOpen, "new") // absence closes nothing
		l.story("d", catalog.FindingRefuted, "")
		l.story("e", catalog.FindingOpen, "new changed")
		l.same("due from confirmation", l.indexed("e").Due.Time, second.Run.Ended.AddDate(0, 0, 7))

		l.sight(sighted("r", 1, flaw("a", "high"), flaw("late", "high")))
		l.story("a", catalog.FindingFixed, "new fixed")
		l.story("late", catalog.FindingUntracked, "")

		branch := sighted("r", 4, flaw("a", "high"), flaw("c", "rejected"), flaw("p", "high"))
		branch.Run.Tracked, branch.Fixed = false, []contract.Claim{{Fingerprint: "e"}}
		l.sight(branch)
		l.story("a", catalog.FindingFixed, "new fixed")
		l.story("c", catalog.FindingOpen, "new")
		l.story("e", catalog.FindingOpen, "new changed")
		l.story("p", catalog.FindingUntracked, "")

		l.sight(sighted("r", 5, flaw("a", "high"), flaw("d", "low"), flaw("p", "high")))
		l.story("a", catalog.FindingOpen, "new fixed back_again")
		l.story("d", catalog.FindingOpen, "new")
		l.story("p", catalog.FindingOpen, "new")
		l.same("fixed time", l.indexed("a").Fixed.IsZero(), true)
	})
}

func TestTriageLastsAndLapses(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		records := []catalog.Finding{flaw("a", "low"), flaw("b", "medium"), flaw("c", "now"), flaw("d", "low"), flaw("e", "low")}
		l.sight(sighted("r", 1, records...))
		l.decide("a", catalog.Triage{Kind: catalog.FalsePositive})
		l.decide("b", catalog.Triage{Kind: catalog.Rating, Severity: contract.Critical})
		l.decide("b", catalog.Triage{Kind: catalog.FalsePositive})
		l.decide("b", catalog.Triage{Kind: catalog.Reopen})
		l.decide("c", catalog.Triage{Kind: catalog.FalsePositive})
		l.decide("d", catalog.Triage{Kind: catalog.AcceptedRisk, Expires: catalog.Time{Time: time.Now()}})
		l.decide("e", catalog.Triage{Kind: catalog.FalsePositive, Revision: "a branch's"})
		l.sight(sighted("r", 2, records...))
		l.story("a", catalog.FindingDismissed, "new triaged")
		l.story("b", catalog.FindingOpen, "new triaged triaged reopened")
		l.story("d", catalog.FindingOpen, "new triaged lapsed")
		l.story("e", catalog.FindingOpen, "new triaged")
		b := l.indexed("b")
		l.same("rated", []any{b.Severity, b.OriginalSeverity, b.Overdue()}, []any{contract.Critical, contract.Medium, true})

		l.sight(sighted("r", 3, recoded(records[0]), recoded(records[1]), flaw("c", "high"), recoded(records[4])))
		l.story("a", catalog.FindingOpen, "new triaged lapsed")
		l.story("c", catalog.FindingOpen, "new triaged changed lapsed") // one person dismissed only a lead
		l.same("severity", l.indexed("b").Severity, contract.Medium)
		standing, err := l.StandingTriage(l.ctx, "r")
		l.must(err)
		if len(standing) != 1 || standing[0].Fingerprint != "e" {
			t.Errorf("only the branch's decision should stand: %v", standing)
		}
	})
}

func TestApprovalTakesAnotherName(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.sight(sighted("r", 1, flaw("a", "high"), flaw("b", "high")))
		a, b := l.indexed("a").ID, l.indexed("b").ID
		l.decide("a", catalog.Triage{Kind: catalog.FalsePositive, Status: catalog.TriagePending})
		l.same("pending", l.listed(catalog.FindingFilter{Pending: true}), "a")
		_, err := l.Approve(l.ctx, []string{a}, "FIRST", dueInDays)
		l.fails(err, catalog.ErrSamePerson)
		_, err = l.Approve(l.ctx, []string{a, b}, "second", dueInDays)
		l.fails(err, catalog.ErrState)
		l.story("a", catalog.FindingOpen, "new proposed")
		_, err = l.Approve(l.ctx, []string{a}, "second", dueInDays)
		l.must(err)
		l.sight(sighted("r", 2, flaw("a", "high")))
		l.story("a", catalog.FindingDismissed, "new proposed triaged")
	})
}

// listed pages through a list, two at a time, and returns the fingerprints.
func (l *ledger) listed(f catalog.FindingFilter) (names string) {
	l.t.Helper()
	for f.Limit = 2; ; {
		page, next, err := l.Findings(l.ctx, f)
		l.must(err)
		for _, found := range page {
			names += found.Fingerprint
		}
		if f.After = next; next == "" {
			return names
		}
	}
}

func TestFindingFilters(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		a := flaw("a", "high")
		a.Title, a.Class, a.Owners = "ÜBER 100% of\x00 users"+strings.Repeat("é", 5000), "Injection", catalog.Names{"@Acme/Pay", "@b"}
		l.sight(sighted("r", 1, a, flaw("b", "medium"), flaw("c", "now"), flaw("d", "rejected"), flaw("e", "later")))
		l.sight(sighted("s", 40, flaw("f", "critical"), flaw("g", "high"), flaw("h", "low")))
		assignee := "someone"
		_, err := l.AssignFinding(l.ctx, l.indexed("b").ID, "first", &assignee, nil)
		l.must(err)
		for want, filters := range map[string][]catalog.FindingFilter{
			"fgabhced": {{}},
			"hgfedcba": {{Order: catalog.NewestFirst}},
			"afgb":     {{Order: catalog.DueFirst}},
			"fga":      {{MinSeverity: contract.High}},
			"gfa":      {{MinSeverity: contract.High, Order: catalog.NewestFirst}},
			"ce":       {{Verdict: contract.NeedsValidation}},
			"c":        {{Priority: contract.Now}, {Text: "C.GO flaw"}},
			"d":        {{States: []catalog.FindingState{catalog.FindingRefuted}}, {Verdict: contract.Rejected}},
			"fgh":      {{FindingScope: catalog.FindingScope{Repo: "s"}}, {FindingScope: catalog.FindingScope{Teams: []string{"team-s", "x"}}}},
			"a":        {{Overdue: true}, {Overdue: true, Order: catalog.DueFirst}, {Class: "Injection"}, {Owner: "@acme/pay"}, {Text: "über"}, {Text: "%"}},
			"b":        {{Owner: "someone"}, {Assignee: "someone"}},
			"":         {{FindingScope: catalog.FindingScope{Teams: []string{}}}, {Owner: "@acme"}, {Text: "_"}, {Priority: contract.Now, MinSeverity: contract.Low}},
		} {
			for _, f := range filters {
				l.same(fmt.Sprintf("%+v", f), l.listed(f), want)
			}
		}
		_, _, err = l.Findings(l.ctx, catalog.FindingFilter{After: "due_1_2"})
		l.fails(err, catalog.ErrCursor)
	})
}

func TestFindingsFollowTheirRepository(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.sight(sighted("r", 1, flaw("a", "low"), flaw("b", "rejected"), flaw("c", "high"), flaw("d", "later")))
		l.must(l.SpotCheck(l.ctx, l.indexed("b").ID, "first", true, ""))
		l.must(l.SpotCheck(l.ctx, l.indexed("b").ID, "first", false, "it is real"))
		l.must(l.SyncRepos(l.ctx, nil, []catalog.Repo{{ID: "r", Name: "renamed", Team: "new"}}))
		l.sight(sighted("r", 2, flaw("e", "medium"))) // it began before the move
		for team, want := range map[string][4]int{"new": {5, 6, 1, 1}, "team-r": {}} {
			scope := catalog.FindingScope{Teams: []string{team}}
			events, err := l.FindingEvents(l.ctx, catalog.EventFilter{FindingScope: scope})
			l.must(err)
			sample, err := l.SampleFindings(l.ctx, scope, 10)
			l.must(err)
			rate, err := l.SpotCheckRate(l.ctx, scope)
			l.must(err)
			l.same(team, [4]int{len(l.listed(catalog.FindingFilter{FindingScope: scope})), len(events), len(sample), rate.Disagreed}, want)
			l.same("sampled other than a", slices.ContainsFunc(sample, func(f catalog.Finding) bool { return f.Fingerprint != "a" }), false)
		}
	})
}
