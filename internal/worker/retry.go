package worker

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/queue"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	// longWait is where a wait stops being worth a worker's slot. Limits by the minute end within it.
	longWait = 90 * time.Second

	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// maxFaults in a row, about two minutes of them, are an outage.
	maxFaults = 12
	// maxUnreached attempts tell a person that the address is wrong.
	maxUnreached = 3
	maxResends   = 8

	outagePause   = 5 * time.Minute
	spendCapPause = time.Hour
)

// retries counts the failed attempts at one turn.
type retries struct{ faults, resends int }

// next returns how long to wait before the call is tried again, or why it is not. Failure is nil for
// a reply that had to be discarded. Untried says that a person is waiting for an endpoint that has
// never answered.
func (r *retries) next(reply model.Reply, failure *model.Error, untried bool) (time.Duration, error) {
	if failure == nil {
		if r.resends++; r.resends > maxResends {
			return 0, &task.Failure{Code: task.NoResult, Detail: fmt.Sprintf("the model kept stopping with %q", reply.Reason)}
		}
		return 0, nil
	}
	halt := func(code queue.HaltCode) error { return interruption{queue.Halt{Code: code, Reason: failure.Message}} }
	park := func(d time.Duration) error { return interruption{queue.Park{For: d, Reason: failure.Message}} }
	switch r.faults++; {
	case failure.Class == model.BadKey:
		return 0, halt(queue.KeyRejected)
	case failure.Class == model.UnknownModel:
		return 0, halt(queue.ModelUnavailable)
	case failure.Class == model.PolicyBlock:
		return 0, halt(queue.PolicyBlock)
	case failure.Class == model.OutOfMoney:
		return 0, park(cmp.Or(failure.RetryAfter, spendCapPause))
	case !failure.Class.Transient():
		return 0, &task.Failure{Code: task.BadRequest, Detail: failure.Message}
	case failure.RetryAfter > longWait:
		return 0, park(failure.RetryAfter)
	case failure.Class == model.Unreachable && untried && r.faults >= maxUnreached:
		return 0, halt(queue.ProviderUnreachable)
	case r.faults > maxFaults:
		return 0, park(outagePause)
	}
	backoff := min(maxBackoff, firstBackoff<<(r.faults-1))
	return max(failure.RetryAfter, backoff/2+rand.N(backoff/2)), nil
}
