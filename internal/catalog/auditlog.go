package catalog

import (
	"context"
	"time"
)

// LogEntry is one line of the audit log.
type LogEntry struct {
	Seq    int64  `json:"seq"`
	Time   Time   `json:"time" db:"at"`
	Actor  string `json:"actor"`
	Person string `json:"person"`
	Token  string `json:"token,omitempty" jsonschema:"the token's id"`
	Door   string `json:"door" jsonschema:"api, socket, dashboard or server"`
	Action string `json:"action"`
	Target string `json:"target,omitempty"`
	// Outcome is ok, failed, or the kind of the caller's fault.
	Outcome string `json:"outcome"`
}

// AppendLog gives an entry its number and time, and stores it. Nothing changes or removes one.
func (c *Catalog) AppendLog(ctx context.Context, e LogEntry) error {
	return c.tx(ctx, func(s session) error {
		return s.exec(`INSERT INTO audit_log (seq, at, actor, person, token, door, action, target, outcome)
			VALUES ((SELECT COALESCE(MAX(seq), 0) + 1 FROM audit_log), ?, ?, ?, ?, ?, ?, ?, ?)`,
			now(), e.Actor, e.Person, e.Token, e.Door, e.Action, e.Target, e.Outcome)
	})
}

// LogSpan selects one page of what happened at or after From and before To, by rising number.
type LogSpan struct {
	From, To time.Time
	After    int64
	Limit    int
}

func (p LogSpan) page(number, at string) (string, []any) {
	return ` WHERE ` + number + ` > ? AND ` + at + ` >= ? AND ` + at + ` < ? ORDER BY ` + number + ` LIMIT ?`,
		[]any{p.After, max(1, p.From.UnixMicro()), Time{p.To}, pageSize(p.Limit)}
}

// LogEntries returns a page of the audit log.
func (c *Catalog) LogEntries(ctx context.Context, span LogSpan) ([]LogEntry, error) {
	entries := []LogEntry{}
	clauses, args := span.page("seq", "at")
	err := c.read(ctx).list(&entries, `SELECT * FROM audit_log`+clauses, args...)
	return entries, err
}

// EndedAudit says how far one audit got.
type EndedAudit struct {
	Seq     int64    `json:"seq"`
	Time    Time     `json:"time" db:"ended"`
	Run     string   `json:"run" db:"id"`
	Repo    string   `json:"repo" db:"repo_name"`
	Team    string   `json:"team,omitempty"`
	Commit  string   `json:"commit,omitempty" db:"commit_id"`
	Profile string   `json:"profile"`
	State   RunState `json:"state"`
	Partial bool     `json:"partial"`
	Reason  string   `json:"reason,omitempty"`
}

// EndedAudits returns a page of the runs of one kind that ended in the span.
func (c *Catalog) EndedAudits(ctx context.Context, kind string, span LogSpan) ([]EndedAudit, error) {
	audits := []EndedAudit{}
	clauses, args := span.page("seq", "ended")
	err := c.read(ctx).list(&audits, `SELECT seq, ended, id, repo_name, team, commit_id, profile, state, partial, reason
		FROM (SELECT * FROM runs WHERE kind = ?) AS audits`+clauses, append([]any{kind}, args...)...)
	return audits, err
}

// LoggedDecision is something that a person did to a finding.
type LoggedDecision struct {
	Seq     int64        `json:"seq"`
	Time    Time         `json:"time" db:"happened"`
	Finding string       `json:"finding"`
	Repo    string       `json:"repo" db:"repo_name"`
	Team    string       `json:"team,omitempty"`
	Title   string       `json:"title"`
	Kind    EventKind    `json:"kind"`
	State   FindingState `json:"state"`
	Actor   string       `json:"actor,omitempty"`
	Note    string       `json:"note,omitempty"`
}

// LoggedDecisions returns a page of the proposals, decisions and reversals of triage.
func (c *Catalog) LoggedDecisions(ctx context.Context, span LogSpan) ([]LoggedDecision, error) {
	decisions := []LoggedDecision{}
	clauses, args := span.page("e.seq", "happened")
	err := c.read(ctx).list(&decisions, `SELECT e.seq, happened, finding, repo_name, e.team, title, kind, e.state, actor, note
		FROM finding_events e JOIN findings ON id = finding AND kind IN (?, ?, ?, ?)`+clauses,
		append([]any{EventProposed, EventTriaged, EventLapsed, EventReopened}, args...)...)
	return decisions, err
}
