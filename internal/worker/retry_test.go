package worker

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/queue"
	"github.com/auditfleet/auditfleet/internal/task"
)

func TestEveryFailureEndsInItsOwnWay(t *testing.T) {
	const why = "the provider's words"
	halt := func(code queue.HaltCode) error { return interruption{queue.Halt{Code: code, Reason: why}} }
	park := func(d time.Duration) error { return interruption{queue.Park{For: d, Reason: why}} }
	for name, c := range map[string]struct {
		failure  model.Error
		untried  bool
		attempts int
		want     error
	}{
		"wrong key":     {model.Error{Class: model.BadKey}, false, 1, halt(queue.KeyRejected)},
		"retired model": {model.Error{Class: model.UnknownModel}, false, 1, halt(queue.ModelUnavailable)},
		"policy block":  {model.Error{Class: model.PolicyBlock}, false, 1, halt(queue.PolicyBlock)},
		"bad request":   {model.Error{Class: model.BadRequest}, false, 1, &task.Failure{Code: task.BadRequest, Detail: why}},
		"spend cap":     {model.Error{Class: model.OutOfMoney}, false, 1, park(spendCapPause)},
		"usage window":  {model.Error{Class: model.Throttled, RetryAfter: 5 * time.Hour}, false, 1, park(5 * time.Hour)},
		"outage":        {model.Error{Class: model.Overloaded}, true, maxFaults + 1, park(outagePause)},
		"lost network":  {model.Error{Class: model.Unreachable}, false, maxFaults + 1, park(outagePause)},
		"wrong address": {model.Error{Class: model.Unreachable}, true, maxUnreached, halt(queue.ProviderUnreachable)},
	} {
		c.failure.Message = why
		var tries retries
		for attempt := 1; attempt < c.attempts; attempt++ {
			if wait, err := tries.next(model.Reply{}, &c.failure, c.untried); err != nil || wait <= 0 || wait > maxBackoff {
				t.Errorf("%s: attempt %d gives %s and %#v", name, attempt, wait, err)
			}
		}
		if _, err := tries.next(model.Reply{}, &c.failure, c.untried); !reflect.DeepEqual(err, c.want) {
			t.Errorf("%s: ends with %#v, want %#v", name, err, c.want)
		}
	}
}

func TestAShortWaitIsKeptInFull(t *testing.T) {
	var tries retries
	if wait, err := tries.next(model.Reply{}, &model.Error{Class: model.Throttled, RetryAfter: time.Minute}, false); wait != time.Minute || err != nil {
		t.Errorf("waits %s, with %v", wait, err)
	}
}

func TestDiscardedRepliesAreBounded(t *testing.T) {
	var tries retries
	var failure *task.Failure
	for attempt := 1; attempt <= maxResends+1; attempt++ {
		if _, err := tries.next(model.Reply{Stop: model.StopResend}, nil, false); errors.As(err, &failure) != (attempt > maxResends) {
			t.Errorf("attempt %d gives %v", attempt, err)
		}
	}
}
