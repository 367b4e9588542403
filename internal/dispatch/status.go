package dispatch

import (
	"context"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/governor"
	"github.com/auditfleet/auditfleet/internal/queue"
)

// statusWait bounds the wait for a leader that is connected but does not answer.
const statusWait = 2 * time.Second

// Status is the state of the fleet.
type Status struct {
	// Leader is empty while no leader answers. Workers and Governor are then unknown.
	Leader   string            `json:"leader"`
	Workers  []WorkerStatus    `json:"workers"`
	Governor []governor.Status `json:"governor"`

	Queue catalog.Depth `json:"queue"`
	// OldestAge is how long the oldest task that could run has waited for a worker.
	OldestAge time.Duration  `json:"oldest_age"`
	Holds     []catalog.Hold `json:"holds"`
}

// WorkerStatus is a live worker, as of its last beat.
type WorkerStatus struct {
	Name           string    `json:"name"`
	Slots          int       `json:"slots"`
	Busy           int       `json:"busy"`
	Sandbox        bool      `json:"sandbox"`
	SandboxMissing string    `json:"sandbox_missing,omitempty"`
	Capabilities   []string  `json:"capabilities,omitempty"`
	Draining       bool      `json:"draining,omitempty"`
	Heard          time.Time `json:"heard"`
}

// Status works on any coordinator. It fails only when the catalog does.
func (d *Dispatcher) Status(ctx context.Context) (Status, error) {
	asking, cancel := context.WithTimeout(ctx, statusWait)
	defer cancel()
	status, err := queue.Request[Status](asking, d.cfg.Conn, queue.SubjectStatus, struct{}{})
	if err != nil {
		status = Status{}
	}
	if status.Queue, err = d.cfg.Catalog.Depth(ctx); err != nil {
		return status, err
	}
	if !status.Queue.Oldest.IsZero() {
		status.OldestAge = time.Since(status.Queue.Oldest.Time)
	}
	status.Holds, err = d.cfg.Catalog.Holds(ctx)
	return status, err
}

func (l *leader) status(struct{}) (Status, error) {
	return Status{Leader: l.name, Workers: l.roster.status(), Governor: l.governor.Status()}, nil
}
