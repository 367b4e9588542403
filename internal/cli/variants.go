package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

func (a *app) variantsCommand() *cobra.Command {
	var order fleet.VariantsOrder
	cmd := &cobra.Command{Use: "variants FINDING --team TEAM", Short: "Hunt for a confirmed finding's mistake in other repositories", Args: cobra.ExactArgs(1),
		Long: `Hunt for the mistake of a confirmed finding across repositories.

One agent writes searches, which must match the original. Code runs them over each repository's
newest snapshot, and only the lines that match go to verifiers.

Exit codes: 0 every repository was searched and every hit decided; 2 bad usage or input; 3 not so.`,
		RunE: a.connected(node.Work, func(ctx context.Context, s *session, args []string) error {
			order.ID = args[0]
			started, err := api.StartVariants.Call(ctx, s.Client, order)
			if err != nil {
				return err
			}
			a.announceErrand("Writing searches from", started)
			return a.followVariants(ctx, s, started.Run)
		})}
	flags := cmd.Flags()
	flags.StringVar(&order.Team, "team", "", payerUsage)
	flags.StringArrayVar(&order.Repos, "in", nil, "search the repositories with this name or `glob`; repeatable (default: all of yours)")
	flags.StringVar(&order.Repo, "repo", "", whichRepoUsage)
	cmd.AddCommand(&cobra.Command{Use: "show RUN", Short: "Show how a hunt stands", Args: cobra.ExactArgs(1),
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, args []string) error {
			hunt, err := api.GetVariants.Call(ctx, s.Client, fleet.RunRef{ID: args[0]})
			if err != nil {
				return err
			}
			return a.showVariants(hunt)
		})})
	return cmd
}

// followVariants watches a hunt, and then each run that verifies its hits.
func (a *app) followVariants(ctx context.Context, s *session, run fleet.Run) error {
	id := run.ID
	for {
		_, err := a.watch(ctx, s, run)
		var hunt fleet.Variants
		if err == nil {
			hunt, err = api.GetVariants.Call(ctx, s.Client, fleet.RunRef{ID: id})
		}
		open := slices.IndexFunc(hunt.Repos, func(r fleet.VariantRepo) bool { return r.Working })
		if open >= 0 {
			run, err = api.GetRun.Call(ctx, s.Client, fleet.RunRef{ID: hunt.Repos[open].Run})
		}
		switch {
		case err != nil:
			return exit{contract.ExitIncomplete, fmt.Sprintf("%v\nthe hunt is kept: `coordinator variants show %s`", err, id)}
		case open < 0:
			return a.finishVariants(hunt)
		}
		a.announceErrand("Verifying hits in", fleet.Started{Run: run})
	}
}

func (a *app) finishVariants(hunt fleet.Variants) error {
	switch err := a.showVariants(hunt); {
	case err != nil:
		return err
	case hunt.Run.State != catalog.Complete:
		return exit{contract.ExitIncomplete, hunt.Run.Reason}
	case slices.ContainsFunc(hunt.Repos, func(r fleet.VariantRepo) bool { return !r.Settled() }):
		return exit{contract.ExitIncomplete, "not every repository was searched and every hit decided"}
	}
	return nil
}

func (a *app) showVariants(hunt fleet.Variants) error {
	return show(a, hunt, func() {
		a.print("Hunt %s: %s", hunt.Run.ID, strings.TrimSpace(string(hunt.Run.State)+" "+hunt.Run.Reason))
		if hunt.Searches == nil {
			return
		}
		a.print("%s", hunt.Searches.Mistake)
		for _, search := range hunt.Searches.Patterns {
			a.print("  %s", search.Regex)
		}
		rows := [][]string{{"REPOSITORY", "WHERE", "OUTCOME", "FINDING"}}
		for _, repo := range hunt.Repos {
			rows = append(rows, variantRows(repo)...)
		}
		a.print("")
		a.table(rows)
	})
}

func variantRows(repo fleet.VariantRepo) (rows [][]string) {
	for _, hit := range repo.Hits {
		outcome := strings.ReplaceAll(hit.Outcome, "_", " ")
		if hit.Known {
			outcome += " (on record already)"
		}
		rows = append(rows, []string{repo.RepoName, fmt.Sprintf("%s:%d", hit.File, hit.Line), outcome, hit.Finding})
	}
	if note := repo.Note(); note != "" {
		rows = append(rows, []string{repo.RepoName, "", note, ""})
	}
	return rows
}
