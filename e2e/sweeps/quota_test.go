package sweeps_test

import (
	"encoding/csv"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/notify"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func TestQuotasHoldAndDelayNobody(t *testing.T) {
	t.Parallel()
	testQuotas(t, newRig(t, sim.Options{}), 8, 4, nil)
}

func TestQuotasHoldWithTwoCoordinators(t *testing.T) {
	if !full {
		t.Skip("it starts PostgreSQL, Temporal, NATS and S3: set AUDITFLEET_TEST_FULL=1")
	}
	r := newRig(t, sim.Options{})
	r.Cluster()
	r.Worker()
	r.Worker()
	var second *testbed.Fleet
	testQuotas(t, r, 300, 40, func(yaml string) {
		if second != nil {
			second.Kill()
		}
		second = r.Serve(r.configure(yaml), "--data-dir", r.Path("second"))
	})
}

// testQuotas sweeps a big team, a small one, and one whose quota pays for few of its repositories.
// join starts any other coordinator on a configuration.
func testQuotas(t *testing.T, r *rig, big, poor int, join func(yaml string)) {
	const quota = 0.12
	r.addRepos("big", big)
	r.addRepos("poor", poor)
	r.addRepos("small", 2)
	inbox, receivers := r.inbox()
	yaml := func(usd float64) string {
		return receivers + fmt.Sprintf("teams:\n  big: {}\n  small: {}\n  poor: {quota: {usd: %v}}\n"+
			"sweeps:\n  all: {max_parallel: %d}\n  poor: {teams: [poor]}", usd, 3+big/20)
	}
	if r.serve(yaml(quota)); join != nil {
		join(yaml(quota))
	}
	id := call(r, api.StartSweep, fleet.SweepOrder{Name: "all"}).ID
	first := r.await(3, id)
	bills := r.Sim.Stats().Teams
	if spent := bills["poor"].Dollars; spent > quota || spent == 0 {
		t.Errorf("the provider billed $%.4f to a team with a quota of $%v", spent, quota)
	}
	short := first.Outcomes[catalog.ItemOutOfQuota]
	if short == 0 || first.examined()+short != big+poor+2 {
		t.Fatalf("outcomes: %v", first.Outcomes)
	}
	smallDone, bigBefore := r.run(first.item("small-001").Run).Ended, 0
	for _, item := range first.Items {
		if item.Team != "poor" && !item.Outcome.Examined() {
			t.Errorf("%s is %s: %s", item.RepoName, item.Outcome, item.Reason)
		}
		if item.Team == "big" && r.run(item.Run).Ended.Before(smallDone.Time) {
			bigBefore++
		}
	}
	t.Logf("billed $%.4f of $%v, with %d out of quota; %d of %d big runs ended before the small team's last; took %s",
		bills["poor"].Dollars, quota, short, bigBefore, big, first.Ended.Sub(first.Created.Time))
	if bigBefore > big/2 {
		t.Errorf("the small team waited for %d of the big team's %d", bigBefore, big)
	}
	checkStatement(r, bills)
	r.admin.Run("quota").Expect(0, "poor", "of $0.12")
	r.admin.Run("repos", "--troubled").Expect(0, "last attempt: quota")
	testbed.Eventually(t, "the quota and the sweep's end are told", func() bool {
		return len(inbox.of(notify.QuotaThreshold)) > 0 && len(inbox.of(notify.SweepEnded)) > 0
	})

	if r.reload(yaml(100)); join != nil {
		join(yaml(100))
	}
	second := r.sweep(0, "poor")
	for _, item := range second.Items[:short] {
		if was := first.item(item.RepoName); was.Outcome != catalog.ItemOutOfQuota || was.Run != item.Run {
			t.Errorf("%s went first as run %s, and was %s as run %s", item.RepoName, item.Run, was.Outcome, was.Run)
		}
	}
	if repeated := r.Sim.Stats().Repeated; repeated > 0 {
		t.Errorf("%d calls were paid for twice", repeated)
	}
	testbed.Eventually(t, "the second sweep's end is told", func() bool { return len(inbox.of(notify.SweepEnded)) >= 2 })
	ended, spent := inbox.of(notify.SweepEnded), inbox.of(notify.QuotaThreshold)
	if len(ended) != 2 || ended[0].Link != "https://audit.example.com/sweeps/"+id || len(spent) > 2 || len(inbox.of(notify.RunIncomplete)) > 0 {
		t.Errorf("notifications: %s", inbox.text())
	}
}

// checkStatement holds the statement against the provider's bill.
func checkStatement(r *rig, bills map[string]sim.Bill) {
	rows, err := csv.NewReader(strings.NewReader(r.admin.Run("quota", "statement").Expect(0).Stdout)).ReadAll()
	if served := r.Sim.Stats().Served; err != nil || int64(len(rows)-1) != served {
		r.t.Fatalf("the statement has %d lines for %d calls: %v", len(rows), served, err)
	}
	stated := map[string]float64{}
	for _, row := range rows[1:] {
		usd, err := strconv.ParseFloat(row[8], 64)
		if stated[row[1]] += usd; err != nil || row[13] == "" {
			r.t.Fatalf("a line lacks its price or request id: %v", row)
		}
	}
	for team, bill := range bills {
		if math.Abs(stated[team]-bill.Dollars) > bill.Dollars/1000 {
			r.t.Errorf("the statement has $%f for %s, and the provider billed $%f", stated[team], team, bill.Dollars)
		}
	}
}
