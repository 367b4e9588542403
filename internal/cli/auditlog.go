package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

// logExport is everything that an auditor is given for some days.
type logExport struct {
	Format    int                      `json:"format"`
	Changes   []catalog.LogEntry       `json:"changes"`
	Coverage  []catalog.EndedAudit     `json:"coverage"`
	Decisions []catalog.LoggedDecision `json:"decisions"`
}

func (a *app) auditLogCommand() *cobra.Command {
	query := fleet.LogQuery{Limit: catalog.MaxPage}
	cmd := &cobra.Command{
		Use: "audit-log", Short: "Export who changed or read what, with the audits and decisions of the same days", Args: cobra.NoArgs,
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) (err error) {
			export := logExport{Format: 1}
			if export.Changes, err = wholeLog(ctx, s, api.AuditLog, query); err != nil {
				return err
			}
			if export.Coverage, err = wholeLog(ctx, s, api.LoggedCoverage, query); err != nil {
				return err
			}
			if export.Decisions, err = wholeLog(ctx, s, api.LoggedDecisions, query); err != nil {
				return err
			}
			return show(a, export, func() { a.printLog(export) })
		}),
	}
	cmd.Flags().StringVar(&query.From, "from", "", "the first `day`, as YYYY-MM-DD in UTC (default: the beginning)")
	cmd.Flags().StringVar(&query.To, "to", "", "the last `day`, which is included (default: today)")
	return cmd
}

func wholeLog[T any](ctx context.Context, s *session, list api.Operation[fleet.LogQuery, fleet.Page[T]], query fleet.LogQuery) ([]T, error) {
	all := []T{}
	for {
		page, err := list.Call(ctx, s.Client, query)
		if all = append(all, page.Items...); err != nil || page.Next == "" {
			return all, err
		}
		if query.After, err = strconv.ParseInt(page.Next, 10, 64); err != nil {
			return nil, err
		}
	}
}

func (a *app) printLog(export logExport) {
	at := func(t catalog.Time) string { return t.Format(time.RFC3339) }
	changes := [][]string{{"TIME", "ACTOR", "PERSON", "DOOR", "OUTCOME", "ACTION", "TARGET"}}
	for _, e := range export.Changes {
		changes = append(changes, []string{at(e.Time), e.Actor, e.Person, e.Door, e.Outcome, e.Action, e.Target})
	}
	coverage := [][]string{{"TIME", "RUN", "REPOSITORY", "TEAM", "PROFILE", "STATE", "REASON"}}
	for _, e := range export.Coverage {
		state := []string{string(e.State)}
		if e.Partial {
			state = append(state, "partial")
		}
		coverage = append(coverage, []string{at(e.Time), e.Run, e.Repo, cmp.Or(e.Team, "-"), e.Profile, strings.Join(state, ", "), e.Reason})
	}
	decisions := [][]string{{"TIME", "FINDING", "REPOSITORY", "EVENT", "STATE", "ACTOR", "NOTE"}}
	for _, e := range export.Decisions {
		decisions = append(decisions, []string{at(e.Time), e.Finding, e.Repo, string(e.Kind), string(e.State), e.Actor, e.Note})
	}
	for i, rows := range [][][]string{changes, coverage, decisions} {
		a.print("%s: %d", []string{"Changes and transcript reads", "Audits that ended", "Decisions"}[i], len(rows)-1)
		if len(rows) > 1 {
			a.table(rows)
		}
		a.print("")
	}
}
