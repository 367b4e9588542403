package mcp

import (
	"context"
	"fmt"
	"time"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/plan"
)

const (
	// maxWaitSeconds is below the minute after which clients usually give up on a call.
	maxWaitSeconds = 45
	// maxListed keeps a result to a small part of an agent's window.
	maxListed = 50
)

// workInput is what both kinds of run are told.
type workInput struct {
	Target  string  `json:"target" jsonschema:"a repository's folder, best as an absolute path, or its git URL; on a fleet, the repository's name"`
	Ref     string  `json:"ref,omitempty" jsonschema:"a revision; the default is the folder as it stands, or on a fleet the tracked branch"`
	MaxCost float64 `json:"max_cost,omitempty" jsonschema:"this run's cap in dollars, within what the user allows"`
}

type auditInput struct {
	workInput
	Diff    string   `json:"diff,omitempty" jsonschema:"audit only what has changed since the merge base with this revision, such as main"`
	Scope   []string `json:"scope,omitempty" jsonschema:"hunt only in these paths or globs, from the repository's root"`
	Profile string   `json:"profile,omitempty" jsonschema:"scan (no model, free), quick, standard or deep"`
}

type askInput struct {
	workInput
	Question string `json:"question" jsonschema:"one question; name the files that it is about"`
}

type runInput struct {
	Run string `json:"run"`
}

type followInput struct {
	runInput
	WaitSeconds int `json:"wait_seconds,omitempty" jsonschema:"wait this long for the run to end, at most 45"`
}

type runFacts struct {
	Run     string           `json:"run"`
	Kind    string           `json:"kind"`
	State   catalog.RunState `json:"state"`
	Halt    catalog.Halt     `json:"halt,omitempty"`
	Partial bool             `json:"partial"`
	// Meaning says what the state allows the agent to conclude, and what to do next.
	Meaning  string        `json:"meaning"`
	Profile  string        `json:"profile,omitempty"`
	Models   []string      `json:"models,omitempty"`
	Spent    float64       `json:"spent_usd"`
	MaxCost  float64       `json:"max_cost_usd"`
	Progress plan.Progress `json:"progress,omitzero"`
}

type runText struct {
	Repo     string             `json:"repo"`
	Reason   string             `json:"reason,omitempty"`
	Warnings []string           `json:"warnings,omitempty"`
	Answer   *activities.Advice `json:"answer,omitempty"`
	Report   *auditReport       `json:"report,omitempty"`
}

func describe(run fleet.Run) (runFacts, runText) {
	return runFacts{Run: run.ID, Kind: run.Kind, State: run.State, Halt: run.Halt, Partial: run.Partial, Meaning: meaning(run), Profile: run.Profile,
			Models: run.Models, Spent: run.Spent.Float(), MaxCost: run.MaxCost.Float(), Progress: run.Plan},
		runText{Repo: run.RepoName, Reason: run.Reason, Warnings: run.Warnings}
}

func meaning(run fleet.Run) string {
	switch {
	case run.State == catalog.Paused && run.Reason == audit.Interrupted:
		return "It was interrupted. Repeat the call that started it to continue."
	case run.State == catalog.Paused:
		return "A person paused it. Tell the user."
	case run.Parked > 0 && run.Working == 0:
		return "It waits for the model provider until " + run.ParkedUntil.UTC().Format(time.RFC3339) + ". Tell the user."
	case !run.State.Ended():
		return "It is under way. Call get_run with wait_seconds."
	case run.State != catalog.Complete:
		return "It did not finish its work, so it shows nothing to be safe. Tell the user the reason."
	case run.Kind != audit.Kind:
		return "It is complete."
	case run.Profile == contract.ProfileScan:
		return "Only the scanners ran. No model reviewed the code, and no hit is verified."
	case run.Partial:
		return "It is complete within the limits that its report lists. Pass those on with the result."
	}
	return "It is complete. get_finding, with this run, gives each record in full."
}

