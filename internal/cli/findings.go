package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/schema"
	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

func (a *app) findingCommands() []*cobra.Command {
	cmd := a.listFindingsCommand("findings", "List, show and triage findings and leads")
	cmd.AddCommand(a.listFindingsCommand("list", "List findings and leads, the worst first"), a.showFindingCommand(), a.triageCommand(),
		a.approveCommand(), a.assignCommand(), a.sampleCommand(), a.spotCheckCommand(), a.feedCommand(), a.reproduceCommand(), a.allowCommand())
	return []*cobra.Command{cmd, a.importCommand()}
}

// onRepo completes a command with a --repo flag, which sets repo as the coordinator takes it, and
// with a body that is given a session.
func (a *app) onRepo(cmd *cobra.Command, repo *string, usage string, run func(context.Context, *session, []string) error) *cobra.Command {
	cmd.Flags().StringVar(repo, "repo", "", usage)
	cmd.RunE = a.connected(node.Browse, func(ctx context.Context, s *session, args []string) error {
		if *repo != "" {
			*repo = a.repository(*repo)
		}
		return run(ctx, s, args)
	})
	return cmd
}

// The two meanings of --repo.
const (
	onlyRepoUsage  = "only this `repository`'s"
	whichRepoUsage = "the `repository`, if several have the fingerprint"
)

func (a *app) listFindingsCommand(use, short string) *cobra.Command {
	var q fleet.FindingQuery
	var asCSV bool
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	flags := cmd.Flags()
	flags.StringVar(&q.Team, "team", "", "only this team's")
	flags.StringVar(&q.State, "state", "", "open (the default), dismissed, fixed, refuted, untracked or all")
	flags.StringVar(&q.Verdict, "verdict", "", "confirmed for findings, needs_validation for leads, or rejected")
	flags.StringVar(&q.Severity, "severity", "", "only findings of this severity or above")
	flags.StringVar(&q.Priority, "priority", "", "only leads of this priority: now, soon or later")
	flags.StringVar(&q.Class, "class", "", "only this attack class")
	flags.StringVar(&q.Owner, "owner", "", "only those whose code this `name` owns, or that are assigned to it")
	flags.StringVar(&q.Assignee, "assignee", "", "only those assigned to this `name`")
	flags.BoolVar(&q.Overdue, "overdue", false, "only open findings past their due date")
	flags.BoolVar(&q.Pending, "pending", false, "only those with a decision that awaits a second person")
	flags.StringVar(&q.Text, "search", "", "`words` that must all be in the title, file or CWE")
	flags.StringVar(&q.Sort, "sort", "", "severity (the default), newest or due")
	flags.IntVar(&q.Limit, "limit", 50, "how many to list")
	flags.StringVar(&q.After, "after", "", "go on from this `cursor`")
	flags.BoolVar(&asCSV, "csv", false, "write CSV, of all that match unless --limit is given")
	return a.onRepo(cmd, &q.Repo, onlyRepoUsage, func(ctx context.Context, s *session, _ []string) error {
		if q.Limit < 1 {
			return fault.Invalid.New("--limit must be 1 or more")
		}
		if asCSV {
			if !flags.Changed("limit") {
				q.Limit = 0
			}
			return a.exportFindings(ctx, s, q)
		}
		page, err := api.ListFindings.Call(ctx, s.Client, q)
		if err != nil {
			return err
		}
		return show(a, page, func() {
			if a.findingTable(page.Items); len(page.Items) == 0 {
				a.say("No finding or lead matches. That says nothing of code that no model has audited: see `coordinator runs`.")
			} else if page.Next != "" {
				a.say("For more: --after %s", page.Next)
			}
		})
	})
}

func (a *app) exportFindings(ctx context.Context, s *session, q fleet.FindingQuery) error {
	query, encoder := url.Values{}, schema.NewEncoder()
	encoder.SetAliasTag("json")
	if err := encoder.Encode(q, query); err != nil {
		return err
	}
	body, err := s.Do(ctx, http.MethodGet, api.FindingsCSVPath+"?"+query.Encode(), "", nil)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(a.stdout, body)
	return err
}

func (a *app) findingTable(findings []catalog.Finding) {
	if len(findings) == 0 {
		return
	}
	rows := [][]string{{"ID", "RATING", "STATE", "REPOSITORY", "WHERE", "TITLE"}}
	for _, f := range findings {
		rows = append(rows, []string{f.ID, findingRating(f), findingState(f), f.RepoName, fmt.Sprintf("%s:%d", f.File, f.Line), contract.Clip(f.Title, 80)})
	}
	a.table(rows)
}

// findingRating is a severity or a priority, with the verifier's beside one that a person has changed.
func findingRating(f catalog.Finding) string {
	rated, original := string(f.Severity)+string(f.Priority), string(f.OriginalSeverity)+string(f.OriginalPriority)
	if rated != original {
		rated += " (was " + original + ")"
	}
	if f.Verdict == contract.NeedsValidation {
		return "lead, " + rated
	}
	return cmp.Or(rated, string(f.Verdict))
}

func findingState(f catalog.Finding) string {
	state := string(f.State)
	if f.Triage != "" {
		state += ", " + strings.ReplaceAll(string(f.Triage), "_", " ")
	}
	if f.Pending {
		state += ", awaits approval"
	}
	if f.Overdue() {
		state += ", overdue"
	}
	return state
}

func (a *app) feedCommand() *cobra.Command {
	var q fleet.FeedQuery
	cmd := &cobra.Command{Use: "feed", Short: "List every change to findings, oldest first", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&q.Team, "team", "", "only this team's")
	cmd.Flags().StringVar(&q.After, "after", "", "go on from this `cursor`")
	cmd.Flags().IntVar(&q.Limit, "limit", catalog.DefaultPage, "how many to list")
	return a.onRepo(cmd, &q.Repo, onlyRepoUsage, func(ctx context.Context, s *session, _ []string) error {
		feed, err := api.FindingFeed.Call(ctx, s.Client, q)
		if err != nil {
			return err
		}
		return show(a, feed, func() {
			rows := [][]string{{"WHEN", "FINDING", "REPOSITORY", "EVENT", "STATE", "BY", "NOTE"}}
			for _, e := range feed.Events {
				rows = append(rows, []string{e.Time.Local().Format(time.DateTime), e.Finding, e.RepoName, string(e.Kind), string(e.State),
					cmp.Or(e.Actor, e.Run), contract.Clip(cmp.Or(e.Note, e.Title), 80)})
			}
			a.table(rows)
			a.say("For later changes: --after %s", feed.Cursor)
		})
	})
}
