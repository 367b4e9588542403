package dispatch

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/queue"
)

// roster knows the worker processes, by instance.
type roster struct {
	mu      sync.Mutex
	members map[string]*member
}

type member struct {
	// beat is zero for a process that is known only by its leases.
	beat  queue.Beat
	heard time.Time
	// greeted is set once the leases of its earlier namesakes have been taken back.
	greeted bool
}

func (m *member) live() bool { return m.beat.Slots > 0 && !m.beat.Gone }

func newRoster() *roster { return &roster{members: map[string]*member{}} }

func (r *roster) member(instance string) *member {
	if r.members[instance] == nil {
		r.members[instance] = &member{heard: time.Now()}
	}
	return r.members[instance]
}

// hear notes a beat, and forgets the worker's earlier namesakes when it is new. A beat that was
// overtaken on its way cannot bring back a worker that has gone.
func (r *roster) hear(beat queue.Beat) (greeted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.member(beat.Instance)
	beat.Gone = beat.Gone || m.beat.Gone
	m.beat, m.heard = beat, time.Now()
	if !m.greeted {
		for instance, other := range r.members {
			if other.beat.Worker == beat.Worker && instance < beat.Instance {
				delete(r.members, instance)
			}
		}
	}
	return m.greeted
}

func (r *roster) greet(instance string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.member(instance).greeted = true
}

// silent returns the processes not heard since the given time. It first adds any holder that it
// does not know, whose silence counts from now.
func (r *roster) silent(holders []catalog.Holder, since time.Time) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, holder := range holders {
		r.member(holder.Instance)
	}
	var instances []string
	for instance, m := range r.members {
		if m.heard.Before(since) {
			instances = append(instances, instance)
		}
	}
	return instances
}

func (r *roster) forget(instance string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.members, instance)
}

// room returns how many more tasks each pool can take, and whether any worker that takes tasks has
// a sandbox.
func (r *roster) room(load catalog.Load) (room map[queue.Pool]int, sandboxes bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	room = map[queue.Pool]int{}
	for instance, m := range r.members {
		if m.live() && !m.beat.Draining {
			room[queue.PoolOf(m.beat.Sandbox)] += max(0, m.beat.Slots-load.Leased[instance])
			sandboxes = sandboxes || m.beat.Sandbox
		}
	}
	for pool := range room {
		room[pool] = max(0, room[pool]-load.Queued[string(pool)])
	}
	return room, sandboxes
}

func (r *roster) status() []WorkerStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	var workers []WorkerStatus
	for _, m := range r.members {
		if b := m.beat; m.live() {
			workers = append(workers, WorkerStatus{
				Name: b.Worker, Slots: b.Slots, Busy: len(b.Leases), Sandbox: b.Sandbox, SandboxMissing: b.SandboxMissing,
				Capabilities: b.Capabilities, Draining: b.Draining, Heard: m.heard,
			})
		}
	}
	slices.SortFunc(workers, func(a, b WorkerStatus) int { return cmp.Compare(a.Name, b.Name) })
	return workers
}
