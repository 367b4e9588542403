package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

const payerUsage = "the `team` whose quota pays (required)"

func (a *app) graphCommands() []*cobra.Command {
	return []*cobra.Command{a.dependentsCommand(), a.traceCommand(), a.variantsCommand(), a.groupsCommand()}
}

func (a *app) dependentsCommand() *cobra.Command {
	var q fleet.DependentsQuery
	cmd := &cobra.Command{Use: "dependents [PACKAGE]", Short: "List who uses a package, or which repositories depend on which", Args: cobra.MaximumNArgs(1),
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, args []string) error {
			q.Package = strings.Join(args, "")
			page, err := api.ListDependents.Call(ctx, s.Client, q)
			if err != nil {
				return err
			}
			return show(a, page, func() { a.dependentsTable(page) })
		})}
	flags := cmd.Flags()
	flags.StringVar(&q.Below, "below", "", "only before this `version`, or at one that is not known")
	flags.StringVar(&q.Ecosystem, "ecosystem", "", "only in this `ecosystem`, such as npm, PyPI or Go")
	flags.IntVar(&q.Limit, "limit", catalog.MaxPage, "how many to list")
	flags.StringVar(&q.After, "after", "", "go on from this `cursor`")
	return cmd
}

func (a *app) dependentsTable(page fleet.Dependents) {
	rows := [][]string{{"REPOSITORY", "TEAM", "PACKAGE", "ECOSYSTEM", "VERSION", "WHERE", "PUBLISHED BY"}}
	for _, d := range page.Items {
		version := cmp.Or(d.Version, "unknown")
		if d.Unsure {
			version += " (may be below)"
		}
		rows = append(rows, []string{d.RepoName, d.Team, d.Name, d.Ecosystem, version, fmt.Sprintf("%s:%d", d.File, d.Line), strings.Join(d.Publishers, ", ")})
	}
	if len(page.Items) == 0 {
		a.say("No manifest or lockfile that has been read matches.")
	} else {
		a.table(rows)
	}
	a.sayUnread(page.Unread)
	if page.Next != "" {
		a.say("For more: --after %s", page.Next)
	}
}

func (a *app) sayUnread(n int) {
	if n > 0 {
		a.say("Repositories whose packages have not been read in full, and which may be missing here: %d. A scan reads them, or says why it cannot.", n)
	}
}

func (a *app) traceCommand() *cobra.Command {
	var order fleet.TraceOrder
	cmd := &cobra.Command{Use: "trace FINDING [--team TEAM]", Short: "Show or examine the consumers of a library's finding", Args: cobra.ExactArgs(1),
		Long: `Show whether a library's confirmed finding is reachable in each repository that uses the library.

A consumer that may call the flaw at an affected version is examined by its next audit. With --team,
the files with those calls are audited now, at that team's cost.

Exit codes: 0 shown, or with --team all examined; 2 bad usage or input; 3 some are still not examined.`}
	cmd.Flags().StringVar(&order.Team, "team", "", "examine them now, and charge this `team`")
	cmd.Flags().StringVar(&order.Repo, "repo", "", whichRepoUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		mode := node.Work
		if order.ID = args[0]; order.Team == "" {
			mode = node.Browse
		}
		return a.connected(mode, func(ctx context.Context, s *session, _ []string) error { return a.trace(ctx, s, order) })(cmd, args)
	}
	return cmd
}

func (a *app) trace(ctx context.Context, s *session, order fleet.TraceOrder) error {
	if order.Team != "" {
		if err := a.examineConsumers(ctx, s, order); err != nil {
			return err
		}
	}
	consumers, err := api.ListConsumers.Call(ctx, s.Client, order.FindingRef)
	if err != nil {
		return err
	}
	err = show(a, consumers, func() {
		if a.consumersTable(consumers); len(consumers.Items) == 0 {
			a.say("None of your repositories is known to use a package that holds this as a confirmed finding.")
		}
		a.sayUnread(consumers.Unread)
	})
	for _, c := range consumers.Items {
		if err == nil && order.Team != "" && c.Reach == fleet.NotExamined {
			return exit{contract.ExitIncomplete, "not every consumer is examined"}
		}
	}
	return err
}

