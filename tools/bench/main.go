// Command bench measures auditors through their real programs, against the model simulator, and
// prints a Markdown table with a column for each. Its figures are about cost and throughput, and say
// nothing of detection. It needs Linux, and SeaweedFS's weed on the PATH.
//
// With -deepsec it measures deepsec 2.3.9 too, and needs node (22 or later), unshare and ip on the
// PATH. The whole benchmark then runs in a network namespace that has only loopback, so run
// `go mod download` first.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// workload is what every contender is asked to do.
type workload struct {
	repo                        string
	files, turns, agents, crowd int
	latency                     time.Duration
	rpm, tpm                    int64
}

func main() {
	var w workload
	flag.StringVar(&w.repo, "repo", "", "take source files from this `folder` (default: generate them)")
	flag.IntVar(&w.files, "files", 905, "source files to audit")
	flag.IntVar(&w.turns, "turns", 8, "turns that each task takes")
	flag.IntVar(&w.agents, "agents", 64, "agents at once, over all workers")
	flag.IntVar(&w.crowd, "crowd", 1000, "agents at once in the crowd trial")
	flag.DurationVar(&w.latency, "latency", 20*time.Millisecond, "how long the model takes to answer")
	flag.Int64Var(&w.rpm, "rpm", 600, "the limit on requests a minute")
	flag.Int64Var(&w.tpm, "tpm", 2_000_000, "the limit on uncached input tokens a minute")
	only := flag.String("only", "", "run the trials whose names match this `regexp`")
	program := flag.String("deepsec", "", "also measure deepsec, whose program is at this `path`")
	alone := flag.String("contender", "", "measure only the contender of this `name`")
	flag.Parse()
	contenders, err := field(*program, *alone)
	if err == nil {
		err = run(w, *only, contenders)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// field returns the contenders that the flags ask for.
func field(deepsecProgram, alone string) ([]contender, error) {
	all := []contender{auditfleet{}}
	if deepsecProgram != "" {
		d, err := newDeepsec(deepsecProgram)
		if err != nil {
			return nil, err
		}
		all = append(all, d)
	}
	if all = slices.DeleteFunc(all, func(c contender) bool { return alone != "" && c.name() != alone }); len(all) == 0 {
		return nil, errors.New("-contender must be auditfleet, or deepsec together with -deepsec")
	}
	return all, nil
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

// report prints a trial's rows. A contender that it cannot measure has the reason in each of them.
func report(t trial, w workload, contenders []contender) error {
	columns, reasons := make([][]figure, len(contenders)), make([]unavailable, len(contenders))
	rows := []figure{{measure: "Every measure"}}
	for i, c := range contenders {
		err := within(func(h *harness) {
			columns[i] = t.measure(&lab{harness: h, workload: w, contender: c, workers: t.workers})
		})
		if err == nil {
			columns[i] = append(columns[i], figure{"Load average afterwards", load()})
			rows = columns[i]
		} else if !errors.As(err, &reasons[i]) {
			return fmt.Errorf("%s: %w", c.name(), err)
		}
	}
	for row, f := range rows {
		fmt.Printf("| %s | %s |", t.name, f.measure)
		for i, column := range columns {
			if reasons[i] != "" {
				fmt.Printf(" %v |", reasons[i])
			} else {
				fmt.Printf(" %s |", column[row].value)
			}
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
