package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// unlimited is a limit on requests that no trial reaches.
const unlimited = 6_000_000

// lab is one trial of one contender.
type lab struct {
	*harness
	workload
	contender contender
	workers   int
	crowded   bool
}

// setting is a contender that is ready to audit.
type setting struct {
	*testbed.Bed
	entry
	repo string
	// held counts the calls that were kept back, until release.
	held    atomic.Int64
	release func()
}

// set prepares an audit of the files. The replies to calls that match hold, if given, are kept back.
// A brain in the options replaces the contender's.
func (l *lab) set(files map[string]string, agents int, options sim.Options, hold func(sim.Conversation) bool) *setting {
	released := make(chan struct{})
	s := &setting{Bed: testbed.New(l.harness, options), release: sync.OnceFunc(func() { close(released) })}
	l.Cleanup(s.release)
	s.repo = s.Repo("target", files)
	s.entry = l.contender.prepare(s.Bed, job{repo: s.repo, files: len(files), agents: agents, workers: l.workers, turns: l.turns, crowded: l.crowded})
	if options.Brain != nil {
		s.brain = options.Brain
	}
	s.Sim.Update(func(o *sim.Options) {
		o.Latency, o.Brain = l.latency, func(c sim.Conversation) sim.Answer {
			if hold != nil && hold(c) {
				s.held.Add(1)
				<-released
			}
			return s.brain(c)
		}
	})
	return s
}

// wait returns how the audit ended, however long that takes.
func (a audit) wait() testbed.Result {
	<-a.command.Done()
	return a.command.Wait()
}

// finish waits for a complete audit.
func (s *setting) finish(a audit) sim.Stats {
	a.wait().Expect(0)
	return s.Sim.Stats()
}

// awaitHeld returns once n calls are held, or some are and no call has come for the quiet time.
func (s *setting) awaitHeld(a audit, n int, quiet time.Duration) int64 {
	requests, changed := int64(0), time.Now()
	for held := int64(0); held < int64(n) && (held == 0 || time.Since(changed) < quiet); held = s.held.Load() {
		select {
		case <-a.command.Done():
			s.T.Fatalf("the audit ended with %d calls held:\n%s", held, a.command.Stderr())
		case <-time.After(50 * time.Millisecond):
		}
		if now := s.Sim.Stats().Requests; now != requests {
			requests, changed = now, time.Now()
		}
	}
	return s.held.Load()
}

func (a audit) kill() {
	for _, worker := range a.workers {
		worker.Signal(os.Kill)
	}
	a.command.Kill()
	for _, worker := range a.workers {
		<-worker.Done()
	}
}

// stop lets the workers end in good order.
func (a audit) stop() {
	for _, worker := range a.workers {
		worker.Signal(syscall.SIGTERM)
		<-worker.Done()
	}
}

// workerCPU stops the workers, and returns their user and system time since they started.
func (a audit) workerCPU() (total time.Duration) {
	a.stop()
	for _, worker := range a.workers {
		total += worker.Cmd.ProcessState.UserTime() + worker.Cmd.ProcessState.SystemTime()
	}
	return total
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMiB is the most resident memory that the workers have had so far.
func (l *lab) peakMiB(a audit) (total float64) {
	for _, worker := range a.workers {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", worker.Cmd.Process.Pid))
		l.must(err)
		kib, err := strconv.Atoi(string(highWater.FindSubmatch(status)[1]))
		l.must(err)
		total += float64(kib) / 1024
	}
	return total
}
