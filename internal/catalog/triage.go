package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// ErrSamePerson says that someone tried to approve their own decision.
var ErrSamePerson = errors.New("a second person must approve it")

// TriageKind is what a person decided.
type TriageKind string

// The kinds. A finding has at most one standing Rating, and one of the first three.
const (
	FalsePositive TriageKind = "false_positive"
	AcceptedRisk  TriageKind = "accepted_risk"
	// Answer answers a lead's question, for its next verifier.
	Answer TriageKind = "answer"
	// Rating changes a finding's severity or a lead's priority.
	Rating TriageKind = "rating"
	// Reopen withdraws every decision but a standing Rating.
	Reopen TriageKind = "reopen"
)

// Dismisses reports whether the kind takes a finding out of the open ones.
func (k TriageKind) Dismisses() bool { return k == FalsePositive || k == AcceptedRisk }

// TriageStatus is where a decision stands.
type TriageStatus string

// The statuses.
const (
	TriagePending   TriageStatus = "pending"
	TriageStanding  TriageStatus = "standing"
	TriageLapsed    TriageStatus = "lapsed"
	TriageWithdrawn TriageStatus = "withdrawn"
)

// Triage is a person's decision on one revision of a finding's code.
type Triage struct {
	Seq         int64             `json:"seq"`
	Finding     string            `json:"finding"`
	Fingerprint string            `json:"fingerprint"`
	Revision    string            `json:"revision"`
	Kind        TriageKind        `json:"kind"`
	Status      TriageStatus      `json:"status"`
	Reason      string            `json:"reason"`
	Severity    contract.Severity `json:"severity,omitempty"`
	Priority    contract.Priority `json:"priority,omitempty"`
	Actor       string            `json:"actor"`
	// Approver is the second person, or the actor where one person may decide alone.
	Approver string `json:"approver,omitempty"`
	Created  Time   `json:"created"`
	Expires  Time   `json:"expires,omitzero"`
}

// NeedsApproval reports whether the decision cannot hold, as it is, for a finding of this severity.
func (t Triage) NeedsApproval(severity contract.Severity) bool {
	high := contract.High.Rank()
	lowers := t.Severity != "" && t.Severity.Rank() < high
	return t.Approver == "" && severity.Rank() >= high && (t.Kind.Dismisses() || lowers)
}

// Holds reports whether a standing decision applies to its record as a run has it.
func (t Triage) Holds(revision string, verdict contract.Verdict, severity contract.Severity) bool {
	return t.Revision == revision && t.suits(verdict) && !t.NeedsApproval(severity)
}

func (t Triage) suits(verdict contract.Verdict) bool {
	return (t.Severity == "" || verdict == contract.Confirmed) && (t.Priority == "" || verdict == contract.NeedsValidation)
}

// String says what was decided and why.
func (t Triage) String() string {
	what := strings.ReplaceAll(string(t.Kind), "_", " ")
	if t.Kind == Rating {
		what = "rated " + string(t.Severity) + string(t.Priority)
	}
	if !t.Expires.IsZero() {
		what += " until " + t.Expires.UTC().Format(time.DateOnly)
	}
	return what + ": " + t.Reason
}

const (
	selectTriage = `SELECT seq, finding, fingerprint, revision, kind, status, reason, severity, priority, actor, approver, created, expires FROM triage`
	triageInPlay = `status IN ('pending', 'standing')`
)

func (s session) triageInPlay(finding string) (list []Triage, err error) {
	err = s.list(&list, selectTriage+` WHERE finding = ? AND `+triageInPlay+` ORDER BY seq`, finding)
	return list, err
}

func (s session) setTriageStatus(t Triage, status TriageStatus) error {
	return s.exec(`UPDATE triage SET status = ?, approver = ? WHERE seq = ?`, status, t.Approver, t.Seq)
}

