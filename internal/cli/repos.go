package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

var coverageWords = map[catalog.Coverage]string{catalog.NeverExamined: "never examined", catalog.ScanOnly: "scan only",
	catalog.PartlyExamined: "partly examined", catalog.FullyExamined: "complete"}

func (a *app) reposCommand() *cobra.Command {
	cmd := a.listReposCommand("repos", "List the fleet's repositories, and how much of each was examined")
	cmd.AddCommand(a.listReposCommand("list", "List repositories, by name"), a.purgeCommand(),
		&cobra.Command{Use: "show REPO", Short: "Show a repository", Args: cobra.ExactArgs(1),
			RunE: a.connected(node.Browse, func(ctx context.Context, s *session, args []string) error {
				repo, err := api.GetRepo.Call(ctx, s.Client, fleet.RepoRef{ID: args[0]})
				if err != nil {
					return err
				}
				return show(a, repo, func() { a.printRepo(repo) })
			})},
		&cobra.Command{Use: "sync", Short: "List the sources now", Args: cobra.NoArgs,
			RunE: a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
				failing, err := api.SyncSources.Call(ctx, s.Client, fleet.None{})
				if err == nil {
					err = show(a, failing, func() { a.warnOfSources(failing.Items) })
				}
				if err == nil && len(failing.Items) > 0 {
					return exit{code: contract.ExitIncomplete}
				}
				return err
			})})
	return cmd
}

func (a *app) warnOfSources(failing []catalog.RepoSource) {
	for _, source := range failing {
		a.say("Warning: %s keeps its %d last known repositories: %s", source.ID, source.Repos, source.Problem)
	}
}

func (a *app) listReposCommand(use, short string) *cobra.Command {
	q := fleet.RepoQuery{Limit: catalog.MaxPage}
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs,
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
			var page fleet.RepoPage
			repos, err := everyPage(func(after string) (_ fleet.Page[fleet.Repo], err error) {
				q.After = after
				page, err = api.ListRepos.Call(ctx, s.Client, q)
				return page.Page, err
			})
			if err != nil {
				return err
			}
			page.Items = repos
			return show(a, page, func() { a.repoTable(page) })
		})}
	flags := cmd.Flags()
	flags.StringVar(&q.Team, "team", "", "only this team's")
	flags.StringVar(&q.Search, "search", "", "only those with this `text` in their name")
	flags.StringVar((*string)(&q.Coverage), "coverage", "", "never, scan, partial or complete")
	flags.BoolVar(&q.Troubled, "troubled", false, "only those whose last attempt failed, or whose configuration has a problem")
	flags.BoolVar(&q.Absent, "absent", false, "those that no source lists any more")
	return cmd
}

func (a *app) repoTable(page fleet.RepoPage) {
	defer a.warnOfSources(page.FailingSources)
	if len(page.Items) == 0 {
		a.say("No repository matches. They come from the sources of the fleet's configuration.")
		return
	}
	rows := [][]string{{"REPOSITORY", "TEAM", "COVERAGE", "PROFILE", "AUDITED", "TROUBLE"}}
	for _, repo := range page.Items {
		trouble := repo.Problems
		if repo.Failure != "" {
			trouble = slices.Concat([]string{"last attempt: " + unsnake(repo.Failure)}, trouble)
		}
		rows = append(rows, []string{repo.Name, repo.Team, coverageWords[repo.Coverage], cmp.Or(repo.LastProfile, "-"),
			localTime(repo.LastAudited.Time), strings.Join(trouble, "; ")})
	}
	a.table(rows)
}

func (a *app) printRepo(repo fleet.Repo) {
	rows := [][]string{{"Repository", repo.Name}, {"Id", repo.ID}, {"Source", repo.CloneURL}, {"Path", repo.Path}, {"Branch", repo.Branch},
		{"Team", fmt.Sprintf("%s (%s)", repo.Team, repo.TeamReason)}, {"Profile", repo.Profile}, {"Coverage", coverageWords[repo.Coverage]}}
	if repo.LastRun != "" {
		rows = append(rows, []string{"Last run", fmt.Sprintf("%s, %s, at %s", repo.LastRun, repo.LastProfile, localTime(repo.LastAudited.Time))})
	}
	if repo.Failure != "" {
		rows = append(rows, []string{"Failed", fmt.Sprintf("at %s: %s", localTime(repo.Failed.Time), repo.FailureReason)})
	}
	if !repo.Absent.IsZero() {
		rows = append(rows, []string{"Absent", "no source has listed it since " + localTime(repo.Absent.Time)})
	}
	for _, problem := range repo.Problems {
		rows = append(rows, []string{"Problem", problem})
	}
	a.table(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

func (a *app) purgeCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{Use: "purge REPO --yes", Short: "Delete a repository's source, runs, findings and decisions", Args: cobra.ExactArgs(1),
		PreRunE: func(_ *cobra.Command, args []string) error {
			if yes {
				return nil
			}
			return fault.Invalid.New("this deletes the source, runs, findings and decisions of %s for good: add --yes", args[0])
		},
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, args []string) error {
			purged, err := api.PurgeRepo.Call(ctx, s.Client, fleet.RepoRef{ID: a.repository(args[0])})
			if err != nil {
				return err
			}
			return show(a, purged, func() {
				a.print("Purged %s: %d runs. While a source lists it, the next sweep audits it again.", strings.Join(purged.Repos, ", "), purged.Runs)
			})
		})}
	cmd.Flags().BoolVar(&yes, "yes", false, "confirm that this cannot be undone")
	return cmd
}

func (a *app) fleetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "fleet", Short: "Pause or resume the whole fleet, or apply retention"}
	cmd.AddCommand(&cobra.Command{Use: "pause [REASON]", Short: "Admit no more model calls, of any run",
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, args []string) error {
			if _, err := api.PauseFleet.Call(ctx, s.Client, fleet.FleetPause{Reason: strings.Join(args, " ")}); err != nil {
				return err
			}
			a.say("The fleet is paused. Calls in flight finish, and `coordinator fleet resume` goes on from there.")
			return nil
		})},
		&cobra.Command{Use: "resume", Short: "Lift the fleet's pause", Args: cobra.NoArgs,
			RunE: a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
				_, err := api.ResumeFleet.Call(ctx, s.Client, fleet.None{})
				return err
			})},
		&cobra.Command{Use: "prune", Short: "Remove the snapshots and transcripts that are past their retention", Args: cobra.NoArgs,
			RunE: a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
				if s.node != nil && a.configFile == "" {
					a.say("No --config is given, so the default retention applies.")
				}
				pruned, err := api.ApplyRetention.Call(ctx, s.Client, fleet.None{})
				if err != nil {
					return err
				}
				return show(a, pruned, func() {
					a.print("Removed %d snapshots, the transcripts of %d runs, and %d stray checkpoints.", pruned.Snapshots, pruned.Transcripts, pruned.Checkpoints)
				})
			})})
	return cmd
}
