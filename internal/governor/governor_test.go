package governor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/auditfleet/auditfleet/internal/governor"
	"github.com/auditfleet/auditfleet/internal/model"
)

var (
	onePerSecond = model.Limits{Requests: 60}
	plenty       = model.Limits{Requests: 1e6}
	answered     = governor.Outcome{Usage: model.Usage{Input: 10, Output: 10}}
)

// fleet records the order in which calls are let go.
type fleet struct {
	*governor.Governor
	t       *testing.T
	mu      sync.Mutex
	granted []string
}

func withFleet(t *testing.T, test func(*testing.T, *fleet)) {
	synctest.Test(t, func(t *testing.T) { test(t, &fleet{Governor: governor.New(), t: t}) })
}

func (f *fleet) ask(id string, ask governor.Ask) {
	go func() {
		if f.Wait(f.t.Context(), id, ask) == nil {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.granted = append(f.granted, id)
		}
	}()
	synctest.Wait()
}

// after lets time pass, and returns the calls granted since it was last called.
func (f *fleet) after(d time.Duration) []string {
	time.Sleep(d)
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	granted := f.granted
	f.granted = nil
	return granted
}

func (f *fleet) want(d time.Duration, ids ...string) {
	f.t.Helper()
	if got := f.after(d); !slices.Equal(got, ids) {
		f.t.Fatalf("granted %v, want %v", got, ids)
	}
}

func (f *fleet) wantCount(d time.Duration, n int) {
	f.t.Helper()
	if got := f.after(d); len(got) != n {
		f.t.Fatalf("granted %v, want %d calls", got, n)
	}
}

func TestOrder(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		f.ask("first", governor.Ask{Configured: onePerSecond})
		f.ask("sweep", governor.Ask{})
		f.ask("asked before", governor.Ask{Since: time.Now().Add(-time.Hour)})
		f.ask("urgent", governor.Ask{Urgent: true})
		f.ask("running", governor.Ask{Running: true})
		f.ask("running urgent", governor.Ask{Running: true, Urgent: true})
		f.ask("other model", governor.Ask{Key: governor.Key{Model: "other"}})
		f.want(time.Minute, "first", "other model", "running urgent", "running", "urgent", "asked before", "sweep")
	})
}

func TestTeamsShareByWeight(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		for _, team := range []governor.Ask{{Team: "light"}, {Team: "heavy", Weight: 3}} {
			team.Configured = onePerSecond
			for i := range 100 {
				f.ask(fmt.Sprint(team.Team, i), team)
			}
		}
		granted := strings.Join(f.after(80*time.Second), " ")
		if light, heavy := strings.Count(granted, "light"), strings.Count(granted, "heavy"); light < 19 || light > 21 || heavy < 58 {
			t.Errorf("light got %d calls and heavy %d, want about 20 and 60", light, heavy)
		}
	})
}

func TestALargeCallIsNotStarvedBySmallOnes(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		limits := model.Limits{InputTokens: 60_000}
		f.ask("first", governor.Ask{Configured: limits, Prompt: 400})
		f.ask("large", governor.Ask{Prompt: 200_000})
		for i := range 500 {
			f.ask(fmt.Sprint(i), governor.Ask{Prompt: 100, Running: true})
		}
		if !slices.Contains(f.after(10*time.Second), "large") {
			t.Error("the large call is still waiting")
		}
	})
}

func TestColdPrefix(t *testing.T) {
	ask := governor.Ask{Provider: "anthropic", Configured: plenty, Prefix: "p"}
	for name, test := range map[string]func(*fleet){
		"the rest go once the first has started": func(f *fleet) { f.Started("a"); f.wantCount(0, 3) },
		"or is done":                             func(f *fleet) { f.Done("a", answered); f.wantCount(0, 3) },
		"the next leads after a failure":         func(f *fleet) { f.Done("a", governor.Outcome{}); f.want(time.Second, "b") },
		"or a cancellation":                      func(f *fleet) { f.Cancel("b"); f.Cancel("a"); f.want(time.Second, "c") },
		"silence ends":                           func(f *fleet) { f.want(30*time.Second, "b"); f.wantCount(30*time.Second, 2) },
		"other prefixes pass":                    func(f *fleet) { f.ask("x", governor.Ask{Prefix: "q"}); f.want(0, "x") },
		"it cools again": func(f *fleet) {
			f.Started("a")
			f.wantCount(5*time.Minute, 3)
			f.ask("e", ask)
			f.ask("f", ask)
			f.want(time.Second, "e")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(_ *testing.T, f *fleet) {
				for _, id := range []string{"a", "b", "c", "d"} {
					f.ask(id, ask)
				}
				f.want(time.Second, "a")
				test(f)
			})
		})
	}
}

