package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/journal"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/model"
)

// RunAgent is one agent of a run.
type RunAgent struct {
	ID    string            `json:"id"`
	Role  string            `json:"role"`
	Model string            `json:"model"`
	State catalog.TaskState `json:"state"`
	Since catalog.Time      `json:"since"`
	Turns int               `json:"turns"`
	// Reason says why it is parked or halted, or ended without a result.
	Reason string `json:"reason,omitempty"`
}

// RunAgents lists all of a run's agents, in the order of their work.
func (s *Service) RunAgents(ctx context.Context, who access.Principal, ref RunRef) (Page[RunAgent], error) {
	page := Page[RunAgent]{Items: []RunAgent{}}
	run, err := s.run(ctx, who, ref.ID, access.Read)
	if err != nil {
		return page, err
	}
	tasks, err := s.Catalog.Tasks(ctx, run.ID)
	for _, t := range tasks {
		page.Items = append(page.Items, RunAgent{t.ID, t.Role, t.Endpoint.Model, t.State, t.Since, t.Turns, t.Reason})
	}
	return page, err
}

// TranscriptRef names an agent of a run.
type TranscriptRef struct {
	ID     string `json:"id"`
	Agent  string `json:"agent"`
	Prefix bool   `json:"prefix,omitempty" jsonschema:"include the system prompt and the source pack, which are large"`
}

// Transcript is an agent's latest conversation.
type Transcript struct {
	Run   string   `json:"run"`
	Agent RunAgent `json:"agent"`
	// System and Shared came before Task. They are set only on request.
	System string           `json:"system,omitempty"`
	Shared []string         `json:"shared,omitempty"`
	Task   string           `json:"task"`
	Turns  []TranscriptTurn `json:"turns"`
}

// TranscriptTurn is one reply of the model, and what it was told next.
type TranscriptTurn struct {
	Text  string           `json:"text,omitempty"`
	Calls []TranscriptCall `json:"calls,omitempty"`
	Stop  model.Stop       `json:"stop"`
	Usage model.Usage      `json:"usage"`
	Note  string           `json:"note,omitempty"`
}

// TranscriptCall is a use of a tool. Those of the last turn have no result.
type TranscriptCall struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	Result    string `json:"result,omitempty"`
	IsError   bool   `json:"is_error,omitempty"`
}

// Transcript returns a conversation. Every attempt goes to the audit log, and one that cannot be
// logged returns nothing.
func (s *Service) Transcript(ctx context.Context, who access.Principal, ref TranscriptRef) (Transcript, error) {
	transcript, err := s.loadTranscript(ctx, who, ref)
	if err = cmp.Or(err, s.appendLog(ctx, who, "read transcript", "agent="+ref.Agent+" id="+ref.ID, err)); err != nil {
		return Transcript{}, err
	}
	return transcript, nil
}

func (s *Service) loadTranscript(ctx context.Context, who access.Principal, ref TranscriptRef) (Transcript, error) {
	agents, err := s.RunAgents(ctx, who, RunRef{ref.ID})
	if err = cmp.Or(err, who.Require(access.ReadSource)); err != nil {
		return Transcript{}, err
	}
	i := slices.IndexFunc(agents.Items, func(a RunAgent) bool { return a.ID == ref.Agent })
	if i < 0 {
		return Transcript{}, fault.NotFound.New("run %s has no agent %q: `coordinator transcript %[1]s` lists them", ref.ID, ref.Agent)
	}
	entries, err := journal.Load(ctx, s.Store, ref.ID, ref.Agent)
	if errors.Is(err, blob.ErrNotFound) || err == nil && len(entries) == 0 {
		err = fault.NotFound.New("agent %s has saved no turn, or its transcript is no longer kept", ref.Agent)
	}
	if err != nil {
		return Transcript{}, err
	}
	t := Transcript{Run: ref.ID, Agent: agents.Items[i], Task: entries[0].Opening.Task, Turns: transcriptTurns(entries)}
	if ref.Prefix {
		prefix, err := blob.GetJSON[*model.Prefix](ctx, s.Store, keys.Prefix(ref.ID, entries[0].Opening.Hash))
		if err != nil {
			return Transcript{}, err
		}
		t.System, t.Shared = prefix.System, prefix.Shared
	}
	return t, nil
}

// transcriptTurns puts each reply beside its answer, which the journal saves with the next reply.
func transcriptTurns(entries []journal.Entry) []TranscriptTurn {
	turns := make([]TranscriptTurn, len(entries))
	for i, entry := range entries {
		var next journal.Entry
		if i+1 < len(entries) {
			next = entries[i+1]
		}
		turns[i] = TranscriptTurn{Text: entry.Reply.Text, Stop: entry.Reply.Stop, Usage: entry.Reply.Usage, Note: next.Note}
		for _, call := range entry.Reply.Calls {
			shown := TranscriptCall{Name: call.Name, Arguments: string(call.Arguments)}
			if r := slices.IndexFunc(next.Results, func(r model.Result) bool { return r.CallID == call.ID }); r >= 0 {
				shown.Result, shown.IsError = next.Results[r].Text, next.Results[r].IsError
			}
			turns[i].Calls = append(turns[i].Calls, shown)
		}
	}
	return turns
}
