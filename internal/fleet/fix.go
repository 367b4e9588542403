package fleet

import (
	"context"
	"errors"
	"slices"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/task"
)

// FixOrder asks for a patch of one finding.
type FixOrder struct {
	FindingRef
	Models  map[string]model.Endpoint `json:"models,omitempty" jsonschema:"by role, or default; on the private socket only"`
	MaxCost model.USD                 `json:"max_cost,omitempty" jsonschema:"the cap, in dollars"`
}

// StartFix starts a run that patches the source in which a finding was last seen, or continues the
// unfinished one.
func (s *Service) StartFix(ctx context.Context, who access.Principal, order FixOrder) (Started, error) {
	found, err := s.ResolveFinding(ctx, who, order.FindingRef, access.Act)
	if err == nil {
		err = s.checkFixable(ctx, found)
	}
	if err != nil {
		return Started{}, err
	}
	audited, err := audit.RequestOf(found.Run)
	if err != nil {
		return Started{}, err
	}
	subject := Subject{Repo: audited.Repository.Target, Models: order.Models}
	if audited.Repository.Configured {
		subject.Repo = audited.Repository.ID
	}
	request, err := s.errandRequest(ctx, who, subject, audit.Options{Ref: audited.Ref, MaxCost: order.MaxCost}, task.Fixer, task.Reviewer)
	if err != nil {
		return Started{}, err
	}
	if request.Repository.ID != found.Run.Repo {
		return Started{}, fault.Conflict.New("%s is now known under another id: audit it again", found.Run.RepoName)
	}
	flaw := task.Flaw{Record: found.Record, Command: found.Receipt.Command, Files: found.Receipt.Files, Observation: found.Record.Execution.ObservedResult}
	run := catalog.Run{Kind: activities.FixKind, Snapshot: found.Run.Snapshot, Commit: found.Run.Commit}
	started, err := startErrand(ctx, s, who, run, request, flaw)
	if err != nil {
		return started, err
	}
	return started, s.Catalog.NoteFix(ctx, started.ID, found.Record.Fingerprint)
}

// checkFixable refuses a finding whose patch could not be checked.
func (s *Service) checkFixable(ctx context.Context, found ResolvedFinding) error {
	switch {
	case found.Receipt == nil || found.Record.Execution == nil:
		return fault.Invalid.New("%s was not confirmed by a check that ran here (its verdict is %s), so nothing could show that a patch closes it: `coordinator ask` can advise on it",
			found.Finding.ID, found.Record.Verdict)
	case found.Finding.State == catalog.FindingFixed && found.Run.ID == found.Finding.Run:
		return fault.Conflict.New("a later audit found %s fixed already", found.Finding.ID)
	}
	if _, err := s.FindingSnapshot(ctx, found); err != nil {
		return err
	}
	status, err := s.Dispatcher.Status(ctx)
	if err == nil && len(status.Workers) > 0 && !slices.ContainsFunc(status.Workers, func(w dispatch.WorkerStatus) bool { return w.Sandbox }) {
		err = fault.Invalid.New("a patch is checked in the sandbox, and no worker has one: see `coordinator doctor`")
	}
	return err
}

// Fix is a fix's run, with the remedy once there is one.
type Fix struct {
	Run    Run                `json:"run"`
	Remedy *activities.Remedy `json:"remedy,omitempty"`
}

// GetFix returns how a fix stands.
func (s *Service) GetFix(ctx context.Context, who access.Principal, ref RunRef) (fix Fix, err error) {
	fix.Run, fix.Remedy, err = errandOutcome[activities.Remedy](ctx, s, who, activities.FixKind, ref.ID)
	return fix, err
}

// LatestFix returns a finding's newest complete fix, or else its newest attempt. It is a
// fault.NotFound if nobody has asked for one.
func (s *Service) LatestFix(ctx context.Context, who access.Principal, ref FindingRef) (Fix, error) {
	finding, err := s.NamedFinding(ctx, who, ref, access.ReadSource)
	if err != nil {
		return Fix{}, err
	}
	run, err := s.Catalog.LatestFix(ctx, finding.Repo, finding.Fingerprint)
	if errors.Is(err, catalog.ErrNotFound) {
		err = fault.NotFound.New("finding %s has no fix yet: `coordinator fix %[1]s` makes one", finding.ID)
	}
	if err != nil {
		return Fix{}, err
	}
	return s.GetFix(ctx, who, RunRef{run})
}
