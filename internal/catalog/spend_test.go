package catalog_test

import (
	"strings"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/model"
)

func TestEveryViewOfSpendAgrees(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.start(catalog.Run{ID: "r", Team: "a"})
		lease := l.take("r", catalog.Task{ID: "t", Role: "hunter"})
		for _, call := range []string{"1 paid", "1 paid", "2 free", "3 unknown", "4 lost", "5 late", "6 unused"} {
			l.same(call, l.reserve(lease, call, 1000).Admitted, true)
		}
		l.same("reserved", l.run("r").Reserved, model.USD(6000))
		usage := model.Usage{Input: 10, CacheRead: 100, CacheWrite: 20, Output: 60}
		l.same("settlements that count", []bool{l.settle("1 paid", usage), l.settle("1 paid", model.Usage{Input: 999})}, []bool{true, false})
		for _, settlement := range []catalog.Settlement{{Call: "2 free"}, {Call: "3 unknown", Billed: true}} {
			_, _, err := l.Settle(l.ctx, settlement)
			l.must(err)
		}
		l.end(lease, catalog.Ending{Outcome: catalog.Lost})
		l.same("spent with the lease lost", l.run("r").Spent, model.USD(4100))
		l.settle("5 late", usage)
		l.end(lease, catalog.Ending{Outcome: catalog.Released, Unused: []string{"6 unused", "1 paid", "never admitted"}})

		want := catalog.Spend{Role: "hunter", Model: pricedEndpoint.Model, Cost: 2200, Uncached: 2380, Usage: usage.Add(usage), Calls: 5}
		run := l.run("r")
		l.same("run", []any{run.Spent, run.Reserved, run.Uncached, run.Usage, run.Calls}, []any{want.Cost, model.USD(0), want.Uncached, want.Usage, want.Calls})
		byRun, err := l.RunSpend(l.ctx, "r")
		l.must(err)
		l.same("RunSpend", byRun, []catalog.Spend{want})
		daily, err := l.Spend(l.ctx, catalog.SpendFilter{Teams: []string{"a"}, From: run.Created.Time}, catalog.ByRole, catalog.ByModel)
		l.must(err)
		l.same("Spend", daily, []catalog.Spend{want})
		earlier, err := l.Spend(l.ctx, catalog.SpendFilter{To: run.Created.Time})
		l.must(err)
		l.same("Spend of earlier days", earlier, []catalog.Spend{{}})
		byAll, err := l.Spend(l.ctx, catalog.SpendFilter{}, catalog.ByDay, catalog.ByTeam, catalog.ByRepo)
		l.must(err)
		l.same("groups", byAll[0].Day+byAll[0].Team+byAll[0].Repo, run.Created.Format(time.DateOnly)+"arepo")
		month := catalog.SpendFilter{Teams: []string{"a"}, From: run.Created.Time, To: run.Created.AddDate(0, 0, 2)}
		outlays, err := l.Outlays(l.ctx, month, catalog.ByRole)
		l.must(err)
		l.same("Outlays", outlays, []catalog.Outlay{{Name: "hunter", Cost: want.Cost, Uncached: want.Uncached, Calls: want.Calls}})
		dearest, err := l.DearestRepos(l.ctx, month, 5)
		l.must(err)
		l.same("DearestRepos", dearest, []catalog.Outlay{{ID: "repo", Name: run.RepoName, Cost: want.Cost, Uncached: want.Uncached, Calls: want.Calls}})
		uses, err := l.QuotaUse(l.ctx, []catalog.Quota{{}, {Team: "a"}, {Team: "b"}}, run.Created.Time)
		l.must(err)
		used := catalog.Use{Spent: 2200, Tokens: 2380, Runs: 1}
		l.same("QuotaUse", []catalog.Use{uses[0].Total, uses[1].Total, uses[1].Sweeps, uses[2].Total}, []catalog.Use{used, used, {}, {}})

		var costs []model.USD
		for filter := (catalog.StatementFilter{Teams: []string{"a"}, From: run.Created.Time, Limit: 2}); ; {
			page, err := l.Statement(l.ctx, filter)
			if l.must(err); len(page) == 0 {
				break
			}
			for _, call := range page {
				costs, filter.After = append(costs, call.Cost), &call
			}
		}
		l.same("Statement", costs, []model.USD{100, 0, 1000, 1000, 100})
	})
}

