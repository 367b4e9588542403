package web

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/model"
)

// suggestedRepos are offered as one types. Any other can be named in full, or started from its own page.
const suggestedRepos = 200

var profileOptions = []option{
	{},
	{Value: contract.ProfileScan, Label: "scanners only, with no model and no cost"},
	{Value: contract.ProfileQuick, Label: "one pass, always labelled partial"},
	{Value: contract.ProfileStandard, Label: "hunts until the critics find nothing missing"},
	{Value: contract.ProfileDeep, Label: "the most thorough, and the dearest"},
}

type startView struct {
	Form     url.Values
	Repos    []string
	Profiles []option
	Estimate *fleet.Estimate
	// Problem says why there is no estimate.
	Problem string
}

// startForm also answers the form's request for an estimate, which changes nothing.
func (s *site) startForm(v visit) (page, error) {
	if err := v.who.Require(access.Act); err != nil {
		return page{}, err
	}
	repos, err := s.fleet.ListRepos(v.Context(), v.who, fleet.RepoQuery{Limit: suggestedRepos})
	view := startView{Form: v.Form, Profiles: profileOptions, Repos: mapped(repos.Items, func(r fleet.Repo) string { return r.Name })}
	if refused, ok := v.Context().Value(refusalKey{}).(refusal); ok {
		view.Form = refused.form
	}
	if err == nil && v.Method == http.MethodPost {
		if view.Estimate, err = s.estimate(v); fault.KindOf(err) != "" {
			view.Problem, err = err.Error(), nil
		}
	}
	return page{Template: "start", Title: "Start an audit", Section: "/runs", Data: view}, err
}

func (s *site) estimate(v visit) (*fleet.Estimate, error) {
	order, err := auditOrder(v.PostForm)
	if err != nil {
		return nil, err
	}
	estimate, err := api.EstimateAudit.Perform(s.fleet, v.who, v.Request, order)
	if err != nil {
		return nil, err
	}
	return &estimate, nil
}

func auditOrder(form url.Values) (order fleet.AuditOrder, err error) {
	order.Repo = strings.TrimSpace(form.Get("repo"))
	order.Options = audit.Options{Profile: form.Get("profile"), Ref: strings.TrimSpace(form.Get("ref")), Full: form.Get("full") != ""}
	for line := range strings.Lines(form.Get("scope")) {
		if line = strings.TrimSpace(line); line != "" {
			order.Scope = append(order.Scope, line)
		}
	}
	order.MaxCost, err = dollars(form.Get("max_cost"))
	return order, err
}

// dollars reads a cap, which may be left empty.
func dollars(text string) (amount model.USD, err error) {
	if text != "" && (amount.UnmarshalJSON([]byte(text)) != nil || amount <= 0) {
		return 0, fault.Invalid.New("a cap is a number of dollars above zero, such as 25 or 7.50")
	}
	return amount, nil
}

func (s *site) start(v visit) (next, notice string, err error) {
	order, err := auditOrder(v.PostForm)
	if err != nil {
		return "", "", err
	}
	started, err := api.StartAudit.Perform(s.fleet, v.who, v.Request, order)
	if started.Continued {
		notice = "The same audit was unfinished, so it continues."
	}
	return "/runs/" + started.ID, notice, err
}
