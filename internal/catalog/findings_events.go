package catalog

import (
	"context"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// EventKind says what happened to a finding.
type EventKind string

// The kinds of event. Runs cause the first five.
const (
	EventNew       EventKind = "new"
	EventBackAgain EventKind = "back_again"
	EventFixed     EventKind = "fixed"
	EventRefuted   EventKind = "refuted"
	// EventChanged is a new verdict, severity or priority of something that was open already.
	EventChanged EventKind = "changed"
	// EventProposed is a decision that awaits a second person, and EventTriaged one that takes effect.
	EventProposed    EventKind = "proposed"
	EventTriaged     EventKind = "triaged"
	EventLapsed      EventKind = "lapsed"
	EventReopened    EventKind = "reopened"
	EventAssigned    EventKind = "assigned"
	EventSpotChecked EventKind = "spot_checked"
)

// FindingEvent is one entry of a finding's history, and of the feed.
type FindingEvent struct {
	// Seq rises in the order of commits, so a reader that follows it misses nothing.
	Seq     int64     `json:"seq"`
	Finding string    `json:"finding"`
	Repo    string    `json:"repo"`
	Team    string    `json:"team,omitempty"`
	Kind    EventKind `json:"kind"`
	// Was is the state before the event. The next four describe the finding after it.
	Was      FindingState      `json:"was,omitempty"`
	State    FindingState      `json:"state"`
	Verdict  contract.Verdict  `json:"verdict"`
	Severity contract.Severity `json:"severity,omitempty"`
	Priority contract.Priority `json:"priority,omitempty"`
	// Actor is the person who caused it, or Run the run.
	Actor string `json:"actor,omitempty"`
	Run   string `json:"run,omitempty" db:"run_id"`
	Note  string `json:"note,omitempty"`
	Time  Time   `json:"time" db:"happened"`
	// RepoName and Title are as they are now.
	RepoName string `json:"repo_name" db:"repo_name"`
	Title    string `json:"title"`
}

// changeFinding stores f, with the event that made it of was.
func (s session) changeFinding(was, f Finding, e FindingEvent) error {
	if err := s.putFinding(f); err != nil {
		return err
	}
	return s.addFindingEvent(was, f, e)
}

func (s session) addFindingEvent(was, f Finding, e FindingEvent) error {
	seq, err := s.nextFindingSeq()
	if err != nil {
		return err
	}
	if e.Time.IsZero() {
		e.Time = now()
	}
	err = s.exec(`INSERT INTO finding_events (seq, repo, team, finding, kind, was, was_weight, state, weight,
			verdict, severity, priority, actor, run_id, note, happened) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		seq, f.Repo, f.Team, f.ID, e.Kind, was.State, was.weight(), f.State, f.weight(),
		f.Verdict, f.Severity, f.Priority, e.Actor, e.Run, e.Note, e.Time)
	if err != nil {
		return err
	}
	return s.tallyEvents(tallyIn, "seq", seq)
}

// EventFilter selects events. A zero field selects all.
type EventFilter struct {
	FindingScope
	Finding, Run string
	// After is the Seq of the last event that the reader has.
	After int64
	// Latest turns the order round.
	Latest bool
	Limit  int
}

// FindingEvents returns one page of events, oldest first.
func (c *Catalog) FindingEvents(ctx context.Context, f EventFilter) ([]FindingEvent, error) {
	if err := c.ExpireTriage(ctx); err != nil {
		return nil, err
	}
	w, order := f.where().is("finding", f.Finding).is("run_id", f.Run).and("seq > ?", f.After), "seq"
	if f.Latest {
		order = "seq DESC"
	}
	events := []FindingEvent{}
	err := c.read(ctx).list(&events, `SELECT e.seq, finding, e.repo, e.team, kind, was, e.state, e.verdict, e.severity, e.priority,
			actor, e.run_id, note, happened, repo_name, title
		FROM (SELECT * FROM finding_events`+w.String()+`ORDER BY `+order+` LIMIT ?) e
		JOIN findings ON id = finding ORDER BY e.`+order, append(w.args, pageSize(f.Limit))...)
	return events, err
}