// applyTriage sets the fields of f that follow from the decisions on its revision. With no policy
// the due date stays.
func (s session) applyTriage(f *Finding, due DuePolicy) error {
	decisions, err := s.triageInPlay(f.ID)
	f.Severity, f.Priority, f.Triage, f.Pending = f.OriginalSeverity, f.OriginalPriority, "", false
	for _, t := range decisions {
		switch {
		case t.Status == TriagePending:
			f.Pending = true
		case t.Revision != f.Revision:
		case t.Kind == Rating:
			f.Severity, f.Priority = cmp.Or(t.Severity, f.Severity), cmp.Or(t.Priority, f.Priority)
		default:
			f.Triage = t.Kind
		}
	}
	if !f.live() {
		return err
	}
	if f.State = FindingOpen; f.Triage.Dismisses() {
		f.State = FindingDismissed
	}
	if due != nil {
		if f.Due = (Time{}); due(f.Severity) > 0 {
			f.Due = Time{f.Opened.Add(due(f.Severity))}
		}
	}
	return err
}

// lapseTriage ends the decisions that do not outlast a finding's change from was to f, and says why.
func (s session) lapseTriage(was, f Finding) (notes []string, err error) {
	decisions, err := s.triageInPlay(f.ID)
	for _, t := range decisions {
		var why string
		switch {
		case t.Revision != f.Revision && t.Revision != was.Revision: // it is a branch's
			continue
		case t.Revision != f.Revision:
			why = "its code has changed"
		case !t.suits(f.Verdict):
			why = "its verdict has changed"
		case t.Status == TriageStanding && t.NeedsApproval(f.OriginalSeverity):
			why = "it is now " + string(f.OriginalSeverity) + ", which takes a second person"
		default:
			continue
		}
		notes, err = append(notes, why+"; was "+t.String()), cmp.Or(err, s.setTriageStatus(t, TriageLapsed))
	}
	return notes, err
}

// Decide records decisions, all or none, and returns their findings. Each needs Finding, Revision,
// Kind, Reason and Actor, and is pending if it has that Status. Only a finding that is still on the
// decision's revision changes with it.
func (c *Catalog) Decide(ctx context.Context, decisions []Triage, due DuePolicy) (findings []Finding, err error) {
	err = c.tx(ctx, func(s session) error {
		for _, t := range decisions {
			f, err := s.decide(t, due)
			if err != nil {
				return err
			}
			findings = append(findings, f)
		}
		return nil
	})
	return findings, err
}

func (s session) decide(t Triage, due DuePolicy) (Finding, error) {
	f, err := s.finding(t.Finding)
	if err != nil {
		return f, err
	}
	event := FindingEvent{Kind: EventTriaged, Actor: t.Actor, Note: t.String()}
	if t.Status == TriagePending {
		event.Kind = EventProposed
	}
	withdrawn, err := s.withdrawFor(t)
	switch {
	case err != nil:
	case t.Kind != Reopen:
		err = s.insertTriage(f, t)
	case withdrawn == 0:
		err = fmt.Errorf("%w: finding %s has no decision to withdraw", ErrState, f.ID)
	default:
		event.Kind, event.Note = EventReopened, t.Reason
	}
	if err != nil {
		return f, err
	}
	return s.afterTriage(f, event, due)
}

// withdrawFor withdraws what t replaces: any proposal and, unless t is one, the standing decision of its sort.
func (s session) withdrawFor(t Triage) (withdrawn int, err error) {
	others, err := s.triageInPlay(t.Finding)
	for _, other := range others {
		sameSort := (other.Kind == Rating) == (t.Kind == Rating)
		if other.Seq != t.Seq && other.Revision == t.Revision && (other.Status == TriagePending || sameSort && t.Status != TriagePending) {
			withdrawn, err = withdrawn+1, cmp.Or(err, s.setTriageStatus(other, TriageWithdrawn))
		}
	}
	return withdrawn, err
}

