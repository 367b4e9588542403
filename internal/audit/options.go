package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/scan"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Options are what a caller may choose for one run. A zero field takes the configuration's value.
type Options struct {
	Ref     string    `json:"ref,omitempty" jsonschema:"the revision to audit, if not the tracked branch"`
	Diff    string    `json:"diff,omitempty" jsonschema:"audit only what has changed since the merge base with this revision"`
	Profile string    `json:"profile,omitempty" jsonschema:"scan, quick, standard or deep"`
	Scope   []string  `json:"scope,omitempty" jsonschema:"paths or globs to hunt in"`
	Exclude []string  `json:"exclude,omitempty" jsonschema:"paths or globs that no agent may see"`
	Domains []string  `json:"domains,omitempty" jsonschema:"scanner domains"`
	Budget  int       `json:"budget,omitempty" jsonschema:"the most agent invocations"`
	MaxCost model.USD `json:"max_cost,omitempty" jsonschema:"the cap, in dollars"`
	Deepen  bool      `json:"deepen,omitempty" jsonschema:"hunt everything again, independently"`
	Full    bool      `json:"full,omitempty" jsonschema:"carry nothing over"`
}

// Models returns the model of a role, or false if there is none.
type Models func(role string) (model.Endpoint, bool)

// NewRequest checks the options, and completes them from the configuration. Its errors are faults.
func NewRequest(cfg *config.Fleet, repo Repository, o Options, models Models) (Request, error) {
	settings := cfg.SettingsFor(repo.RuleName())
	r := Request{Format: Format, Repository: repo, Ref: o.Ref, Diff: o.Diff, Profile: strings.ToLower(o.Profile), Scope: settings.Scope,
		Exclude: task.Union(settings.Exclude, o.Exclude), Domains: cfg.Audit.Domains, Budget: cmp.Or(o.Budget, cfg.Audit.Budget),
		Deepen: o.Deepen, Full: o.Full, RefreshPercent: cfg.Audit.RefreshPercent, Notes: settings.Notes, MaxCost: cmp.Or(o.MaxCost, settings.MaxCost)}
	if len(o.Scope) > 0 {
		r.Scope = o.Scope
	}
	if len(o.Domains) > 0 {
		r.Domains = o.Domains
	}
	if _, named := models(string(task.Hunter)); r.Profile == "" && !named {
		r.Profile = contract.ProfileScan
	}
	r.Profile = cmp.Or(r.Profile, settings.Profile, cfg.Audit.Profile, contract.ProfileStandard)
	if err := r.check(); err != nil {
		return r, fault.Invalid.Wrap(err)
	}
	if r.Profile == contract.ProfileScan {
		return r, nil
	}
	return r, r.UseModels(task.AuditRoles, models, o.MaxCost > 0 || repo.Configured)
}

func (r *Request) check() (err error) {
	switch {
	case !slices.Contains(Profiles, r.Profile):
		return fmt.Errorf("there is no profile %q: use %s", r.Profile, strings.Join(Profiles, ", "))
	case r.Budget < 0 || r.MaxCost < 0:
		return fmt.Errorf("the budget and the cap must be above zero")
	case r.Deepen && r.Full:
		return fmt.Errorf("--deepen adds to earlier work and --full ignores it: choose one")
	}
	if r.Domains, err = scan.ParseDomains(r.Domains); err != nil {
		return err
	}
	return snapshot.CheckPatterns(slices.Concat(r.Scope, r.Exclude))
}

// UseModels gives each role its model. Capped says that someone relies on the dollar cap, which a
// model without a price must then not escape.
func (r *Request) UseModels(roles []task.Role, models Models, capped bool) error {
	r.Models = map[task.Role]model.Endpoint{}
	for _, role := range roles {
		endpoint, ok := models(string(role))
		if !ok {
			return fault.Invalid.New("this needs a model, and none is named or allowed for the %s role: pass --model PROVIDER/ID or set models.default", role)
		}
		if err := endpoint.Validate(); err != nil {
			return fault.Invalid.Wrap(err)
		}
		if _, priced := endpoint.Price(); !priced {
			if capped {
				return fault.Invalid.New("%s has no known price, so no dollar cap or quota could hold: set its prices in the configuration (zero for a free one)", endpoint.Model)
			}
			r.assumePrice(&endpoint)
		}
		r.Models[role] = endpoint
	}
	return nil
}

// dearest is at or above every list price known to this build.
var dearest = model.Price{Input: model.Dollars(16), Output: model.Dollars(60), CacheWrite: model.Dollars(20), CacheRead: model.Dollars(0.8)}

// assumePrice keeps the default cap meaningful for a hosted model that is newer than the price
// table. One behind a compatible server is usually local, and counts as free.
func (r *Request) assumePrice(endpoint *model.Endpoint) {
	warning := endpoint.Model + " has no known price, so its calls are counted at the highest list price. Set its prices in the configuration."
	endpoint.Prices = &dearest
	if endpoint.Provider() == model.Compatible {
		warning = endpoint.Model + " has no known price, so the dollar cap does not limit it. If it is not free, set its prices in the configuration, or use --budget."
		endpoint.Prices = &model.Price{}
	}
	r.Warnings = task.Union(r.Warnings, []string{warning})
}