func (l *ledger) wantHalt(run string, code catalog.Halt, words ...string) {
	l.t.Helper()
	halts := l.summary(run).Halts
	if len(halts) != 1 || halts[0].Code != code {
		l.t.Fatalf("run %s has the halts %+v, want %s", run, halts, code)
	}
	for _, word := range words {
		if !strings.Contains(halts[0].Reason, word) {
			l.t.Errorf("the reason %q lacks %q", halts[0].Reason, word)
		}
	}
}

func TestCapKeepsAReserveForVerification(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.start(catalog.Run{ID: "r", MaxCost: 10e6})
		hunter, verifier := l.take("r", catalog.Task{ID: "h"}), l.take("r", catalog.Task{ID: "v", Verification: true})
		l.same("up to the share", l.reserve(hunter, "1", 7e6).Admitted, true)
		l.same("beside a reservation", l.reserve(hunter, "2", 2e6).Wait != "", true)
		l.settle("1", model.Usage{Input: 6e6})
		l.same("past the share", l.reserve(hunter, "2", 2e6), catalog.Verdict{})
		l.wantHalt("r", catalog.HaltCostCap, "$10.00", "$7.00", "$6.00", "$2.00")
		l.same("up to the cap", l.reserve(verifier, "3", 4e6).Admitted, true)
		l.same("past the cap", l.reserve(verifier, "4", 4e6+1), catalog.Verdict{})

		l.must(l.SetMaxCost(l.ctx, "r", 20e6))
		l.must(l.ReopenRun(l.ctx, "r", nil))
		l.same("after a raise", l.reserve(l.take("r", catalog.Task{ID: "h"}), "5", 2e6).Admitted, true)
	})
}

func TestQuotas(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.quotas = []catalog.Quota{{Team: "a", Per: catalog.Week, USD: 10e6, KeptForPeople: 0.2}, {Tokens: 12e6}}
		spend := func(run catalog.Run, worst int64) bool {
			l.start(run)
			admitted := l.reserve(l.take(run.ID, catalog.Task{ID: "t"}), run.ID, worst).Admitted
			if admitted {
				l.settle(run.ID, model.Usage{Input: worst})
			}
			return admitted
		}
		l.same("admissions", []bool{
			spend(catalog.Run{ID: "1", Team: "a", Origin: catalog.FromSweep}, 8e6),
			spend(catalog.Run{ID: "2", Team: "a", Origin: catalog.FromSweep}, 1),
			spend(catalog.Run{ID: "3", Team: "a"}, 2e6),
			spend(catalog.Run{ID: "4", Team: "a"}, 1),
			spend(catalog.Run{ID: "5", Team: "b"}, 2e6),
			spend(catalog.Run{ID: "6"}, 1),
		}, []bool{true, false, true, false, true, false})
		l.wantHalt("2", catalog.HaltQuota, "sweeps' share", "$8.00")
		l.wantHalt("4", catalog.HaltQuota, "weekly quota of team a", "$10.00")
		l.wantHalt("6", catalog.HaltQuota, "organisation's monthly quota", "12000000 tokens")
	})
}

func TestUnpricedModelRunsOnlyWhereNoDollarsAreLimited(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.quotas = []catalog.Quota{{Team: "dollars", USD: 1e6}, {Tokens: 100}}
		task := catalog.Task{ID: "t", Endpoint: model.Endpoint{Model: "compatible/local"}}
		for _, run := range []catalog.Run{{ID: "cap", MaxCost: 1e6}, {ID: "quota", Team: "dollars"}, {ID: "free"}} {
			l.start(run)
			l.same(run.ID, l.reserve(l.take(run.ID, task), run.ID, 1).Admitted, run.ID == "free")
		}
		l.wantHalt("cap", catalog.HaltCostCap, "compatible/local has no known price")
		l.wantHalt("quota", catalog.HaltQuota, "no known price")
	})
}

func TestPeriodBounds(t *testing.T) {
	sunday := time.Date(2027, 1, 4, 0, 30, 0, 0, time.FixedZone("", 3600))
	for period, want := range map[catalog.Period]string{
		catalog.Day: "2027-01-03 2027-01-04", catalog.Week: "2026-12-28 2027-01-04", catalog.Month: "2027-01-01 2027-02-01",
	} {
		start, end := period.Bounds(sunday)
		if got := start.Format(time.DateOnly) + " " + end.Format(time.DateOnly); got != want {
			t.Errorf("the %s is %s, want %s", period, got, want)
		}
	}
}
