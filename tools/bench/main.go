// Command bench measures auditors through their real programs, against the model simulator, and
// prints a Markdown table with a column for each. Its figures are about cost and throughput, and say
// nothing of detection. It needs Linux, and SeaweedFS's weed on the PATH.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"
)

// workload is what every contender is asked to do.
type workload struct {
	repo                 string
	files, turns, agents int
	latency              time.Duration
	rpm, tpm             int64
}

func main() {
	var w workload
	flag.StringVar(&w.repo, "repo", "", "take source files from this `folder` (default: generate them)")
	flag.IntVar(&w.files, "files", 905, "source files to audit")
	flag.IntVar(&w.turns, "turns", 8, "turns that each task takes")
	flag.IntVar(&w.agents, "agents", 64, "agents at once, over all workers")
	flag.DurationVar(&w.latency, "latency", 20*time.Millisecond, "how long the model takes to answer")
	flag.Int64Var(&w.rpm, "rpm", 600, "the limit on requests a minute")
	flag.Int64Var(&w.tpm, "tpm", 2_000_000, "the limit on uncached input tokens a minute")
	only := flag.String("only", "", "run the trials whose names match this `regexp`")
	flag.Parse()
	if err := run(w, *only, []contender{auditfleet{}}); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(w workload, only string, contenders []contender) error {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	if min(w.files, w.turns, w.agents/3) < 1 || min(w.rpm, w.tpm) < 1 {
		return fmt.Errorf("-agents must be 3 or more, and the other counts 1 or more")
	}
	fmt.Printf("Simulated, on %d cores: %+v\n\n| Trial | Measure |", runtime.NumCPU(), w)
	for _, c := range contenders {
		fmt.Printf(" %s |", c.name())
	}
	fmt.Printf("\n|%s\n", strings.Repeat("---|", 2+len(contenders)))
	for _, t := range trials() {
		if !chosen.MatchString(t.name) {
			continue
		}
		if err := report(t, w, contenders); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	return nil
}

func report(t trial, w workload, contenders []contender) error {
	columns := make([][]figure, len(contenders))
	for i, c := range contenders {
		if err := within(func(h *harness) {
			columns[i] = t.measure(&lab{harness: h, workload: w, contender: c, workers: t.workers})
		}); err != nil {
			return fmt.Errorf("%s: %w", c.name(), err)
		}
		columns[i] = append(columns[i], figure{"Load average afterwards", load()})
	}
	for row, f := range columns[0] {
		fmt.Printf("| %s | %s |", t.name, f.measure)
		for _, column := range columns {
			fmt.Printf(" %s |", column[row].value)
		}
		fmt.Println()
	}
	return nil
}

func load() string {
	data, _ := os.ReadFile("/proc/loadavg") // only a note beside the figures
	first, _, _ := strings.Cut(string(data), " ")
	return first
}
