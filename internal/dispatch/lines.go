package dispatch

import (
	"slices"
	"sync"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
)

// lines holds the calls that wait for reservations to settle, in one line for each budget. Only the
// head of a line tries again, so a settlement costs one transaction however many wait.
type lines struct {
	mu       sync.Mutex
	byBudget map[catalog.Budget][]*place
}

// place is one call's place in a line.
type place struct {
	run string
	// Running conversations stand ahead of new ones, so that the money that is left finishes tasks
	// rather than starts them.
	running bool
	since   time.Time
	budget  catalog.Budget
	// turn says to try again, and yield to give up the worker's slot.
	turn, yield chan struct{}
}

func newLines() *lines { return &lines{byBudget: map[catalog.Budget][]*place{}} }

func newPlace(run string, running bool) *place {
	return &place{run: run, running: running, since: time.Now(), turn: make(chan struct{}, 1), yield: make(chan struct{}, 1)}
}

// join puts p in the budget's line, unless it is there. A new head tries again at once, since a
// settlement may have come between its refusal and its joining.
func (l *lines) join(budget catalog.Budget, p *place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.budget == budget {
		return
	}
	l.remove(p)
	line := l.byBudget[budget]
	at := len(line)
	for p.running && at > 0 && !line[at-1].running {
		at--
	}
	p.budget, l.byBudget[budget] = budget, slices.Insert(line, at, p)
	if at == 0 {
		signal(p.turn)
	}
}

func (l *lines) leave(p *place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(p)
}

func (l *lines) remove(p *place) {
	line := slices.DeleteFunc(l.byBudget[p.budget], func(other *place) bool { return other == p })
	if len(line) == 0 {
		delete(l.byBudget, p.budget)
		return
	}
	l.byBudget[p.budget] = line
	signal(line[0].turn)
}

func (l *lines) nudge(budgets []catalog.Budget) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, budget := range budgets {
		if line := l.byBudget[budget]; len(line) > 0 {
			signal(line[0].turn)
		}
	}
}

// review lets every head try again, for money that came free without a settlement: a cap was
// raised, or a lease was lost. It returns the new conversations that have waited since before the
// given time.
func (l *lines) review(before time.Time) (idle []*place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.byBudget {
		signal(line[0].turn)
		for _, p := range line[1:] {
			if !p.running && p.since.Before(before) {
				idle = append(idle, p)
			}
		}
	}
	return idle
}

// reviewLines frees the slots of tasks that have only waited for money, if another run could use
// them. Otherwise a team near the end of its quota would fill the fleet with idle tasks.
func (l *leader) reviewLines() error {
	idle := l.lines.review(time.Now().Add(-l.pace))
	if len(idle) == 0 {
		return nil
	}
	ready, err := l.cfg.Catalog.ReadyRuns(l.ctx)
	for _, p := range idle {
		if slices.ContainsFunc(ready, func(run catalog.ReadyRun) bool { return run.ID != p.run }) {
			signal(p.yield)
		}
	}
	return err
}
