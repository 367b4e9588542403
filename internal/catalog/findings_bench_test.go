package catalog_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/catalog/catalogtest"
	"github.com/auditfleet/auditfleet/internal/contract"
)

// fillFindings indexes 40 open records in each of 5,000 repositories, which 50 teams own.
func fillFindings(b *testing.B, c *catalog.Catalog) {
	ratings := []string{"critical", "high", "medium", "medium", "low", "low", "informational", "now", "soon", "later"}
	const writers = 25
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(writer)))
			for repo := writer; repo < 5000; repo += writers {
				in := sighted(fmt.Sprint("repo-", repo), 1+random.IntN(40))
				in.Run.Team = fmt.Sprint("team-", repo%50)
				for i := range 40 {
					f := flaw(fmt.Sprintf("services/billing/internal/handlers/invoice_%d_%d", repo, i), ratings[random.IntN(len(ratings))])
					f.Title = fmt.Sprintf("Any signed-in user can read another customer's invoice through route %d", random.IntN(1e6))
					f.CWE, f.Class, f.Owners = "CWE-639", fmt.Sprint("Class ", random.IntN(20)), catalog.Names{fmt.Sprint("@acme/owners-", repo%300)}
					in.Records = append(in.Records, f)
				}
				if err := c.IndexFindings(b.Context(), in); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
}

// BenchmarkFindings lists among 200,000 findings. A filter that matches nothing is the worst case.
func BenchmarkFindings(b *testing.B) {
	for name, open := range map[string]func(testing.TB) *catalog.Catalog{
		"sqlite":   catalogtest.SQLite,
		"postgres": func(b testing.TB) *catalog.Catalog { return catalogtest.Open(b, catalogtest.Postgres(b)) },
	} {
		b.Run(name, func(b *testing.B) {
			c := open(b)
			fillFindings(b, c)
			benchmarkLists(b, c)
		})
	}
}

func benchmarkLists(b *testing.B, c *catalog.Catalog) {
	teams := func(names ...string) catalog.FindingScope { return catalog.FindingScope{Teams: names} }
	for name, f := range map[string]catalog.FindingFilter{
		"all": {}, "newest": {Order: catalog.NewestFirst}, "due": {Order: catalog.DueFirst}, "deep-page": {After: "severity_-20_-1000"},
		"repo": {FindingScope: catalog.FindingScope{Repo: "repo-7"}}, "teams": {FindingScope: teams("team-1", "team-2")}, "no-team": {FindingScope: teams("none")},
		"high-newest": {MinSeverity: contract.High, Order: catalog.NewestFirst}, "leads": {Verdict: contract.NeedsValidation}, "leads-due": {Priority: contract.Now, Order: catalog.DueFirst},
		"overdue": {Overdue: true}, "pending": {Pending: true}, "no-class": {Class: "none"}, "owner": {Owner: "@acme/owners-7"}, "no-owner": {Owner: "none"},
		"text": {Text: "invoice_77"}, "no-text": {Text: "deserialisation"}, "no-text-newest": {Text: "invoice upload", Order: catalog.NewestFirst},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, _, err := c.Findings(b.Context(), f); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for name, call := range map[string]func() error{
		"named": func() error { _, err := c.FindingsNamed(b.Context(), teams("team-1"), "none"); return err },
		"feed": func() error {
			_, err := c.FindingEvents(b.Context(), catalog.EventFilter{FindingScope: teams("team-1", "team-2"), After: 1000})
			return err
		},
		"history": func() error {
			_, err := c.FindingEvents(b.Context(), catalog.EventFilter{Finding: "none", Latest: true})
			return err
		},
		"sample": func() error { _, err := c.SampleFindings(b.Context(), catalog.FindingScope{}, 5); return err },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := call(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
