package agent

import (
	"context"
	"errors"

	"github.com/auditfleet/auditfleet/internal/sandbox"
	"github.com/auditfleet/auditfleet/internal/task"
)

// trials returns a runner that gives each trial a fresh sandbox.
func (a *agent) trials(ctx context.Context) task.Runner {
	return func(t task.Trial) (task.TrialReceipt, error) {
		r, changed, err := a.Sandbox.Once(ctx, a.Source, command(t.Script, t.Scratch), sandbox.Overrides{Write: t.Source})
		if errors.Is(err, sandbox.ErrInvalid) {
			err = task.TurnedDown(err.Error())
		}
		return task.TrialReceipt{Exit: r.Exit, Stopped: r.Stopped, Output: r.Output, Truncated: r.Truncated, Changed: changed}, err
	}
}

// provable fails a fixer, before it is paid for, if no patch of its could be checked on this worker.
func (a *agent) provable(ctx context.Context) error {
	if a.spec.Assignment.Role != task.Fixer {
		return nil
	}
	if missing := Unavailable(a.Sandbox); missing != "" {
		return &task.Failure{Code: task.Unprovable, Detail: "the worker has no sandbox (" + missing + ")"}
	}
	flaw := a.spec.Assignment.Flaw
	receipt, err := a.trials(ctx)(flaw.Before())
	if errors.As(err, new(task.TurnedDown)) || err == nil && !flaw.ShownBy(receipt) {
		return &task.Failure{Code: task.Unprovable,
			Detail: "the finding's own check does not show the flaw on this worker; `coordinator findings reproduce` shows what it prints"}
	}
	return err
}

// try puts a submitted repair through its trials, and their receipts on the result. It returns why
// the repair is turned down.
func (a *agent) try(ctx context.Context, result *task.Result) ([]string, error) {
	if result.Repair == nil || !result.Repair.Fixed {
		return nil, nil
	}
	if Unavailable(a.Sandbox) != "" {
		return nil, a.provable(ctx)
	}
	tried, err := task.Try(a.spec.Assignment.Flaw, a.Snapshot, result.Repair, a.trials(ctx))
	var why task.TurnedDown
	if errors.As(err, &why) {
		return []string{string(why)}, nil
	}
	result.Trials = tried.Receipts
	return nil, err
}
