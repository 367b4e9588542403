package fleet

import (
	"cmp"
	"context"
	"errors"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/task"
)

// errandRequest checks the caller's right to have these roles work on a repository. Of the
// options, Ref, Exclude and MaxCost apply.
func (s *Service) errandRequest(ctx context.Context, who access.Principal, subject Subject, o audit.Options, roles ...task.Role) (audit.Request, error) {
	o.Profile = contract.ProfileScan // the one that asks for no audit role's model
	request, err := s.request(ctx, who, AuditOrder{Subject: subject, Options: o})
	if err != nil {
		return request, err
	}
	request.Profile = ""
	models, err := s.models(who, request.Repository.Name, subject.Models)
	if err == nil {
		err = request.UseModels(roles, models, o.MaxCost > 0 || request.Repository.Configured)
	}
	return request, cmp.Or(err, s.checkKeys(request))
}

// startErrand starts or continues a person's run of the kind that run gives.
func startErrand[In any](ctx context.Context, s *Service, who access.Principal, run catalog.Run, request audit.Request, input In) (Started, error) {
	run.Origin, run.Actor = catalog.FromPerson, who.Name
	opened, err := activities.OpenErrand(ctx, s.Deps, run, request, input)
	if err == nil {
		err = s.Begin(ctx, opened)
	}
	if err != nil {
		return Started{}, err
	}
	view, err := s.view(ctx, opened.Run)
	return Started{Run: view, Continued: opened.Continued}, err
}

// errandOutcome returns a run of this kind, and its outcome if it has ended with one. An outcome
// quotes source.
func errandOutcome[Out any](ctx context.Context, s *Service, who access.Principal, kind, id string) (Run, *Out, error) {
	run, err := s.run(ctx, who, id, access.ReadSource)
	if err != nil {
		return Run{}, nil, err
	}
	if run.Kind != kind {
		return Run{}, nil, fault.NotFound.New("run %s is of the kind %s, not %s", id, run.Kind, kind)
	}
	view, err := s.view(ctx, run)
	if err != nil || !run.State.Ended() {
		return view, nil, err
	}
	outcome, err := activities.ErrandOutcome[*Out](ctx, s.Deps, id)
	if errors.Is(err, blob.ErrNotFound) && run.State != catalog.Complete {
		return view, nil, nil
	}
	return view, outcome, err
}