// start gives begin the subject and the cap of a new run, and sees to the run that it starts.
func (s *server) start(ctx context.Context, in workInput, begin func(*api.Client, fleet.Subject, audit.Options) (fleet.Started, error)) (facts runFacts, text runText, err error) {
	subject, options := fleet.Subject{Models: s.Models}, audit.Options{Ref: in.Ref}
	if subject.Repo, err = s.Repository(ctx, in.Target); err != nil {
		return facts, text, err
	}
	err = s.link.use(true, func(client *api.Client) (err error) {
		if options.MaxCost, err = s.wallet.grant(ctx, client, in.MaxCost); err != nil {
			return err
		}
		started, err := begin(client, subject, options)
		if err == nil {
			s.wallet.note(started.Run)
			s.link.keep(started.ID)
			facts, text = describe(started.Run)
		}
		return err
	})
	return facts, text, err
}

// The calls that start a run outlast a cancelled tool call, so that no run escapes the wallet.

func (s *server) startAudit(ctx context.Context, in auditInput) (runFacts, runText, error) {
	return s.start(ctx, in.workInput, func(client *api.Client, subject fleet.Subject, o audit.Options) (fleet.Started, error) {
		o.Diff, o.Scope, o.Profile = in.Diff, in.Scope, in.Profile
		return api.StartAudit.Call(s.link.life, client, fleet.AuditOrder{Subject: subject, Options: o})
	})
}

func (s *server) ask(ctx context.Context, in askInput) (runFacts, runText, error) {
	return s.start(ctx, in.workInput, func(client *api.Client, subject fleet.Subject, o audit.Options) (fleet.Started, error) {
		return api.Ask.Call(s.link.life, client, fleet.AskOrder{Subject: subject, Question: in.Question, Ref: o.Ref, MaxCost: o.MaxCost})
	})
}

func (s *server) cancelRun(ctx context.Context, in runInput) (facts runFacts, text runText, err error) {
	err = s.link.use(false, func(client *api.Client) error {
		if _, own := s.wallet.runs[in.Run]; !own {
			return fmt.Errorf("run %q was not started here; the user can stop it with `coordinator runs cancel`", in.Run)
		}
		run, err := api.CancelRun.Call(ctx, client, fleet.RunRef{ID: in.Run})
		if err == nil {
			s.link.keep(run.ID)
			facts, text = describe(run)
		}
		return err
	})
	return facts, text, err
}

func (s *server) getRun(ctx context.Context, in followInput) (facts runFacts, text runText, err error) {
	deadline := time.Now().Add(time.Duration(max(0, min(in.WaitSeconds, maxWaitSeconds))) * time.Second)
	for {
		var run fleet.Run
		err = s.link.use(false, func(client *api.Client) (err error) {
			if run, err = api.GetRun.Call(ctx, client, fleet.RunRef{ID: in.Run}); err != nil {
				return err
			}
			facts, text = describe(run)
			return text.addOutcome(ctx, client, run)
		})
		if err != nil || atRest(run) || !time.Now().Before(deadline) || !sleep(ctx) {
			return facts, text, err
		}
	}
}

// addOutcome adds what a run ended with, or why the caller cannot have it.
func (t *runText) addOutcome(ctx context.Context, client *api.Client, run fleet.Run) (err error) {
	switch ref := (fleet.RunRef{ID: run.ID}); {
	case !run.State.Ended():
	case run.Kind == activities.AskKind:
		var answer fleet.Answer
		answer, err = api.GetAnswer.Call(ctx, client, ref)
		t.Answer = answer.Advice
	case run.Kind == audit.Kind:
		var result *contract.Run
		if result, err = api.RunResult.Call(ctx, client, ref); err == nil {
			t.Report = reportOf(result)
		}
	}
	if kind := fault.KindOf(err); kind == fault.Forbidden || kind == fault.Conflict {
		t.Warnings, err = append(t.Warnings, err.Error()), nil
	}
	return err
}