func (a *app) examineConsumers(ctx context.Context, s *session, order fleet.TraceOrder) error {
	tracing, err := api.TraceFinding.Call(ctx, s.Client, order)
	if err != nil {
		return err
	}
	for _, why := range tracing.Left {
		a.say("Left to its next audit: %s", why)
	}
	for _, run := range tracing.Runs {
		a.announceErrand("Examining", fleet.Started{Run: run})
	}
	for _, run := range tracing.Runs {
		if run, err = a.watch(ctx, s, run); err != nil {
			return exit{contract.ExitIncomplete, fmt.Sprintf("%v; the same command continues the trace", err)}
		}
		if run.State != catalog.Complete {
			a.say("Run %s of %s is %s: %s", run.ID, run.RepoName, run.State, run.Reason)
		}
	}
	return nil
}

func (a *app) consumersTable(consumers fleet.Consumers) {
	if len(consumers.Items) == 0 {
		return
	}
	rows := [][]string{{"CONSUMER", "TEAM", "VERSION", "FLAW", "WHY", "FINDING"}}
	for _, c := range consumers.Items {
		rows = append(rows, []string{c.RepoName, c.Team, strings.Join(c.Versions, ", "), strings.ReplaceAll(string(c.Reach), "_", " "), c.Reason, c.Finding})
	}
	if a.table(rows); consumers.OwnTeamsOnly {
		a.print("Other teams' repositories are not listed.")
	}
}

// findingElsewhere fetches a finding's consumers and copies, and returns what prints them.
func (a *app) findingElsewhere(ctx context.Context, s *session, id string) (func(), error) {
	consumers, err := api.ListConsumers.Call(ctx, s.Client, fleet.FindingRef{ID: id})
	if err != nil {
		return nil, err
	}
	groups, err := api.ListGroups.Call(ctx, s.Client, fleet.GroupQuery{Finding: id})
	return func() {
		if len(consumers.Items) > 0 {
			a.print("")
			a.consumersTable(consumers)
		}
		for _, group := range groups.Items {
			a.printList("One fix would close all of these", placesOf(group))
		}
	}, err
}

func placesOf(group fleet.Group) (places []string) {
	for _, f := range group.Places {
		places = append(places, fmt.Sprintf("%s  %s  %s:%d", f.ID, f.RepoName, f.File, f.Line))
	}
	return places
}

func (a *app) groupsCommand() *cobra.Command {
	var q fleet.GroupQuery
	cmd := &cobra.Command{Use: "groups", Short: "List the findings that one fix would close, with all their places", Args: cobra.NoArgs,
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
			page, err := api.ListGroups.Call(ctx, s.Client, q)
			if err != nil {
				return err
			}
			return show(a, page, func() {
				for _, group := range page.Items {
					a.printList(findingRating(group.Places[0])+"  "+group.Places[0].Title, placesOf(group))
				}
				if len(page.Items) == 0 {
					a.say("No open finding of yours has a known copy.")
				} else if page.Next != "" {
					a.say("For more: --after %s", page.Next)
				}
			})
		})}
	flags := cmd.Flags()
	flags.StringVar(&q.Team, "team", "", "only among this `team`'s findings")
	flags.IntVar(&q.Limit, "limit", 50, "how many to list")
	flags.StringVar(&q.After, "after", "", "go on from this `cursor`")
	cmd.AddCommand(a.reviewGroupsCommand())
	return cmd
}

func (a *app) reviewGroupsCommand() *cobra.Command {
	var order fleet.GroupReviewOrder
	cmd := &cobra.Command{Use: "review --team TEAM", Short: "Have a model judge the findings whose code is similar and not identical", Args: cobra.NoArgs,
		RunE: a.connected(node.Work, func(ctx context.Context, s *session, _ []string) error {
			review, err := api.ReviewGroups.Call(ctx, s.Client, order)
			if err != nil {
				return err
			}
			a.say("Lists to judge: %d. Left for the next review: %d. Too long to be copies: %d. Findings whose repositories do not allow the model: %d.",
				review.Chosen, review.Later, review.TooLong, review.Withheld)
			if review.Run == nil {
				return show(a, review, func() {})
			}
			a.announceErrand("Judging", *review.Run)
			return a.finish(ctx, s, review.Run.Run, "", "")
		})}
	cmd.Flags().StringVar(&order.Team, "team", "", payerUsage)
	cmd.Flags().Var(dollars{&order.MaxCost}, "max-cost", "the most to spend (default: the cap of an audit)")
	return cmd
}
