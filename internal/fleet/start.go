package fleet

import (
	"cmp"
	"context"
	"slices"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/forge"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/scan/sarifin"
)

// Subject names a repository, and optionally the model to use on it.
type Subject struct {
	Repo string `json:"repo" jsonschema:"the name, id or clone URL of a configured repository"`
	// Models replaces the configuration's. Only the data folder's owner may set it.
	Models map[string]model.Endpoint `json:"models,omitempty" jsonschema:"by role, or default; on the private socket only"`
}

// AuditOrder asks for an audit.
type AuditOrder struct {
	Subject
	audit.Options
	FailOn         string       `json:"fail_on,omitempty" jsonschema:"the gate that the caller will apply; the run is refused if it could never close"`
	Hits           *sarifin.Log `json:"hits,omitempty" jsonschema:"another scanner's results"`
	Only           string       `json:"only,omitempty" jsonschema:"refuse the order unless it continues the run with this id"`
	IdempotencyKey string       `json:"idempotency_key,omitempty" jsonschema:"a repeated key returns the run that it first started"`
}

// Started is a run that has been started or continued.
type Started struct {
	Run
	Continued bool `json:"continued,omitempty"`
}

// StartAudit starts an audit, or continues the unfinished one of the same request and source.
func (s *Service) StartAudit(ctx context.Context, who access.Principal, order AuditOrder) (Started, error) {
	request, err := s.request(ctx, who.AsJob(), order)
	if err == nil {
		err = cmp.Or(s.checkKeys(request), s.checkGate(ctx, request, order.FailOn))
	}
	if err != nil {
		return Started{}, err
	}
	run := catalog.Run{Origin: catalog.FromPerson, Actor: who.Name}
	if order.IdempotencyKey != "" {
		run.IdempotencyKey = audit.Digest([]string{request.Repository.ID, who.Name, order.IdempotencyKey})
	}
	opened, err := s.openOnce(ctx, activities.Order{Request: request, Hits: order.Hits, Only: order.Only, Run: run})
	if err == nil {
		err = s.Begin(ctx, opened)
	}
	if err != nil {
		return Started{}, err
	}
	view, err := s.view(ctx, opened.Run)
	return Started{Run: view, Continued: opened.Continued}, err
}

// Begin starts the workflow of an opened run.
func (s *Service) Begin(ctx context.Context, opened activities.Opened) error {
	if opened.Superseded != "" {
		if err := s.Wake(ctx, catalog.Run{ID: opened.Superseded, Kind: audit.Kind}, false); err != nil {
			return err
		}
	}
	if opened.Run.State.Ended() {
		return nil
	}
	return s.Wake(ctx, opened.Run, opened.Reopened)
}

func (s *Service) request(ctx context.Context, who access.Principal, order AuditOrder) (audit.Request, error) {
	repo, models, err := s.subject(ctx, who, order.Subject)
	if err != nil {
		return audit.Request{}, err
	}
	if limit := s.Config().SettingsFor(repo.RuleName()).MaxCost; order.MaxCost > limit && !who.Can(access.Administer) {
		return audit.Request{}, fault.Forbidden.New("only an administrator may set a cap above this repository's %s", limit)
	}
	request, err := audit.NewRequest(s.Config(), repo, order.Options, models)
	if err != nil {
		return request, err
	}
	if request.FailOn = order.FailOn; order.Hits != nil {
		request.Hits = audit.Digest(order.Hits)
	}
	return request, s.confine(ctx, &request)
}

// subject resolves what the caller wants work done on, and with which models.
func (s *Service) subject(ctx context.Context, who access.Principal, subject Subject) (audit.Repository, audit.Models, error) {
	if err := who.Require(access.Act); err != nil {
		return audit.Repository{}, nil, err
	}
	repo, err := s.Repository(ctx, who, subject.Repo)
	if err != nil {
		return repo, nil, err
	}
	models, err := s.models(who, repo.RuleName(), subject.Models)
	return repo, models, err
}

// models returns the caller's own models if they named any, and otherwise the repository's.
func (s *Service) models(who access.Principal, repo string, own map[string]model.Endpoint) (audit.Models, error) {
	settings := s.Config().SettingsFor(repo)
	lookup := settings.Endpoint
	if own != nil {
		if !who.Local || settings.Models != nil {
			return nil, fault.Forbidden.New("the fleet's configuration sets the models of %s: leave out --model and --base-url", repo)
		}
		lookup = (&config.Fleet{Models: own}).Endpoint
	}
	return func(role string) (model.Endpoint, bool) {
		endpoint, ok := lookup(role)
		return endpoint.WithEnvironment(s.Getenv), ok
	}, nil
}

