package dispatch

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/governor"
	"github.com/auditfleet/auditfleet/internal/queue"
)

// shortestPark keeps a Park with no duration from becoming a busy loop.
const shortestPark = time.Second

var errNoInstance = fmt.Errorf("%w: it names no worker instance", queue.ErrRefused)

func fenceOf(f queue.Fence) catalog.Fence {
	return catalog.Fence{Run: f.Run, Task: f.Task, Epoch: f.Epoch}
}

func (l *leader) claim(r queue.ClaimRequest) (queue.ClaimReply, error) {
	if r.Instance == "" {
		return queue.ClaimReply{}, errNoInstance
	}
	lease, err := l.cfg.Catalog.Claim(l.ctx, catalog.Offer{Run: r.Run, Task: r.Task, Pool: string(r.Pool)}, catalog.Holder(r.Holder))
	if lease == nil {
		return queue.ClaimReply{}, err
	}
	return queue.ClaimReply{Lease: &queue.Lease{
		Run: lease.Run, Task: lease.Task, Epoch: lease.Epoch, Team: lease.Team,
		Endpoint: lease.Endpoint, Interactive: lease.Origin == catalog.FromPerson,
	}}, nil
}

func (l *leader) end(r queue.EndRequest) (struct{}, error) {
	for _, call := range r.Unused {
		l.withdraw(call)
	}
	l.dropCalls(func(h queue.Holder) bool { return h == r.Holder })
	ending := endingOf(r)
	ending.Fence, ending.Unused = fenceOf(r.Fence), r.Unused
	return struct{}{}, l.endLeases(ending)
}

func endingOf(r queue.EndRequest) catalog.Ending {
	switch {
	case r.Done != nil:
		return catalog.Ending{Outcome: catalog.Finished}
	case r.Release != nil:
		return catalog.Ending{Outcome: catalog.Released, Reason: r.Release.Reason}
	case r.Park != nil:
		return catalog.Ending{Outcome: catalog.SetAside, Reason: r.Park.Reason, For: max(r.Park.For, shortestPark)}
	case r.Halt != nil:
		known := []queue.HaltCode{queue.KeyRejected, queue.ModelUnavailable, queue.ProviderUnreachable, queue.PolicyBlock}
		if !slices.Contains(known, r.Halt.Code) {
			return catalog.Ending{Outcome: catalog.Lost, Reason: fmt.Sprintf("its worker gave the unknown halt code %q", r.Halt.Code)}
		}
		return catalog.Ending{Outcome: catalog.Stopped, Reason: r.Halt.Reason, Halt: catalog.Halt(r.Halt.Code)}
	case r.Crashed:
		return catalog.Ending{Outcome: catalog.Lost, Reason: "it crashed on worker " + r.Worker}
	}
	return catalog.Ending{Outcome: catalog.HandedBack}
}

func (l *leader) endLeases(endings ...catalog.Ending) error {
	if len(endings) == 0 {
		return nil
	}
	ended, err := l.cfg.Catalog.End(l.ctx, endings...)
	for _, e := range ended {
		switch e.Outcome {
		case catalog.SetAside:
			// The hold now owns the wait. A pause left in the governor would outlast an early wake.
			l.governor.Resume(governor.Key{Account: e.Account, Model: e.Model})
		case catalog.Lost:
			l.cfg.Logger.Info("took back a task", "run", e.Run, "task", e.Task, "epoch", e.Epoch, "reason", e.Reason)
		}
		if observe := l.cfg.Observer.Ended; observe != nil {
			observe(e)
		}
	}
	return err
}

// beat compares what a worker holds with what the catalog says that it holds. The worker loses
// what only it lists, and the catalog takes back what only it lists.
func (l *leader) beat(beat queue.Beat) (queue.BeatReply, error) {
	reply := queue.BeatReply{Every: l.pace}
	if beat.Instance == "" {
		return reply, errNoInstance
	}
	if greeted := l.roster.hear(beat); !greeted {
		if err := l.supersede(beat); err != nil {
			return reply, err
		}
		l.roster.greet(beat.Instance)
		signal(l.kick)
	}
	held, err := l.cfg.Catalog.Leases(l.ctx, beat.Instance)
	if err != nil {
		return reply, err
	}
	listed := map[int64]bool{}
	for _, claim := range beat.Leases {
		listed[claim] = true
	}
	dropped := func(claim int64) bool { return claim < beat.Decided && !listed[claim] }
	l.dropCalls(func(h queue.Holder) bool { return h.Instance == beat.Instance && dropped(h.Claim) })

	outcome := catalog.Lost
	if beat.Draining {
		outcome = catalog.HandedBack
	}
	var endings []catalog.Ending
	stale := maps.Clone(listed)
	for _, lease := range held {
		delete(stale, lease.Claim)
		if dropped(lease.Claim) {
			endings = append(endings, catalog.Ending{Fence: lease.Fence, Outcome: outcome, Reason: "worker " + beat.Worker + " dropped it"})
		}
	}
	reply.Stale = slices.Sorted(maps.Keys(stale))
	return reply, l.endLeases(endings...)
}

// supersede takes back the leases of earlier processes of a worker that has started again.
func (l *leader) supersede(beat queue.Beat) error {
	holders, err := l.cfg.Catalog.Holders(l.ctx)
	if err != nil {
		return err
	}
	for _, holder := range holders {
		if holder.Worker == beat.Worker && holder.Instance < beat.Instance {
			if err := l.takeBack(holder.Instance, "was restarted"); err != nil {
				return err
			}
		}
	}
	return nil
}

// expire takes back the leases of workers that have been silent for a lease timeout.
func (l *leader) expire() error {
	holders, err := l.cfg.Catalog.Holders(l.ctx)
	if err != nil {
		return err
	}
	// Measured from the start of the tick, so that a stall since then counts against nobody.
	since := l.lastTick.Add(-l.cfg.LeaseTimeout)
	silent := l.roster.silent(holders, since)
	if l.listening.After(since) {
		return nil
	}
	for _, instance := range silent {
		if err := l.takeBack(instance, "fell silent"); err != nil {
			return err
		}
		l.roster.forget(instance)
	}
	return nil
}

func (l *leader) takeBack(instance, why string) error {
	l.dropCalls(func(h queue.Holder) bool { return h.Instance == instance })
	held, err := l.cfg.Catalog.Leases(l.ctx, instance)
	if err != nil {
		return err
	}
	endings := make([]catalog.Ending, len(held))
	for i, lease := range held {
		endings[i] = catalog.Ending{Fence: lease.Fence, Outcome: catalog.Lost, Reason: "worker " + lease.Worker + " " + why}
	}
	return l.endLeases(endings...)
}
