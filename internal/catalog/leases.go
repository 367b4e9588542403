package catalog

import (
	"context"
	"errors"

	"github.com/auditfleet/auditfleet/internal/model"
)

// Fence names one lease of a task.
type Fence struct {
	Run   string `db:"run_id"`
	Task  string `db:"id"`
	Epoch int64
}

// Holder names one claim by one worker process.
type Holder struct {
	Worker, Instance string
	Claim            int64
}

// Lease is a task as its holder needs to know it.
type Lease struct {
	Fence
	Role, Team string
	Origin     Origin
	Endpoint   model.Endpoint
}

func (s session) lease(task taskRow) (*Lease, error) {
	endpoint, err := s.endpoint(task.EndpointID)
	if err != nil {
		return nil, err
	}
	return &Lease{Fence{task.Run, task.ID, task.Epoch}, task.Role, task.Team, task.Origin, endpoint}, nil
}

// Claim leases an offered task under a new epoch, or returns nil if it is not on offer to that
// pool. A holder that claims again gets the same lease.
func (c *Catalog) Claim(ctx context.Context, offer Offer, holder Holder) (*Lease, error) {
	var lease *Lease
	err := c.tx(ctx, func(s session) error {
		task, err := s.task(offer.Run, offer.Task)
		switch {
		case errors.Is(err, ErrNotFound):
			return nil
		case err != nil:
			return err
		case task.State == Leased && task.Instance == holder.Instance && task.Claim == holder.Claim:
			lease, err = s.lease(task)
		case task.State == Queued && task.Pool == offer.Pool:
			lease, err = s.grant(task, holder)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return lease, nil
}

func (s session) grant(task taskRow, holder Holder) (*Lease, error) {
	_, stop, err := s.obstacle(task)
	if err != nil {
		return nil, err
	}
	if stop != nil {
		return nil, s.move(task.only(), *stop)
	}
	task.Epoch++
	err = s.exec(`UPDATE tasks SET state = 'leased', epoch = ?, worker = ?, instance = ?, claim = ?, since = ?
		WHERE run_id = ? AND id = ?`, task.Epoch, holder.Worker, holder.Instance, holder.Claim, now(), task.Run, task.ID)
	if err != nil {
		return nil, err
	}
	return s.lease(task)
}

// obstacle returns the status that a pause or a hold gives the task, or nil if it may go on.
func (s session) obstacle(task taskRow) (runFunds, *status, error) {
	run, err := s.runFunds(task.Run)
	if err != nil {
		return run, nil, err
	}
	if run.State != Running {
		return run, &status{state: Waiting}, nil
	}
	holds, err := s.holds()
	if held, ok := covering(holds, task.Account, task.Model); ok {
		return run, &held, err
	}
	return run, nil, err
}

// leased returns the task, and whether the fence is its present lease.
func (s session) leased(fence Fence) (taskRow, bool, error) {
	task, err := s.task(fence.Run, fence.Task)
	if errors.Is(err, ErrNotFound) {
		return task, false, nil
	}
	return task, err == nil && task.State == Leased && task.Epoch == fence.Epoch, err
}

// uphold reports whether a lease may make a call, and takes the task back if something is in its
// way.
func (s session) uphold(fence Fence) (taskRow, runFunds, bool, error) {
	task, ok, err := s.leased(fence)
	if !ok {
		return task, runFunds{}, false, err
	}
	run, stop, err := s.obstacle(task)
	if err == nil && stop != nil {
		return task, run, false, s.move(task.only(), *stop)
	}
	return task, run, err == nil, err
}

// Check returns the lease if it may make a call, money aside. Otherwise it returns nil, having
// taken the task back if a pause or a hold was in its way. It writes only then.
func (c *Catalog) Check(ctx context.Context, fence Fence) (*Lease, error) {
	s := c.read(ctx)
	task, ok, err := s.leased(fence)
	if !ok {
		return nil, err
	}
	_, stop, err := s.obstacle(task)
	if err == nil && stop != nil {
		err = c.tx(ctx, func(s session) (err error) {
			_, _, ok, err = s.uphold(fence)
			return err
		})
	}
	if err != nil || !ok {
		return nil, err
	}
	return s.lease(task)
}

// Held is a lease with its holder.
type Held struct {
	Fence
	Holder
}

// Leases returns the leases of one worker process.
func (c *Catalog) Leases(ctx context.Context, instance string) ([]Held, error) {
	var held []Held
	err := c.read(ctx).list(&held, `SELECT run_id, id, epoch, worker, instance, claim FROM tasks
		WHERE state = 'leased' AND instance = ?`, instance)
	return held, err
}

// Holders returns each worker process that has a lease, with no Claim.
func (c *Catalog) Holders(ctx context.Context) ([]Holder, error) {
	var holders []Holder
	err := c.read(ctx).list(&holders, `SELECT DISTINCT worker, instance FROM tasks WHERE state = 'leased'`)
	return holders, err
}
