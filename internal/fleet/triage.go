package fleet

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
)

const (
	// maxReason leaves room for a page of text. A reason goes into later verifiers' prompts.
	maxReason   = 4000
	maxAssignee = 200
	maxTicket   = 2000
	// A sample has defaultSample records, and never more than a person would read at one sitting.
	defaultSample = 5
	maxSample     = 50
)

// TriageOrder is one decision on one or more findings. It is applied to all or to none.
type TriageOrder struct {
	Findings []string `json:"findings" jsonschema:"ids or fingerprints"`
	Repo     string   `json:"repo,omitempty"`
	Run      string   `json:"run,omitempty" jsonschema:"decide on the code as this run saw it, such as a pull request's"`
	Kind     string   `json:"kind" jsonschema:"false_positive, accepted_risk, answer, rating or reopen"`
	Reason   string   `json:"reason" jsonschema:"why, or the answer itself"`
	// Expires goes with an accepted risk, and Severity or Priority with a rating.
	Expires  time.Time `json:"expires,omitzero"`
	Severity string    `json:"severity,omitempty"`
	Priority string    `json:"priority,omitempty"`
}

// Triaged has the findings as they are after a decision.
type Triaged struct {
	Findings []catalog.Finding `json:"findings"`
	// Pending has the ids of those on which the decision awaits a second person.
	Pending []string `json:"pending,omitempty"`
}

// decider is the person behind a request, so that nobody approves their own decision with a second token.
func decider(who access.Principal) string { return cmp.Or(who.Person, who.Name) }

func (o TriageOrder) decision() (catalog.Triage, error) {
	t := catalog.Triage{Reason: strings.TrimSpace(o.Reason), Expires: catalog.Time{Time: o.Expires}}
	var errs [3]error
	t.Kind, errs[0] = parseChoice("the decision", cmp.Or(strings.TrimSpace(o.Kind), "none"),
		catalog.FalsePositive, catalog.AcceptedRisk, catalog.Answer, catalog.Rating, catalog.Reopen)
	t.Severity, errs[1] = parseChoice("the severity", o.Severity, contract.Severities...)
	t.Priority, errs[2] = parseChoice("the priority", o.Priority, catalog.Priorities...)
	switch err := cmp.Or(errs[:]...); {
	case err != nil:
		return t, err
	case t.Reason == "" || len(t.Reason) > maxReason:
		return t, fault.Invalid.New("a decision needs a reason, of at most %d bytes", maxReason)
	case t.Kind == catalog.AcceptedRisk && !o.Expires.After(time.Now()):
		return t, fault.Invalid.New("an accepted risk needs an expiry in the future")
	case t.Kind != catalog.AcceptedRisk && !o.Expires.IsZero():
		return t, fault.Invalid.New("only an accepted risk has an expiry")
	case t.Kind == catalog.Rating && (t.Severity == "") == (t.Priority == ""):
		return t, fault.Invalid.New("a rating has either a severity, for a finding, or a priority, for a lead")
	case t.Kind != catalog.Rating && (t.Severity != "" || t.Priority != ""):
		return t, fault.Invalid.New("only a rating has a severity or a priority")
	}
	return t, nil
}

// triageTargets returns the distinct findings that are named. With a run, they are as it has them.
func (s *Service) triageTargets(ctx context.Context, who access.Principal, names []string, repo, run string) ([]catalog.Finding, error) {
	if err := who.Require(access.Act); err != nil {
		return nil, err
	}
	if len(names) == 0 || len(names) > catalog.MaxPage {
		return nil, fault.Invalid.New("name from 1 to %d findings", catalog.MaxPage)
	}
	var targets []catalog.Finding
	for _, name := range names {
		f, err := s.triageTarget(ctx, who, FindingRef{ID: name, Repo: repo, Run: run})
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(targets, func(other catalog.Finding) bool { return other.ID == f.ID }) {
			targets = append(targets, f)
		}
	}
	return targets, nil
}

func (s *Service) triageTarget(ctx context.Context, who access.Principal, ref FindingRef) (catalog.Finding, error) {
	if ref.Run == "" {
		return s.NamedFinding(ctx, who, ref, access.Act)
	}
	r, err := s.ResolveFinding(ctx, who, ref, access.Act)
	f := r.Finding
	if f.Revision != r.Details.Revision {
		f.State, f.Revision, f.Verdict = catalog.FindingUntracked, r.Details.Revision, r.Record.Verdict
		f.Severity, f.OriginalSeverity = r.Details.RatedSeverity, r.Record.Level()
	}
	return f, err
}

func checkDecision(t catalog.Triage, f catalog.Finding) error {
	switch {
	case f.State == catalog.FindingFixed:
		return fault.Conflict.New("%s is fixed, so there is nothing to decide; if a pull request brings it back, name that run", f.ID)
	case f.Verdict == contract.Rejected:
		return fault.Conflict.New("%s was refuted, so there is nothing to decide; a spot check records that you disagree", f.ID)
	case f.Verdict != contract.NeedsValidation && (t.Kind == catalog.Answer || t.Priority != ""):
		return fault.Invalid.New("%s is a confirmed finding: only a lead has a question or a priority", f.ID)
	case f.Verdict != contract.Confirmed && t.Severity != "":
		return fault.Invalid.New("%s is a lead, which has a priority and no severity", f.ID)
	}
	return nil
}

