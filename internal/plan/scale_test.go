package plan

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// BenchmarkRun audits a unit for every five files and a flaw in every ten, and then audits the
// same with every flaw moved. It reports the planner's own time, which should grow as the files do.
func BenchmarkRun(b *testing.B) {
	for _, files := range []int{5000, 50_000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			before, after := monorepo(files, 0), monorepo(files, 1)
			spent := map[string]time.Duration{}
			for b.Loop() {
				in := Input{Settings: newRepo(b, contract.ProfileStandard).settings, Snapshot: before}
				first := timedRun(b, in, "first", spent)
				in.Run, in.Number, in.Snapshot, in.Prior, in.PriorSnapshot = "next", 2, after, first, before
				timedRun(b, in, "next", spent)
			}
			for name, d := range spent {
				b.ReportMetric(float64(d.Milliseconds())/float64(b.N), name+"-ms")
			}
		})
	}
}

func monorepo(files, flawed int) *snapshot.Snapshot {
	tr := tree{}
	for i := range files {
		var body []string
		if i%10 == flawed {
			body = []string{fmt.Sprintf("execute_query(%d) # SIM:needs_validation", i/10)}
		}
		tr[fmt.Sprintf("s%03d/d%02d/f%05d.py", i/1000, i/50%20, i)] = function(fmt.Sprint("f", i), body...)
	}
	return tr.snapshot()
}

func timedRun(b *testing.B, in Input, name string, spent map[string]time.Duration) *State {
	p := player{edit: func(spec *task.Spec, result *task.Result) {
		if result.Survey != nil {
			result.Survey.Units = nil
			for files := range slices.Chunk(spec.Assignment.Files, 5) {
				result.Survey.Units = append(result.Survey.Units, proposal("routes", files...))
			}
		}
	}}
	start := time.Now()
	s, err := Begin(b.Context(), in)
	expect(b, "error", err, nil)
	spent[name+"-begin"] += time.Since(start)
	var results []task.Result
	var slowest time.Duration
	for again := true; again; again = len(results) > 0 {
		start = time.Now()
		launches := Step(s, in.Snapshot, results, false)
		slowest, results = max(slowest, time.Since(start)), nil
		for _, launch := range launches {
			results = append(results, p.play(&launch.Spec, in.Snapshot))
		}
	}
	spent[name+"-slowest-step"] += slowest
	start = time.Now()
	run, _ := Conclude(s, in.Snapshot, nil, contract.Gap{})
	spent[name+"-conclude"] += time.Since(start)
	expect(b, "records", len(run.Findings), len(in.Snapshot.Files)/10)
	b.ReportMetric(float64(len(encode(b, s)))/1e6, name+"-state-MB")
	return s
}