// Repository finds a configured repository that the caller may see. For the data folder's owner,
// anything else is a path or URL of their own.
func (s *Service) Repository(ctx context.Context, who access.Principal, name string) (audit.Repository, error) {
	repo, found, err := s.configured(ctx, name)
	switch {
	case err != nil || found && who.Sees(repo.Team, repo.ID):
		return repo, err
	case !who.Local:
		return audit.Repository{}, fault.NotFound.New("no repository of yours is called %q", name)
	}
	location, err := checkout.Locate(name)
	return audit.Repository{ID: forge.IDFor(location.Target), Name: location.Name, Target: location.Target}, fault.Invalid.Wrap(err)
}

// checkKeys finds a missing key before a run exists, where the worker's environment is this one.
func (s *Service) checkKeys(request audit.Request) error {
	for _, endpoint := range request.Models {
		if err := endpoint.CheckCredentials(s.Getenv); err != nil && s.OwnWorker {
			return fault.Invalid.Wrap(err)
		}
	}
	return nil
}

// checkGate refuses a gate that could never close, because it would look open.
func (s *Service) checkGate(ctx context.Context, request audit.Request, failOn string) error {
	if err := contract.CheckFailOn(failOn); err != nil {
		return fault.Invalid.Wrap(err)
	}
	_, notSeverity := contract.ParseSeverity(failOn)
	if request.Profile == contract.ProfileScan && failOn != "" && failOn != contract.FailOnHit {
		return fault.Invalid.New("--fail-on %s needs a model, and a scan has none: name one with --model, or use --fail-on hit", failOn)
	}
	if notSeverity != nil {
		return nil
	}
	status, err := s.Dispatcher.Status(ctx)
	if err == nil && !slices.ContainsFunc(status.Workers, func(w dispatch.WorkerStatus) bool { return w.Sandbox }) {
		err = fault.Invalid.New("--fail-on %s needs a sandbox, since nothing is confirmed without one, and no worker has one: see `coordinator doctor`, or use --fail-on lead", failOn)
	}
	return err
}

// Estimate is the likely range of a run's cost.
type Estimate struct {
	Repo       string    `json:"repo"`
	Profile    string    `json:"profile"`
	Files      int       `json:"files"`
	LowAgents  int       `json:"low_agents"`
	HighAgents int       `json:"high_agents"`
	Low        model.USD `json:"low"`
	High       model.USD `json:"high"`
	MaxCost    model.USD `json:"max_cost"`
	Warnings   []string  `json:"warnings,omitempty"`
}

// EstimateAudit says what an audit would cost, counting what would carry over. It calls no model.
func (s *Service) EstimateAudit(ctx context.Context, who access.Principal, order AuditOrder) (Estimate, error) {
	request, err := s.request(ctx, who.AsJob(), order)
	if err != nil {
		return Estimate{}, err
	}
	return s.estimate(ctx, request, order.Hits)
}

func (s *Service) estimate(ctx context.Context, request audit.Request, hits *sarifin.Log) (Estimate, error) {
	draft, err := s.Draft(ctx, catalog.Run{ID: "estimate"}, request, hits)
	if activities.RefusalCode(err) != "" {
		err = fault.Invalid.Wrap(err)
	}
	if err != nil {
		return Estimate{}, err
	}
	e := Estimate{Repo: request.Repository.Name, Profile: request.Profile, MaxCost: request.MaxCost, Warnings: request.Warnings}
	for _, pack := range draft.State.Packs {
		e.Files += len(pack.Files)
	}
	total := func(workloads []plan.Workload) (agents int, cost model.USD) {
		for _, w := range workloads {
			price, _ := request.Models[w.Role].Price()
			agents, cost = agents+w.Agents, cost+model.USD(w.Calls)*price.Cost(w.PerCall)
		}
		return agents, cost
	}
	low, high := plan.Estimate(draft.State, draft.Snapshot)
	e.LowAgents, e.Low = total(low)
	e.HighAgents, e.High = total(high)
	return e, nil
}