// TriageFindings records a decision. One that dismisses a high or critical finding, or rates it
// lower than high, is pending until someone else approves it, unless the caller works alone.
func (s *Service) TriageFindings(ctx context.Context, who access.Principal, order TriageOrder) (Triaged, error) {
	targets, err := s.triageTargets(ctx, who, order.Findings, order.Repo, order.Run)
	if err != nil {
		return Triaged{}, err
	}
	decision, err := order.decision()
	if err != nil {
		return Triaged{}, err
	}
	if decision.Actor = decider(who); who.Local && !s.Serving {
		decision.Approver = decision.Actor
	}
	var out Triaged
	var decisions []catalog.Triage
	for _, f := range targets {
		t := decision
		if err := checkDecision(t, f); err != nil {
			return Triaged{}, err
		}
		if t.Finding, t.Revision = f.ID, f.Revision; t.NeedsApproval(f.Severity) || t.NeedsApproval(f.OriginalSeverity) {
			t.Status, out.Pending = catalog.TriagePending, append(out.Pending, f.ID)
		}
		decisions = append(decisions, t)
	}
	out.Findings, err = s.Catalog.Decide(ctx, decisions, s.Config().Due.For)
	return out, blame(err)
}

// Approval names findings whose pending decisions the caller agrees with.
type Approval struct {
	Findings []string `json:"findings" jsonschema:"ids or fingerprints"`
	Repo     string   `json:"repo,omitempty"`
}

// ApproveTriage lets pending decisions of other people take effect. To decline one, reopen the finding.
func (s *Service) ApproveTriage(ctx context.Context, who access.Principal, a Approval) (Triaged, error) {
	targets, err := s.triageTargets(ctx, who, a.Findings, a.Repo, "")
	if err != nil {
		return Triaged{}, err
	}
	var ids []string
	for _, f := range targets {
		ids = append(ids, f.ID)
	}
	findings, err := s.Catalog.Approve(ctx, ids, decider(who), s.Config().Due.For)
	if errors.Is(err, catalog.ErrSamePerson) {
		err = fault.Forbidden.Wrap(err)
	}
	return Triaged{Findings: findings}, blame(err)
}

// FindingAssignment changes who works on a finding. A field that is absent stays, and an empty one is cleared.
type FindingAssignment struct {
	ID       string  `json:"id"`
	Repo     string  `json:"repo,omitempty"`
	Assignee *string `json:"assignee,omitempty"`
	Ticket   *string `json:"ticket,omitempty" jsonschema:"an http or https link"`
}

func (a FindingAssignment) check() error {
	if a.Assignee != nil && (len(*a.Assignee) > maxAssignee || *a.Assignee != contract.Plain(*a.Assignee)) {
		return fault.Invalid.New("an assignee is one plain line of at most %d bytes", maxAssignee)
	}
	if a.Ticket == nil || *a.Ticket == "" {
		return nil
	}
	link, err := url.Parse(*a.Ticket)
	if err != nil || link.Scheme != "http" && link.Scheme != "https" || link.Host == "" || link.User != nil || len(*a.Ticket) > maxTicket {
		return fault.Invalid.New("a ticket is an http or https link of at most %d bytes, with no password in it", maxTicket)
	}
	return nil
}

// AssignFinding sets a finding's assignee or ticket.
func (s *Service) AssignFinding(ctx context.Context, who access.Principal, a FindingAssignment) (catalog.Finding, error) {
	targets, err := s.triageTargets(ctx, who, []string{a.ID}, a.Repo, "")
	if err = cmp.Or(err, a.check()); err != nil {
		return catalog.Finding{}, err
	}
	f, err := s.Catalog.AssignFinding(ctx, targets[0].ID, decider(who), a.Assignee, a.Ticket)
	return f, blame(err)
}

// SampleQuery says what to draw a sample from.
type SampleQuery struct {
	Repo string `json:"repo,omitempty"`
	Team string `json:"team,omitempty"`
	Size int    `json:"size,omitempty"`
}

// Sample is records for a person to check, with the outcome of the checks so far.
type Sample struct {
	Findings []catalog.Finding     `json:"findings"`
	Rate     catalog.SpotCheckRate `json:"rate"`
}

// SampleFindings draws rejected records and low findings at random, of those that nobody has checked.
func (s *Service) SampleFindings(ctx context.Context, who access.Principal, q SampleQuery) (sample Sample, err error) {
	scope, err := s.findingScope(ctx, who, q.Repo, q.Team)
	if err != nil {
		return sample, err
	}
	if q.Size < 0 || q.Size > maxSample {
		return sample, fault.Invalid.New("a sample has from 1 to %d records", maxSample)
	}
	if sample.Findings, err = s.Catalog.SampleFindings(ctx, scope, cmp.Or(q.Size, defaultSample)); err != nil {
		return sample, err
	}
	sample.Rate, err = s.Catalog.SpotCheckRate(ctx, scope)
	return sample, err
}

// SpotCheck is a person's word on a sampled record.
type SpotCheck struct {
	ID     string `json:"id"`
	Repo   string `json:"repo,omitempty"`
	Agree  bool   `json:"agree"`
	Reason string `json:"reason,omitempty" jsonschema:"needed to disagree"`
}

// SpotCheckFinding records whether the caller agrees with a record, and returns the rate of their teams.
func (s *Service) SpotCheckFinding(ctx context.Context, who access.Principal, check SpotCheck) (catalog.SpotCheckRate, error) {
	targets, err := s.triageTargets(ctx, who, []string{check.ID}, check.Repo, "")
	if err != nil {
		return catalog.SpotCheckRate{}, err
	}
	reason := strings.TrimSpace(check.Reason)
	if reason == "" && !check.Agree || len(reason) > maxReason {
		return catalog.SpotCheckRate{}, fault.Invalid.New("say why you disagree, in at most %d bytes", maxReason)
	}
	if err := s.Catalog.SpotCheck(ctx, targets[0].ID, decider(who), check.Agree, reason); err != nil {
		return catalog.SpotCheckRate{}, blame(err)
	}
	return s.Catalog.SpotCheckRate(ctx, catalog.FindingScope{Teams: who.VisibleTeams()})
}
