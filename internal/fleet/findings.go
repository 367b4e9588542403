package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
)

// AllStates, as a FindingQuery's State, selects findings in any state.
const AllStates = "all"

// maxSearch is far more than anyone types, and bounds the work of one search.
const maxSearch = 200

// FindingQuery selects findings and leads.
type FindingQuery struct {
	Repo     string `json:"repo,omitempty"`
	Team     string `json:"team,omitempty"`
	State    string `json:"state,omitempty" jsonschema:"open (the default), dismissed, fixed, refuted, untracked or all"`
	Verdict  string `json:"verdict,omitempty" jsonschema:"confirmed for findings, needs_validation for leads, or rejected"`
	Severity string `json:"severity,omitempty" jsonschema:"only findings of this severity or above"`
	Priority string `json:"priority,omitempty" jsonschema:"only leads of this priority: now, soon or later"`
	Class    string `json:"class,omitempty"`
	Owner    string `json:"owner,omitempty" jsonschema:"an owner of the code, or the assignee"`
	Assignee string `json:"assignee,omitempty"`
	Overdue  bool   `json:"overdue,omitempty"`
	Pending  bool   `json:"pending,omitempty" jsonschema:"only those with a decision that awaits a second person"`
	Text     string `json:"q,omitempty" jsonschema:"words that must all be in the title, file or CWE"`
	Sort     string `json:"sort,omitempty" jsonschema:"severity (the default), newest, or due, which lists only those with a due date"`
	After    string `json:"after,omitempty"`
	Limit    int    `json:"limit,omitempty"`
}

// parseChoice reads one of a few words in any letter case, or none.
func parseChoice[T ~string](what, word string, choices ...T) (T, error) {
	choice := T(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(word)), "-", "_"))
	if choice != "" && !slices.Contains(choices, choice) {
		return "", fault.Invalid.New("%s is one of %v, not %q", what, choices, contract.Clip(word, 40))
	}
	return choice, nil
}

func (q FindingQuery) filter(scope catalog.FindingScope) (catalog.FindingFilter, error) {
	f := catalog.FindingFilter{FindingScope: scope, Class: q.Class, Owner: q.Owner, Assignee: q.Assignee,
		Overdue: q.Overdue, Pending: q.Pending, Text: q.Text, After: q.After, Limit: q.Limit}
	var state catalog.FindingState
	var errs [6]error
	state, errs[0] = parseChoice("the state", q.State, slices.Concat(catalog.FindingStates, []catalog.FindingState{AllStates})...)
	f.Verdict, errs[1] = parseChoice("the verdict", q.Verdict, contract.Confirmed, contract.NeedsValidation, contract.Rejected)
	f.MinSeverity, errs[2] = parseChoice("the severity", q.Severity, contract.Severities...)
	f.Priority, errs[3] = parseChoice("the priority", q.Priority, catalog.Priorities...)
	f.Order, errs[4] = parseChoice("the order", q.Sort, catalog.FindingOrders...)
	if len(q.Text)+len(q.Owner) > maxSearch {
		errs[5] = fault.Invalid.New("a search has at most %d bytes", maxSearch)
	}
	if state == "" && (f.Verdict == contract.Rejected || f.Pending) {
		state = AllStates
	}
	if state != AllStates {
		f.States = []catalog.FindingState{cmp.Or(state, catalog.FindingOpen)}
	}
	return f, cmp.Or(errs[:]...)
}

// findingScope narrows what the caller sees to a repository and a team, if they name one.
func (s *Service) findingScope(ctx context.Context, who access.Principal, repo, team string) (catalog.FindingScope, error) {
	scope := catalog.FindingScope{Repo: who.Repo, Teams: who.Narrow(team)}
	if err := who.Require(access.Read); err != nil || repo == "" {
		return scope, err
	}
	found, err := s.Repository(ctx, who, repo)
	scope.Repo = found.ID
	return scope, err
}

// ListFindings returns the caller's findings and leads: by default the open ones, the worst first.
func (s *Service) ListFindings(ctx context.Context, who access.Principal, q FindingQuery) (Page[catalog.Finding], error) {
	page := Page[catalog.Finding]{Items: []catalog.Finding{}}
	scope, err := s.findingScope(ctx, who, q.Repo, q.Team)
	if err != nil {
		return page, err
	}
	filter, err := q.filter(scope)
	if err != nil {
		return page, err
	}
	found, next, err := s.Catalog.Findings(ctx, filter)
	if errors.Is(err, catalog.ErrCursor) {
		err = fault.Invalid.Wrap(err)
	}
	page.Items, page.Next = append(page.Items, found...), next
	return page, err
}

// FeedQuery selects events.
type FeedQuery struct {
	Repo  string `json:"repo,omitempty"`
	Team  string `json:"team,omitempty"`
	After string `json:"after,omitempty" jsonschema:"the cursor of the last answer"`
	Limit int    `json:"limit,omitempty"`
}

// Feed is the next part of the feed. Cursor is set even when there is no event, and More says
// whether to ask again at once.
type Feed struct {
	Events []catalog.FindingEvent `json:"events"`
	Cursor string                 `json:"cursor"`
	More   bool                   `json:"more"`
}

// FindingFeed returns every change to the caller's findings after a cursor, oldest first.
func (s *Service) FindingFeed(ctx context.Context, who access.Principal, q FeedQuery) (Feed, error) {
	scope, err := s.findingScope(ctx, who, q.Repo, q.Team)
	if err != nil {
		return Feed{}, err
	}
	after, err := strconv.ParseInt(cmp.Or(q.After, "0"), 10, 64)
	if err != nil {
		return Feed{}, fault.Invalid.New("after must be a cursor that the feed gave")
	}
	events, err := s.Catalog.FindingEvents(ctx, catalog.EventFilter{FindingScope: scope, After: after, Limit: q.Limit})
	if len(events) > 0 {
		after = events[len(events)-1].Seq
	}
	return Feed{Events: events, Cursor: strconv.FormatInt(after, 10), More: len(events) == pageSize(q.Limit)}, err
}
