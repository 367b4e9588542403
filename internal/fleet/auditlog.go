package fleet

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
)

// maxLoggedTarget has room for the ids of a page of bulk triage.
const maxLoggedTarget = 8 << 10

// Record writes a change to the audit log, with the error that it ended in, if any. The target must
// hold no secret and no source. The API records its own operations; other doors call this.
func (s *Service) Record(ctx context.Context, who access.Principal, action, target string, outcome error) {
	if err := s.appendLog(ctx, who, action, target, outcome); err != nil {
		s.Logger.Error("the audit log missed a change", "actor", who.Name, "action", action, "error", err)
	}
}

func (s *Service) appendLog(ctx context.Context, who access.Principal, action, target string, outcome error) error {
	entry := catalog.LogEntry{Actor: who.Name, Person: who.Person, Token: who.Token, Door: string(who.Door),
		Action: action, Target: contract.Clip(target, maxLoggedTarget), Outcome: "ok"}
	if outcome != nil {
		entry.Outcome = cmp.Or(string(fault.KindOf(outcome)), "failed")
	}
	// Hanging up must not keep a caller out of the log.
	return s.Catalog.AppendLog(context.WithoutCancel(ctx), entry)
}

// LogQuery selects whole UTC days of the audit log.
type LogQuery struct {
	From  string `json:"from,omitempty" jsonschema:"the first day, as YYYY-MM-DD in UTC"`
	To    string `json:"to,omitempty" jsonschema:"the last day, which is included; today by default"`
	After int64  `json:"after,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

func (q LogQuery) span() (catalog.LogSpan, error) {
	from, badFrom := time.Parse(time.DateOnly, cmp.Or(q.From, "1970-01-01"))
	to, badTo := time.Parse(time.DateOnly, cmp.Or(q.To, time.Now().UTC().Format(time.DateOnly)))
	if badFrom != nil || badTo != nil || to.Before(from) {
		return catalog.LogSpan{}, fault.Invalid.New("from and to are days written as YYYY-MM-DD, and from is not after to")
	}
	return catalog.LogSpan{From: from, To: to.AddDate(0, 0, 1), After: q.After, Limit: pageSize(q.Limit)}, nil
}

func logPage[T any](who access.Principal, q LogQuery, list func(catalog.LogSpan) ([]T, error), seq func(T) int64) (page Page[T], err error) {
	span, err := q.span()
	if err = cmp.Or(who.Require(access.Oversee), err); err != nil {
		return page, err
	}
	if page.Items, err = list(span); len(page.Items) == span.Limit {
		page.Next = strconv.FormatInt(seq(page.Items[span.Limit-1]), 10)
	}
	return page, err
}

// AuditLog returns the changes and transcript reads of some days, oldest first.
func (s *Service) AuditLog(ctx context.Context, who access.Principal, q LogQuery) (Page[catalog.LogEntry], error) {
	return logPage(who, q, func(span catalog.LogSpan) ([]catalog.LogEntry, error) { return s.Catalog.LogEntries(ctx, span) },
		func(e catalog.LogEntry) int64 { return e.Seq })
}

// LoggedCoverage returns the audits that ended on some days, with how they ended.
func (s *Service) LoggedCoverage(ctx context.Context, who access.Principal, q LogQuery) (Page[catalog.EndedAudit], error) {
	return logPage(who, q, func(span catalog.LogSpan) ([]catalog.EndedAudit, error) {
		return s.Catalog.EndedAudits(ctx, audit.Kind, span)
	}, func(a catalog.EndedAudit) int64 { return a.Seq })
}

// LoggedDecisions returns the triage of some days.
func (s *Service) LoggedDecisions(ctx context.Context, who access.Principal, q LogQuery) (Page[catalog.LoggedDecision], error) {
	return logPage(who, q, func(span catalog.LogSpan) ([]catalog.LoggedDecision, error) {
		return s.Catalog.LoggedDecisions(ctx, span)
	}, func(d catalog.LoggedDecision) int64 { return d.Seq })
}
