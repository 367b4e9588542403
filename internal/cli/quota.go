package cli

import (
	"context"
	"encoding/csv"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

func (a *app) quotaCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "quota", Short: "Show each team's quotas, and how much of them is used", Args: cobra.NoArgs,
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
			teams, err := api.ListTeams.Call(ctx, s.Client, fleet.None{})
			if err != nil {
				return err
			}
			return show(a, teams, func() {
				rows := [][]string{{"TEAM", "REPOSITORIES", "PER", "DOLLARS", "TOKENS", "RUNS", "AGENTS", "RENEWS"}}
				if teams.Organisation != nil {
					rows = append(rows, quotaRows("(organisation)", *teams.Organisation)...)
				}
				for _, team := range teams.Items {
					rows = append(rows, quotaRows(team.Name, team)...)
				}
				a.table(rows)
			})
		})}
	cmd.AddCommand(a.statementCommand())
	return cmd
}

func usedOf[T ~int | ~int64](used, limit T) string {
	if limit == 0 {
		return fmt.Sprint(used)
	}
	return fmt.Sprintf("%v of %v", used, limit)
}

func quotaRows(name string, team fleet.Team) (rows [][]string) {
	for _, use := range team.Quotas {
		q, used := use.Quota, use.Total
		rows = append(rows, []string{name, strconv.Itoa(team.Repos), string(q.Per), usedOf(used.Spent, q.USD), usedOf(used.Tokens, q.Tokens),
			usedOf(used.Runs, q.Runs), usedOf(use.Agents, q.Agents), use.End.Format(time.DateOnly)})
	}
	if rows == nil {
		return [][]string{{name, strconv.Itoa(team.Repos), "no quota", "-", "-", "-", "-", "-"}}
	}
	return rows
}

func (a *app) statementCommand() *cobra.Command {
	q := fleet.StatementQuery{Limit: catalog.MaxPage}
	cmd := &cobra.Command{Use: "statement", Short: "Write every model call as CSV, with its team, run, price and request id", Args: cobra.NoArgs,
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
			fetch := func(after string) (fleet.Page[catalog.Call], error) {
				q.After = after
				return api.Statement.Call(ctx, s.Client, q)
			}
			if !a.json {
				return a.writeStatement(fetch)
			}
			calls, err := everyPage(fetch)
			if err != nil {
				return err
			}
			return show(a, fleet.Page[catalog.Call]{Items: calls}, nil)
		})}
	flags := cmd.Flags()
	flags.StringVar(&q.Team, "team", "", "only this team's")
	flags.StringVar(&q.Run, "run", "", "only this run's")
	flags.StringVar(&q.From, "from", "", "the first UTC `day`, as YYYY-MM-DD")
	flags.StringVar(&q.To, "to", "", "the last UTC `day`")
	return cmd
}

// writeStatement holds one page at a time, since a month can have millions of calls.
func (a *app) writeStatement(fetch func(after string) (fleet.Page[catalog.Call], error)) error {
	out := csv.NewWriter(a.stdout)
	rows := [][]string{{"time", "team", "repo", "run", "task", "role", "model", "state", "usd", "input_tokens", "cache_read_tokens",
		"cache_write_tokens", "output_tokens", "request_id"}}
	for after := ""; ; rows = nil {
		page, err := fetch(after)
		if err != nil {
			return err
		}
		for _, c := range page.Items {
			row := []string{c.Time.Format(time.RFC3339), c.Team, c.Repo, c.Run, c.Task, c.Role, c.Model, string(c.State), fmt.Sprintf("%.6f", c.Cost.Float()),
				fmt.Sprint(c.Usage.Input), fmt.Sprint(c.Usage.CacheRead), fmt.Sprint(c.Usage.CacheWrite), fmt.Sprint(c.Usage.Output), c.RequestID}
			for i, cell := range row {
				row[i] = fleet.SpreadsheetText(cell)
			}
			rows = append(rows, row)
		}
		if err := out.WriteAll(rows); err != nil || page.Next == "" {
			return err
		}
		after = page.Next
	}
}
