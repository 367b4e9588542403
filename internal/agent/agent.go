// Package agent is the one loop that plays every role: it shows a model its task, runs the tools
// that the model calls, records what they returned, and accepts a submission only once it has
// passed the checks. A conversation is append-only, and can go on from any saved turn.
package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/sandbox"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	// maxTurns ends an agent that goes in circles. Careful work takes a quarter of it.
	maxTurns = 60
	// lastTurns before a limit, the agent is told to submit.
	lastTurns = 4
	// maxRejections is how often a submission goes back with its errors.
	maxRejections = 3
	// maxIdle is how many turns may call no tool, or be cut off.
	maxIdle = 2
)

// Job is one invocation, new or resumed.
type Job struct {
	Spec     *task.Spec
	Snapshot *snapshot.Snapshot
	Sandbox  *sandbox.Host
	Source   sandbox.Source
	Model    Model
	// Context is the size of the model's window, in tokens.
	Context int
	// Open returns the start of a new conversation, with or without the source pack.
	Open func(ctx context.Context, withPack bool) (Opening, error)
	// Opening and Saved are the conversation so far, if there is one.
	Opening Opening
	Saved   []Turn
}

// Model gets one usable reply, and has saved the turn with it before it returns. An error that is a
// *task.Failure ends the task. Any other interrupts it.
type Model interface {
	Call(ctx context.Context, request model.Request, size Size, turn Turn) (model.Reply, error)
}

// Turn is what must be saved of one call for another worker to go on from it.
type Turn struct {
	// Opening is set on the first turn of a conversation.
	Opening *Opening `json:"opening,omitempty"`
	// Results and Note answered the turn before, and Evidence is what those results showed.
	Results  []model.Result `json:"results,omitempty"`
	Note     string         `json:"note,omitempty"`
	Evidence task.Evidence  `json:"evidence,omitzero"`
	Tally    Tally          `json:"tally,omitzero"`
	Reply    model.Reply    `json:"reply"`
}

// Tally counts an agent's stumbles.
type Tally struct {
	Rejections int `json:"rejections,omitempty"`
	Idle       int `json:"idle,omitempty"`
	// Restarted is set once the conversation has overflowed and begun again without its pack.
	Restarted bool `json:"restarted,omitempty"`
}

type agent struct {
	Job
	conversation
	// spec is Job.Spec, less the pack after a restart.
	spec     task.Spec
	evidence task.Evidence
	tally    Tally
	// pending is the evidence of the turn being answered.
	pending task.Evidence
	bench   workbench
}

// Run plays the job's role until it has a result, which may be a failure. An error means that the
// job was interrupted, and can be resumed.
func Run(ctx context.Context, job Job) (task.Result, error) {
	a := &agent{Job: job, spec: *job.Spec}
	defer a.bench.close()
	result, err := a.play(ctx)
	var failure *task.Failure
	if errors.As(err, &failure) {
		result, err = task.Failed(job.Spec.ID, failure.Code, failure.Detail), nil
	}
	result.Turns = a.calls
	return result, err
}

func (a *agent) play(ctx context.Context) (task.Result, error) {
	for _, turn := range a.Saved {
		a.record(turn)
	}
	a.Saved, a.bench.reset = nil, len(a.evidence.Receipts) > 0
	for {
		turn, result, err := a.answer(ctx)
		if result != nil {
			return *result, nil
		}
		if err != nil {
			return task.Result{}, err
		}
		turn.Evidence, turn.Tally, a.pending = a.pending, a.tally, task.Evidence{}
		request, size := a.next(a.Opening, turn)
		if turn.Reply, err = a.Model.Call(ctx, request, size, turn); err != nil {
			return task.Result{}, err
		}
		a.record(turn)
	}
}

// record takes in a turn that has been saved.
func (a *agent) record(turn Turn) {
	if turn.Opening != nil {
		a.evidence = task.Evidence{}
	}
	if a.tally = turn.Tally; a.tally.Restarted {
		a.spec.Pack = nil
	}
	a.evidence.Add(turn.Evidence)
	a.append(turn)
}

// answer responds to the last reply: with the next turn to send, or with the result.
func (a *agent) answer(ctx context.Context) (Turn, *task.Result, error) {
	switch {
	case a.calls == 0:
		return a.begin(ctx, true)
	case a.last.Stop == model.StopRefused:
		return Turn{}, nil, &task.Failure{Code: task.Refused, Detail: "the model declined the work (" + contract.Plain(a.last.Refusal) + ")"}
	case a.last.Stop == model.StopOverflow && a.tally.Restarted:
		return Turn{}, nil, &task.Failure{Code: task.Overflow, Detail: "the task does not fit the model's context window; set context_tokens to its true size"}
	case a.last.Stop == model.StopOverflow:
		a.tally.Restarted = true
		return a.begin(ctx, false)
	}
	var turn Turn
	var result *task.Result
	var err error
	switch {
	case a.last.Stop == model.StopPause:
	case a.last.Stop == model.StopTruncated:
		turn.Note, err = a.idle("Your reply reached the output limit and was thrown away. Give it again, shorter.", "its replies kept reaching the output limit")
	case len(a.last.Calls) == 0:
		turn.Note, err = a.idle("Nothing was delivered. Use the tools, and finish by calling "+submitName(a.spec.Assignment.Role)+".",
			fmt.Sprintf("it called no tool, and said %q", contract.Clip(contract.Plain(a.last.Text), 120)))
	default:
		turn.Results, result, err = a.callTools(ctx, a.last.Calls)
	}
	if err == nil && result == nil {
		err = a.hurry(&turn)
	}
	return turn, result, err
}

func (a *agent) begin(ctx context.Context, withPack bool) (Turn, *task.Result, error) {
	err := a.provable(ctx)
	if err == nil {
		a.Opening, err = a.Open(ctx, withPack)
	}
	return Turn{Opening: &a.Opening}, nil, err
}

func (a *agent) idle(note, complaint string) (string, error) {
	if a.tally.Idle++; a.tally.Idle > maxIdle {
		return "", &task.Failure{Code: task.NoResult, Detail: "the model submitted nothing: " + complaint}
	}
	return note, nil
}

// hurry warns an agent that nears its limit of turns or the end of its window, and fails one at the limit.
func (a *agent) hurry(turn *Turn) error {
	if a.calls >= maxTurns {
		return &task.Failure{Code: task.NoResult, Detail: fmt.Sprintf("the model submitted nothing in %d turns", maxTurns)}
	}
	if len(turn.Results) > 0 && (a.calls >= maxTurns-lastTurns || a.last.Usage.Total() > int64(a.Context)*7/10) {
		turn.Note = "You are nearly out of room. Submit now, and say plainly what you could not settle."
	}
	return nil
}