func TestCancelRefunds(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		f.ask("a", governor.Ask{Configured: onePerSecond})
		f.ask("b", governor.Ask{})
		f.want(0, "a")
		f.Cancel("a")
		f.want(0, "b")
	})
}

func TestLongPause(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.ask("a", governor.Ask{})
		f.Done("a", governor.Outcome{Throttled: true, RetryAfter: 5 * time.Hour})
		until := time.Now().Add(5 * time.Hour)
		f.ask("b", governor.Ask{})
		s := f.Status()[0]
		if !s.PausedUntil.Equal(until) || !f.PausedUntil(s.Key).Equal(until) || s.Waiting != 1 || s.InFlight != 0 || s.Throttled != 1 {
			t.Errorf("status = %+v", s)
		}
		f.want(5*time.Hour-time.Second, "a")
		f.want(time.Second, "b")

		f.Done("b", governor.Outcome{Throttled: true, RetryAfter: time.Hour})
		f.ask("c", governor.Ask{})
		f.want(time.Minute)
		f.Resume(s.Key)
		f.want(0, "c")
	})
}

func TestOnlyAStreakOfOverloadsPauses(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		for n := 1; n <= 5; n++ {
			f.ask("a", governor.Ask{Configured: plenty})
			f.Done("a", governor.Outcome{Overloaded: true})
			if paused := !f.PausedUntil(governor.Key{}).IsZero(); paused != (n == 5) {
				t.Errorf("after %d overloads, paused = %v", n, paused)
			}
		}
	})
}

func TestRampSlowerPacesBelowTheKnownLimit(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		for i := range 20 {
			f.ask(fmt.Sprint("early", i), governor.Ask{Configured: plenty})
		}
		f.Done("early19", governor.Outcome{RampSlower: true, RetryAfter: time.Second})
		f.wantCount(0, 20)
		for i := range 100 {
			f.ask(fmt.Sprint(i), governor.Ask{})
		}
		if n := len(f.after(2 * time.Second)); n == 0 || n > 15 {
			t.Errorf("%d calls went in the second after the pause, want about 10", n)
		}
	})
}

func TestNothingIsLeftBehind(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.Started("unknown")
		f.Cancel("unknown")
		f.Done("unknown", answered)
		f.ask("never reported", governor.Ask{Configured: onePerSecond})

		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := f.Wait(ctx, "impatient", governor.Ask{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error = %v", err)
		}
		time.AfterFunc(time.Millisecond, func() { f.ask("twice", governor.Ask{}) })
		if err := f.Wait(t.Context(), "twice", governor.Ask{}); !errors.Is(err, governor.ErrSuperseded) {
			t.Errorf("error = %v", err)
		}
		f.want(time.Hour, "never reported", "twice")
		if s := f.Status()[0]; s.Waiting != 0 || s.InFlight != 0 {
			t.Errorf("status = %+v", s)
		}
	})
}

func TestTheLowerLimitApplies(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.ask("a", governor.Ask{Configured: model.Limits{Requests: 60, Tokens: 9000}})
		learned := model.Limits{Requests: 600, Tokens: 5000, InputTokens: 4000}
		f.Done("a", governor.Outcome{Rate: model.RateInfo{Limit: learned, Remaining: learned}})
		if got, want := f.Status()[0].Limits, (model.Limits{Requests: 60, Tokens: 5000, InputTokens: 4000}); got != want {
			t.Errorf("limits = %+v, want %+v", got, want)
		}
	})
}

// BenchmarkQueue measures one call joining and leaving a long queue.
func BenchmarkQueue(b *testing.B) {
	for _, n := range []int{100, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			g, ask := governor.New(), governor.Ask{Configured: model.Limits{Requests: 1}}
			for i := range n {
				go func() {
					_ = g.Wait(b.Context(), fmt.Sprint(i), governor.Ask{Configured: ask.Configured, Team: fmt.Sprint(i % 50)})
				}()
			}
			for s := g.Status(); len(s) == 0 || s[0].Waiting < n-1; s = g.Status() {
				time.Sleep(time.Millisecond)
			}
			for b.Loop() {
				ctx, cancel := context.WithCancel(b.Context())
				go cancel() // runs once Wait blocks
				_ = g.Wait(ctx, "one more", ask)
			}
		})
	}
}
