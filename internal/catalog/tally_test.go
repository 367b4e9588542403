package catalog_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/catalog/catalogtest"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/model"
)

func TestPostureFollowsFindings(t *testing.T) {
	catalogtest.Each(t, func(t *testing.T, c *catalog.Catalog) {
		const day = 24 * time.Hour
		ctx, start := t.Context(), time.Now()
		due := func(s contract.Severity) time.Duration {
			return []time.Duration{0, 0, 49 * time.Hour, 2 * day, day, 0}[s.Rank()]
		}
		index := func(repo string, daysAgo int, fixed []contract.Claim, records ...catalog.Finding) {
			at := catalog.Time{Time: start.Add(-time.Duration(daysAgo) * day)}
			run := catalog.Run{ID: fmt.Sprint(repo, daysAgo), Repo: repo, RepoName: repo, Team: "pay", Number: 9 - daysAgo, Tracked: true, Created: at, Ended: at}
			if err := c.IndexFindings(ctx, catalog.Sightings{Run: run, Records: records, Fixed: fixed, Due: due}); err != nil {
				t.Fatal(err)
			}
		}
		type summary struct {
			Trend                           []int
			High, Leads, Overdue, Fixes, In int
			TimeToFix                       time.Duration
		}
		expect := func(scope catalog.FindingScope, want summary) {
			t.Helper()
			p, err := c.Posture(ctx, scope, 5)
			got := summary{nil, p.Open.Severities[contract.High], p.Open.Leads, p.Overdue, p.Fixes, p.Classes["Injection"].Findings, p.TimeToFix}
			for _, tally := range p.Trend {
				got.Trend = append(got.Trend, tally.Findings)
			}
			if diff := cmp.Diff(want, got); diff != "" || err != nil {
				t.Fatalf("%+v: %v\n%s", scope, err, diff)
			}
		}
		high := catalog.Finding{Fingerprint: "high", Verdict: contract.Confirmed, OriginalSeverity: contract.High, Class: "Injection"}
		low := catalog.Finding{Fingerprint: "low", Verdict: contract.Confirmed, OriginalSeverity: contract.Low}
		lead := catalog.Finding{Fingerprint: "lead", Verdict: contract.NeedsValidation, OriginalPriority: contract.Now}
		index("a", 3, nil, high, low, lead)
		index("a", 3, nil, high, low, lead)
		index("a", 1, []contract.Claim{{Fingerprint: "low"}}, high, lead)
		index("b", 2, nil, low)
		index("b", 2, nil, catalog.Finding{Fingerprint: "just due", Verdict: contract.Confirmed, OriginalSeverity: contract.Medium})
		dismissal := catalog.Triage{Finding: catalog.FindingID("b", "low"), Kind: catalog.FalsePositive, Reason: "test data"}
		if _, err := c.Decide(ctx, []catalog.Triage{dismissal}, due); err != nil {
			t.Fatal(err)
		}
		all, onlyA := summary{[]int{0, 2, 4, 3, 2}, 1, 1, 2, 1, 1, 2 * day}, summary{[]int{0, 2, 2, 1, 1}, 1, 1, 1, 1, 1, 2 * day}
		expect(catalog.FindingScope{}, all)
		expect(catalog.FindingScope{Repo: "a"}, onlyA)
		expect(catalog.FindingScope{Teams: []string{}}, summary{Trend: make([]int, 5)})

		if err := c.SyncRepos(ctx, nil, []catalog.Repo{{ID: "a", Name: "a", Team: "web"}}); err != nil {
			t.Fatal(err)
		}
		expect(catalog.FindingScope{}, all)
		expect(catalog.FindingScope{Teams: []string{"web"}}, onlyA)
		expect(catalog.FindingScope{Teams: []string{"pay"}}, summary{Trend: []int{0, 0, 2, 2, 1}, Overdue: 1})
		expect(catalog.FindingScope{Repo: "a", Teams: []string{"pay"}}, summary{Trend: make([]int, 5)})
	})
}

func TestCarryOverIsCreditedOnlyAgainstALikeAudit(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		start := time.Now()
		for i, audit := range []struct {
			kind    string
			spent   model.USD
			carried bool
		}{{"deep", 900, false}, {"quick", 5, true}, {"quick", 100, false}, {"quick", 30, true}, {"quick", 0, true}, {"quick", 150, true}} {
			run := l.start(catalog.Run{ID: fmt.Sprint(i), Team: "a"})
			run.Spent, run.Ended.Time = audit.spent, start.Add(time.Duration(i)*time.Millisecond)
			for range 2 {
				l.must(l.RecordAuditCost(l.ctx, run, audit.kind, audit.carried))
			}
		}
		for team, want := range map[string]catalog.CarryOver{"a": {Runs: 4, Saved: 70 + 100}, "b": {}} {
			got, err := l.CarryOver(l.ctx, catalog.SpendFilter{Teams: []string{team}, From: start, To: start.AddDate(0, 0, 2)})
			l.must(err)
			l.same("the credit of team "+team, got, want)
		}
	})
}