func (s session) insertTriage(f Finding, t Triage) error {
	seq, err := s.nextFindingSeq()
	if err != nil {
		return err
	}
	return s.exec(`INSERT INTO triage (seq, repo, finding, fingerprint, revision, kind, status, reason, severity, priority,
			actor, approver, created, expires) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		seq, f.Repo, f.ID, f.Fingerprint, t.Revision, t.Kind, cmp.Or(t.Status, TriageStanding), t.Reason, t.Severity, t.Priority,
		t.Actor, t.Approver, now(), t.Expires)
}

func (s session) afterTriage(was Finding, event FindingEvent, due DuePolicy) (Finding, error) {
	f := was
	if err := s.applyTriage(&f, due); err != nil {
		return f, err
	}
	return f, s.changeFinding(was, f, event)
}

// Approve lets the latest pending decision of each finding take effect, all or none. It fails with
// ErrState if one has none, and with ErrSamePerson if the approver proposed it.
func (c *Catalog) Approve(ctx context.Context, ids []string, approver string, due DuePolicy) (findings []Finding, err error) {
	err = c.tx(ctx, func(s session) error {
		for _, id := range ids {
			f, err := s.approve(id, approver, due)
			if err != nil {
				return err
			}
			findings = append(findings, f)
		}
		return nil
	})
	return findings, err
}

func (s session) approve(id, approver string, due DuePolicy) (Finding, error) {
	f, err := s.finding(id)
	if err != nil {
		return f, err
	}
	decisions, err := s.triageInPlay(id)
	if decisions = slices.DeleteFunc(decisions, func(t Triage) bool { return t.Status != TriagePending }); err != nil || len(decisions) == 0 {
		return f, cmp.Or(err, fmt.Errorf("%w: no decision on finding %s awaits approval", ErrState, id))
	}
	t := decisions[len(decisions)-1]
	if strings.EqualFold(t.Actor, approver) {
		return f, fmt.Errorf("you proposed the decision on finding %s: %w", id, ErrSamePerson)
	}
	t.Status, t.Approver = TriageStanding, approver
	_, err = s.withdrawFor(t)
	if err = cmp.Or(err, s.setTriageStatus(t, TriageStanding)); err != nil {
		return f, err
	}
	return s.afterTriage(f, FindingEvent{Kind: EventTriaged, Actor: approver, Note: "approved what " + t.Actor + " proposed; " + t.String()}, due)
}

// ExpireTriage ends the accepted risks whose time is up. The methods that return findings, events
// or triage call it themselves. It writes only if there is one.
func (c *Catalog) ExpireTriage(ctx context.Context) error {
	expired := func(s session) (list []Triage, err error) {
		err = s.list(&list, selectTriage+` WHERE expires > 0 AND `+triageInPlay+` AND expires <= ?`, now())
		return list, err
	}
	if list, err := expired(c.read(ctx)); err != nil || len(list) == 0 {
		return err
	}
	return c.tx(ctx, func(s session) error {
		list, err := expired(s)
		for _, t := range list {
			err = cmp.Or(err, s.expireTriage(t))
		}
		return err
	})
}

func (s session) expireTriage(t Triage) error {
	f, err := s.finding(t.Finding)
	if err = cmp.Or(err, s.setTriageStatus(t, TriageLapsed)); err != nil {
		return err
	}
	_, err = s.afterTriage(f, FindingEvent{Kind: EventLapsed, Note: "it has expired; was " + t.String(), Time: t.Expires}, nil)
	return err
}

// StandingTriage returns the decisions in force in a repository, oldest first.
func (c *Catalog) StandingTriage(ctx context.Context, repo string) ([]Triage, error) {
	return c.listTriage(ctx, match("repo = ? AND status = ?", repo, TriageStanding))
}

// TriageOf returns every decision ever made on a finding, oldest first.
func (c *Catalog) TriageOf(ctx context.Context, finding string) ([]Triage, error) {
	return c.listTriage(ctx, match("finding = ?", finding))
}

func (c *Catalog) listTriage(ctx context.Context, w where) ([]Triage, error) {
	if err := c.ExpireTriage(ctx); err != nil {
		return nil, err
	}
	list := []Triage{}
	err := c.read(ctx).list(&list, selectTriage+w.String()+`ORDER BY seq`, w.args...)
	return list, err
}
