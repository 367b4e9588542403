package dispatch_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/catalog/catalogtest"
	"github.com/auditfleet/auditfleet/internal/queue"
)

func TestOrderOfOffers(t *testing.T) {
	each(t, func(t *testing.T, f *fleet) {
		f.enqueue(catalog.Run{ID: "old", Team: "a", Origin: catalog.FromSweep}, 2, func(i int, task *catalog.Task) { task.Rank = -i })
		f.enqueue(catalog.Run{ID: "new", Team: "a", Origin: catalog.FromSweep}, 1)
		f.enqueue(catalog.Run{ID: "person", Team: "a"}, 1)
		f.start()
		_, next := f.puppet(queue.Worker{Name: "w", Slots: 1})
		for _, task := range []string{"person/t0", "old/t1", "old/t0", "new/t0"} {
			lease := next()
			want(t, "next task", lease.Run+"/"+lease.Task, task)
			want(t, "interactive", lease.Interactive, lease.Run == "person")
			lease.end <- queue.Done{}
		}
	})
}

func TestTeamsShareByWeightWithinTheirAgents(t *testing.T) {
	each(t, func(t *testing.T, f *fleet) {
		f.policy.Weights = map[string]int{"heavy": 3}
		f.policy.Quotas = []catalog.Quota{{Team: "limited", Agents: 1}}
		for _, team := range []string{"light", "heavy", "limited"} {
			f.enqueue(catalog.Run{ID: team, Team: team, Origin: catalog.FromSweep}, 50)
		}
		d := f.start()
		_, next := f.puppet(queue.Worker{Name: "w", Slots: 13})
		agents := map[string][]held{}
		for range 13 {
			lease := next()
			agents[lease.Team] = append(agents[lease.Team], lease)
		}
		want(t, "agents", [3]int{len(agents["light"]), len(agents["heavy"]), len(agents["limited"])}, [3]int{3, 9, 1})
		want(t, "queue", f.status(d).Queue.Queued, 0)

		f.enqueue(catalog.Run{ID: "late", Team: "late", Origin: catalog.FromSweep}, 1)
		agents["heavy"][0].end <- queue.Done{}
		want(t, "team given the next slot", next().Team, "late")
	})
}

func TestSandboxTasksWaitForASandboxWhileThereIsOne(t *testing.T) {
	f := onSQLite(t)
	d := f.start()
	boxed, nextBoxed := f.puppet(queue.Worker{Name: "boxed", Slots: 1, Sandbox: true})
	_, nextPlain := f.puppet(queue.Worker{Name: "plain", Slots: 4})
	f.eventually("both workers", func() bool { return len(f.status(d).Workers) == 2 })
	f.enqueue(catalog.Run{ID: "r"}, 9, func(i int, task *catalog.Task) { task.WantsSandbox = i < 8 })
	want(t, "sandboxed task", nextBoxed().Task, "t0")
	want(t, "plain task", nextPlain().Task, "t8")
	want(t, "waiting tasks", f.summary("r").Waiting, 7)
	boxed.stop()
	for range 3 {
		nextPlain()
	}
}

// BenchmarkTask times a task from Enqueue to Await, beside 1,000 running and 20,000 waiting ones.
func BenchmarkTask(b *testing.B) {
	f := onSQLite(b)
	for i := range 25 {
		team := fmt.Sprint("team", i)
		f.policy.Quotas = append(f.policy.Quotas, catalog.Quota{Team: team, Agents: 40})
		for j := range 20 {
			f.enqueue(catalog.Run{ID: fmt.Sprint(team, "-", j), Team: team, Origin: catalog.FromSweep}, 42)
		}
	}
	d := f.start()
	_, next := f.puppet(queue.Worker{Name: "w", Slots: 1001})
	for range 1000 {
		next()
	}
	for i := 0; b.Loop(); i++ {
		run := fmt.Sprint("run", i)
		f.enqueue(catalog.Run{ID: run}, 1)
		next().end <- queue.Done{}
		f.drive(d, run)
	}
}

// BenchmarkTurn times the admission and settlement of a call under a cap and two quotas, with 200
// agents at work.
func BenchmarkTurn(b *testing.B) {
	for name, dsn := range map[string]func(testing.TB) string{
		"sqlite":   func(t testing.TB) string { return t.TempDir() + "/catalog.db" },
		"postgres": catalogtest.Postgres,
	} {
		b.Run(name, func(b *testing.B) {
			f := newFleet(b, dsn(b))
			f.policy.Quotas = []catalog.Quota{{USD: 1e12}, {Team: "a", USD: 1e12}}
			d := f.start()
			var bill atomic.Int64
			f.worker(queue.Worker{Name: "w", Slots: 200}, agent(10, &bill))
			for i := 0; b.Loop(); i++ {
				run := fmt.Sprint("run", i)
				f.enqueue(catalog.Run{ID: run, Team: "a", MaxCost: 1e12}, 200)
				f.drive(d, run)
			}
			b.ReportMetric(float64(bill.Load()/cost)/b.Elapsed().Seconds(), "turns/s")
		})
	}
}
