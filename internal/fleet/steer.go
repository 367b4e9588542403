package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/task"
)

// steer changes a run in the catalog, and has its workflow take notice.
func (s *Service) steer(ctx context.Context, who access.Principal, id string, change func(catalog.Run) error) (Run, error) {
	run, err := s.run(ctx, who, id, access.Act)
	if err == nil {
		err = blame(change(run))
	}
	if err == nil {
		err = s.Wake(ctx, run, run.State.Ended())
	}
	if err != nil {
		return Run{}, err
	}
	return s.GetRun(ctx, who, RunRef{id})
}

// PauseRun lets the calls in flight finish, and admits no more.
func (s *Service) PauseRun(ctx context.Context, who access.Principal, ref RunRef) (Run, error) {
	return s.steer(ctx, who, ref.ID, func(run catalog.Run) error { return s.Catalog.PauseRun(ctx, run.ID, "paused by "+who.Name) })
}

// CancelRun stops a run, which then writes its partial report.
func (s *Service) CancelRun(ctx context.Context, who access.Principal, ref RunRef) (Run, error) {
	return s.steer(ctx, who.AsJob(), ref.ID, func(run catalog.Run) error { return s.Catalog.CancelRun(ctx, run.ID, "by "+who.Name) })
}

// Resumption continues a run that is paused, or that something stopped.
type Resumption struct {
	ID      string    `json:"id"`
	MaxCost model.USD `json:"max_cost,omitempty" jsonschema:"a new cap, in dollars"`
	// Successor or Models restart the unfinished tasks on another model.
	Successor string                    `json:"successor,omitempty" jsonschema:"the name of a configured model to restart the unfinished tasks on"`
	Models    map[string]model.Endpoint `json:"models,omitempty" jsonschema:"on the private socket only"`
}

// ResumeRun continues a run from its saved turns.
func (s *Service) ResumeRun(ctx context.Context, who access.Principal, r Resumption) (Run, error) {
	return s.steer(ctx, who, r.ID, func(run catalog.Run) error {
		if run.State.Ended() && (run.State != catalog.Incomplete || run.Halt == "") {
			return fault.Conflict.New("run %s has nothing to resume: a new audit takes up whatever it left", run.ID)
		}
		if r.MaxCost != 0 {
			if err := s.raise(ctx, who, run, r.MaxCost); err != nil {
				return err
			}
		}
		successors, err := s.succeed(ctx, who, run, r)
		if err == nil {
			err = s.Catalog.ReopenRun(ctx, run.ID, successors)
		}
		if err != nil {
			return err
		}
		return s.Catalog.ResumeRun(ctx, run.ID)
	})
}

func (s *Service) raise(ctx context.Context, who access.Principal, run catalog.Run, limit model.USD) error {
	if limit < run.Spent {
		return fault.Invalid.New("run %s has spent %s already: the cap counts from its start", run.ID, run.Spent)
	}
	request, err := audit.RequestOf(run)
	if err != nil {
		return err
	}
	if allowed := s.Config().SettingsFor(request.Repository.RuleName()).MaxCost; limit > allowed && !who.Can(access.Administer) {
		return fault.Forbidden.New("only an administrator may set a cap above this repository's %s", allowed)
	}
	return s.Catalog.SetMaxCost(ctx, run.ID, limit)
}

// succeed moves the run's later tasks to the models that the resumption names, and returns them by role.
func (s *Service) succeed(ctx context.Context, who access.Principal, run catalog.Run, r Resumption) (map[string]model.Endpoint, error) {
	request, err := audit.RequestOf(run)
	if err != nil || r.Successor == "" && r.Models == nil {
		return nil, cmp.Or(err, s.checkKeys(request))
	}
	models, err := s.successor(who, request.Repository.RuleName(), r)
	if err != nil {
		return nil, err
	}
	var roles []task.Role
	for role := range request.Models {
		roles = append(roles, role)
	}
	if err := cmp.Or(request.UseModels(roles, models, request.Repository.Configured), s.checkKeys(request)); err != nil {
		return nil, err
	}
	successors := map[string]model.Endpoint{}
	for role, endpoint := range request.Models {
		successors[string(role)] = endpoint
	}
	data, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	return successors, s.Catalog.SetRequest(ctx, run.ID, data)
}

func (s *Service) successor(who access.Principal, repo string, r Resumption) (audit.Models, error) {
	if r.Models != nil {
		return s.models(who, repo, r.Models)
	}
	endpoint, known := s.Config().Models[r.Successor]
	if allowed := s.Config().SettingsFor(repo).Models; !known || allowed != nil && !slices.Contains(allowed, r.Successor) {
		return nil, fault.Invalid.New("the configuration has no model called %q that %s may use", r.Successor, repo)
	}
	return func(string) (model.Endpoint, bool) { return endpoint.WithEnvironment(s.Getenv), true }, who.Require(access.Administer)
}

// Status returns the workers, the queue, the providers' limits and any holds.
func (s *Service) Status(ctx context.Context, who access.Principal, _ None) (dispatch.Status, error) {
	if err := who.Require(access.Read); err != nil {
		return dispatch.Status{}, err
	}
	status, err := s.Dispatcher.Status(ctx)
	if !who.Can(access.Administer) {
		status = anonymous(status)
	}
	return status, err
}

// HoldRef names a hold on a provider's account.
type HoldRef struct {
	Account string `json:"account"`
	Model   string `json:"model,omitempty"`
}

// LiftHold lets calls go to an account again, after a policy block or before a wait is over.
func (s *Service) LiftHold(ctx context.Context, who access.Principal, ref HoldRef) (None, error) {
	if err := who.Require(access.Administer); err != nil {
		return None{}, err
	}
	if ref.Account == "" {
		return None{}, fault.Invalid.New("name the account, as `coordinator status` shows it")
	}
	woken, err := s.Catalog.LiftHold(ctx, ref.Account, ref.Model)
	for _, id := range woken {
		run, loadErr := s.Catalog.Run(ctx, id)
		if loadErr == nil {
			loadErr = s.Wake(ctx, run, false)
		}
		err = cmp.Or(err, loadErr)
	}
	return None{}, blame(err)
}
