package fleet

import (
	"context"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/reproduce"
)

var findingHeadings = []string{"id", "repository", "team", "state", "verdict", "severity", "original_severity", "priority", "original_priority",
	"title", "cwe", "class", "file", "line", "question", "owners", "assignee", "ticket", "triage", "first_seen", "last_seen", "fixed", "due", "fingerprint", "run"}

func findingRow(f catalog.Finding) []string {
	when := func(t catalog.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.Format(time.RFC3339)
	}
	row := []string{f.ID, f.RepoName, f.Team, string(f.State), string(f.Verdict), string(f.Severity), string(f.OriginalSeverity), string(f.Priority), string(f.OriginalPriority),
		f.Title, f.CWE, f.Class, f.File, strconv.Itoa(f.Line), f.Question, strings.Join(f.Owners, " "), f.Assignee, f.Ticket, string(f.Triage),
		when(f.FirstSeen), when(f.LastSeen), when(f.Fixed), when(f.Due), f.Fingerprint, f.Run}
	for i, cell := range row {
		row[i] = SpreadsheetText(cell)
	}
	return row
}

// SpreadsheetText makes text one line that no spreadsheet takes for a formula.
func SpreadsheetText(text string) string {
	text = contract.Plain(text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}

// ExportFindings writes as CSV all that ListFindings would page through, or the first Limit of
// it. If the query is refused, nothing is written.
func (s *Service) ExportFindings(ctx context.Context, who access.Principal, q FindingQuery, w io.Writer) error {
	out, rows, left := csv.NewWriter(w), [][]string{findingHeadings}, q.Limit
	for {
		if q.Limit = catalog.MaxPage; left > 0 {
			q.Limit = left
		}
		page, err := s.ListFindings(ctx, who, q)
		if err != nil {
			return err
		}
		for _, f := range page.Items {
			rows = append(rows, findingRow(f))
		}
		if err := out.WriteAll(rows); err != nil || page.Next == "" || left == len(page.Items) {
			return err
		}
		q.After, rows, left = page.Next, nil, left-len(page.Items)
	}
}

// FindingCheck returns what is needed to run a confirmed finding's check again.
func (s *Service) FindingCheck(ctx context.Context, who access.Principal, ref FindingRef) (reproduce.Check, error) {
	r, err := s.ResolveFinding(ctx, who, ref, access.ReadSource)
	if err != nil {
		return reproduce.Check{}, err
	}
	return reproduce.CheckOf(r.Result, r.Record.Fingerprint)
}
