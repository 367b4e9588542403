package dispatch

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/queue"
)

const (
	// maxOffers bounds one transaction, so that admissions do not wait long behind it.
	maxOffers = 256
	// rollCallWait is how long sandboxed workers get to answer a roll call, before their tasks go
	// to workers without a sandbox.
	rollCallWait = time.Second
)

// offer publishes as many tasks as live workers have room for. Keeping the queue that short is
// what lets a person's request overtake a sweep.
func (l *leader) offer() error {
	load, err := l.cfg.Catalog.Load(l.ctx)
	if err != nil {
		return err
	}
	policy := l.cfg.Policy()
	p := picker{policy: policy, load: load, ready: func(run string, plainOnly bool, limit int) ([]catalog.ReadyTask, error) {
		return l.cfg.Catalog.ReadyTasks(l.ctx, run, plainOnly, limit)
	}}
	p.room, p.sandboxes = l.roster.room(load)
	p.sandboxes = p.sandboxes || time.Since(l.listening) < min(rollCallWait, l.pace)
	if p.left() == 0 {
		return nil
	}
	runs, err := l.cfg.Catalog.ReadyRuns(l.ctx)
	if err != nil {
		return err
	}
	offers, err := p.pick(runs)
	if err != nil || len(offers) == 0 {
		return err
	}
	if offers, err = l.cfg.Catalog.Queue(l.ctx, offers, policy.Quotas); err != nil {
		return err
	}
	return l.publish(offers)
}

// publish waits for no acknowledgement: an offer that is lost at any point is recalled alike.
func (l *leader) publish(offers []catalog.Offer) error {
	for _, offer := range offers {
		data, err := json.Marshal(queue.Offer{Run: offer.Run, Task: offer.Task})
		if err == nil {
			err = l.cfg.Conn.Publish(queue.Pool(offer.Pool).Subject(), data)
		}
		if err != nil {
			return err
		}
		signal(l.kick) // there may be room for more
	}
	return nil
}

// picker chooses the next tasks: people's before sweeps', then those of the team with the fewest
// agents for its weight, then those of its oldest run, by rank.
type picker struct {
	policy Policy
	load   catalog.Load
	room   map[queue.Pool]int
	// sandboxes is set while a task that wants a sandbox must wait for one.
	sandboxes bool
	ready     func(run string, plainOnly bool, limit int) ([]catalog.ReadyTask, error)
}

// lane holds a team's ready runs of one origin, oldest first.
type lane struct {
	team   string
	origin catalog.Origin
	runs   []string
	// run is the one being served, and tasks are what is left of those read from it.
	run   string
	tasks []catalog.ReadyTask
}

func (p *picker) left() int { return p.room[queue.Plain] + p.room[queue.Sandboxed] }

func (p *picker) pick(runs []catalog.ReadyRun) ([]catalog.Offer, error) {
	var offers []catalog.Offer
	lanes := lanesOf(runs)
	for len(lanes) > 0 && p.left() > 0 && len(offers) < maxOffers {
		first := slices.MinFunc(lanes, p.compare)
		offer, ok, err := p.next(first)
		if err != nil {
			return nil, err
		}
		if !ok {
			lanes = slices.DeleteFunc(lanes, func(l *lane) bool { return l == first })
			continue
		}
		offers = append(offers, offer)
	}
	return offers, nil
}

// lanesOf orders lanes by their oldest run, which settles ties between them.
func lanesOf(runs []catalog.ReadyRun) []*lane {
	var lanes []*lane
	index := map[catalog.ReadyRun]*lane{}
	for _, run := range runs {
		key := catalog.ReadyRun{Team: run.Team, Origin: run.Origin}
		if index[key] == nil {
			index[key] = &lane{team: run.Team, origin: run.Origin}
			lanes = append(lanes, index[key])
		}
		index[key].runs = append(index[key].runs, run.ID)
	}
	return lanes
}

func (p *picker) compare(a, b *lane) int {
	if a.origin != b.origin {
		if a.origin == catalog.FromPerson {
			return -1
		}
		return 1
	}
	return cmp.Compare(p.load.Teams[a.team]*p.policy.weight(b.team), p.load.Teams[b.team]*p.policy.weight(a.team))
}

// next takes the lane's first task that has a place, and counts it.
func (p *picker) next(l *lane) (catalog.Offer, bool, error) {
	if !p.load.Allows(p.policy.Quotas, l.team, l.origin) {
		return catalog.Offer{}, false, nil
	}
	for len(l.tasks) > 0 || len(l.runs) > 0 {
		if len(l.tasks) == 0 {
			var err error
			l.run, l.runs = l.runs[0], l.runs[1:]
			_, sandboxFits := p.place(true)
			if l.tasks, err = p.ready(l.run, !sandboxFits, min(p.left(), maxOffers)); err != nil {
				return catalog.Offer{}, false, err
			}
			continue
		}
		task := l.tasks[0]
		l.tasks = l.tasks[1:]
		if pool, ok := p.place(task.WantsSandbox); ok {
			p.room[pool]--
			p.load.AddAgents(l.team, l.origin, 1)
			return catalog.Offer{Run: l.run, Task: task.ID, Pool: string(pool)}, true, nil
		}
	}
	return catalog.Offer{}, false, nil
}

// place leaves sandboxed workers to the tasks that want them for as long as others have room.
func (p *picker) place(wantsSandbox bool) (queue.Pool, bool) {
	pool := queue.PoolOf(wantsSandbox && p.sandboxes || p.room[queue.Plain] == 0)
	return pool, p.room[pool] > 0
}
