package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/auditfleet/auditfleet/internal/agent"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/sandbox"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// simulated is the simulator's brain as the model of one conversation, with no wire between.
type simulated struct {
	brain sim.Brain
	sim.Conversation
}

func (s *simulated) Call(_ context.Context, request model.Request, _ agent.Size, turn agent.Turn) (model.Reply, error) {
	s.Opening = append(append([]string{}, request.Prefix.Shared...), request.Task)
	for i, result := range turn.Results {
		call := &s.Turns[len(s.Turns)-1].Calls[i]
		call.Result, call.IsError = result.Text, result.IsError
	}
	answer := s.brain(s.Conversation)
	s.Turns = append(s.Turns, sim.Turn{Text: answer.Text, Calls: answer.Calls})
	reply := model.Reply{Text: answer.Text, Stop: model.StopDone}
	if answer.Refuse {
		reply.Stop = model.StopRefused
	}
	for i, call := range answer.Calls {
		reply.Calls = append(reply.Calls, model.Call{ID: fmt.Sprint(i), Name: call.Name, Arguments: json.RawMessage(call.Arguments)})
	}
	return reply, nil
}

// simulatedRepo has the real agent loop play every role, on a worker without a sandbox.
func simulatedRepo(t *testing.T, profile string, behaviour brain.Behaviour) *repo {
	r := newRepo(t, profile)
	r.play = func(spec *task.Spec, snap *snapshot.Snapshot) task.Result {
		result, err := agent.Run(t.Context(), agent.Job{Spec: spec, Snapshot: snap, Sandbox: &sandbox.Host{}, Context: 200_000,
			Model: &simulated{brain: brain.New(brain.Options{Behaviour: behaviour})},
			Open: func(context.Context, bool) (agent.Opening, error) {
				text, err := agent.Task(spec, "There is none.")
				return agent.Opening{Prefix: agent.Prefix(spec.Assignment.Role, snap, spec.Pack, spec.Architecture), Task: text}, err
			}})
		expect(t, "error", err, nil)
		return result
	}
	return r
}

func TestRealAgents(t *testing.T) {
	tr := spread(20).with("a/orders.py", function("order", flaw)).with("b/cart.py", function("cart", guarded))
	for i, profile := range profiles {
		r := simulatedRepo(t, profile, "")
		r.settings.PackBytes = []int{100_000, 1500}[i%2]
		got := r.audit(tr).says(t, "a/orders.py new", "b/cart.py new")
		expect(t, "outcome", got.outcome(), "complete")
		expect(t, "labelled", got.limited("no_sandbox"), true)
		next := tr.with("a/orders.py", function("order")).with("z/new.py", function("moved", flaw)).with("c/guard.py", "# SIM:guard\n")
		r.audit(next).says(t, "z/new.py still_there", "b/cart.py fixed")
		r.audit(tr.with("a/orders.py", function("order"))).says(t, "b/cart.py back_again", "z/new.py fixed")
	}
}

func TestBadModelsNeverLookClean(t *testing.T) {
	for behaviour, reason := range map[brain.Behaviour]string{
		brain.Refuse: task.Refused, brain.Apologise: task.NoResult, brain.EmptyList: task.NoResult, brain.BadCitations: task.Invalid,
	} {
		expect(t, string(behaviour), simulatedRepo(t, profiles[1], behaviour).audit(shop()).outcome(), reason)
	}
}
