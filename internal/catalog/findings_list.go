package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// ErrCursor says that a page was asked for after something that no list returned.
var ErrCursor = errors.New("after is not the next of a page in this order")

// FindingOrder is an order of findings.
type FindingOrder string

// The orders.
const (
	// WorstFirst puts findings by severity, then leads by priority, and the newest first among equals.
	WorstFirst  FindingOrder = "severity"
	NewestFirst FindingOrder = "newest"
	// DueFirst leaves out whatever has no due date.
	DueFirst FindingOrder = "due"
)

// FindingOrders lists the orders.
var FindingOrders = []FindingOrder{WorstFirst, NewestFirst, DueFirst}

// FindingFilter selects findings. A zero field selects all.
type FindingFilter struct {
	FindingScope
	States  []FindingState
	Verdict contract.Verdict
	// MinSeverity selects findings only, and Priority leads only.
	MinSeverity contract.Severity
	Priority    contract.Priority
	// Owner is one of the code's owners, or the assignee.
	Class, Owner, Assignee string
	Overdue, Pending       bool
	// Text has words that must all be in the title, file or CWE, in any letter case.
	Text string
	// Order is WorstFirst if empty. After is the cursor that the previous page came with.
	Order FindingOrder
	After string
	Limit int
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

func likeAnywhere(text string) string { return "%" + likeEscaper.Replace(strings.ToLower(text)) + "%" }

func (f FindingFilter) where() where {
	w := f.FindingScope.where().is("class", f.Class).is("assignee", f.Assignee)
	if low, high := f.weights(); low > 0 || high < severityWeight(contract.Critical) {
		column := "weight"
		if f.Order != WorstFirst || f.Pending {
			column = "weight + 0" // keeps SQLite on the index of the order, or of those that are pending
		}
		w = w.and(column+" BETWEEN ? AND ?", low, high)
	}
	if f.Owner != "" {
		w = w.and(`(owners LIKE ? ESCAPE '\' OR assignee = ?)`, likeAnywhere(" "+f.Owner+" "), f.Owner)
	}
	if f.Overdue {
		column := "due"
		if f.Order != DueFirst {
			column = "due + 0"
		}
		w = w.and(column+" BETWEEN 1 AND ?", now())
	}
	if f.Pending {
		w = w.and("pending")
	}
	for word := range strings.FieldsSeq(f.Text) {
		w = w.and(`words LIKE ? ESCAPE '\'`, likeAnywhere(word))
	}
	return w
}

// weights returns the range that the verdict, severity and priority leave.
func (f FindingFilter) weights() (low, high int) {
	low, high = severityWeight(f.MinSeverity), severityWeight(contract.Critical)
	within := func(from, to int) { low, high = max(low, from), min(high, to) }
	switch f.Verdict {
	case contract.Confirmed:
		within(severityWeight(contract.Informational), high)
	case contract.NeedsValidation:
		within(1, len(Priorities))
	case contract.Rejected:
		within(0, 0)
	}
	if f.Priority != "" {
		within(priorityWeight(f.Priority), priorityWeight(f.Priority))
	}
	return low, high
}

// position places a finding in an order, lowest first.
func (o FindingOrder) position(f Finding) []int64 {
	switch o {
	case NewestFirst:
		return []int64{0, -f.Seq}
	case DueFirst:
		return []int64{f.Due.UnixMicro(), f.Seq}
	}
	return []int64{-int64(f.weight()), -f.Seq}
}

// seek narrows w to what comes after a cursor, and returns the ORDER BY that goes with it.
func (o FindingOrder) seek(w where, after string) (where, string, error) {
	var first, second int64
	if _, err := fmt.Sscanf(after, string(o)+"_%d_%d", &first, &second); after != "" && err != nil {
		return w, "", ErrCursor
	}
	order, rest := "weight DESC, seq DESC", w.and("(weight, seq) < (?, ?)", -first, -second)
	switch o {
	case NewestFirst:
		order, rest = "seq DESC", w.and("seq < ?", -second)
	case DueFirst:
		w = w.and("due > 0")
		order, rest = "due, seq", w.and("(due, seq) > (?, ?)", first, second)
	}
	if after == "" {
		return w, order, nil
	}
	return rest, order, nil
}

// Findings returns one page, and the cursor of the next, which is empty after the last.
func (c *Catalog) Findings(ctx context.Context, f FindingFilter) (page []Finding, next string, err error) {
	if err := c.ExpireTriage(ctx); err != nil {
		return nil, "", err
	}
	f.Order = cmp.Or(f.Order, WorstFirst)
	w, order, err := f.Order.seek(f.where(), f.After)
	if err != nil {
		return nil, "", err
	}
	column, limit := "state", pageSize(f.Limit)
	if f.Repo != "" {
		column = "state || ''" // the repository's own index is the shorter way
	}
	if f.Pending {
		order = "0 * seq, " + order // and so is the index of the few that are pending
	}
	// A query for each state walks an index in order. One for all would have to sort.
	for _, state := range FindingStates {
		if f.States != nil && !slices.Contains(f.States, state) || f.Overdue && state != FindingOpen {
			continue
		}
		var part []Finding
		w := w.and(column+" = ?", state)
		if err := c.read(ctx).list(&part, selectFindings+w.String()+`ORDER BY `+order+` LIMIT ?`, append(w.args, limit+1)...); err != nil {
			return nil, "", err
		}
		page = append(page, part...)
	}
	slices.SortFunc(page, func(a, b Finding) int { return slices.Compare(f.Order.position(a), f.Order.position(b)) })
	if len(page) <= limit {
		return page, "", nil
	}
	last := f.Order.position(page[limit-1])
	return page[:limit], fmt.Sprintf("%s_%d_%d", f.Order, last[0], last[1]), nil
}
