package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/node"
)

func (a *app) sweepCommands() []*cobra.Command {
	return []*cobra.Command{a.sweepCommand(), a.sweepsCommand(), a.reposCommand(), a.quotaCommand(), a.fleetCommand(), a.advisoriesCommand()}
}

// everyPage fetches a list page by page, from its start.
func everyPage[T any](fetch func(after string) (fleet.Page[T], error)) ([]T, error) {
	items := []T{}
	for after := ""; ; {
		page, err := fetch(after)
		if items, after = append(items, page.Items...), page.Next; err != nil || after == "" {
			return items, err
		}
	}
}

func localTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format(time.DateTime)
}

func (a *app) sweepCommand() *cobra.Command {
	var wait, estimate bool
	cmd := &cobra.Command{Use: "sweep NAME", Short: "Start a configured sweep now", Args: cobra.ExactArgs(1),
		Long: "Start a configured sweep now, or join the open one of that name.\n\n" +
			"With --wait the exit code is 3 unless every repository was examined or is empty.",
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, args []string) error {
			if estimate {
				return a.estimateSweep(ctx, s, args[0])
			}
			started, err := api.StartSweep.Call(ctx, s.Client, fleet.SweepOrder{Name: args[0]})
			if err != nil {
				return err
			}
			if started.Joined {
				a.say("Sweep %s of %s is open already, so no second one starts.", started.ID, started.Name)
			}
			if wait {
				return a.awaitSweep(ctx, s, started.Sweep)
			}
			return show(a, started, func() {
				a.print("Sweep %s is %s. `coordinator sweeps show %[1]s --wait` follows it.", started.ID, started.State)
			})
		})}
	cmd.Flags().BoolVar(&wait, "wait", false, "follow it to its end, and print its summary")
	cmd.Flags().BoolVar(&estimate, "estimate", false, "print what it would cost, and start nothing")
	cmd.MarkFlagsMutuallyExclusive("wait", "estimate")
	return cmd
}

func (a *app) awaitSweep(ctx context.Context, s *session, sweep fleet.Sweep) error {
	var said string
	var saidAt time.Time
	for heard := time.Now(); sweep.Ended.IsZero(); {
		if s.node != nil {
			return exit{contract.ExitUsage, "nothing is working on sweep " + sweep.ID + ": `coordinator serve` continues it"}
		}
		if line := sweepLine(sweep); line != said && time.Since(saidAt) > plainEvery/3 {
			a.say("%s", line)
			said, saidAt = line, time.Now()
		}
		select {
		case <-ctx.Done():
			return exit{contract.ExitIncomplete, "the sweep goes on: `coordinator sweeps cancel " + sweep.ID + "` stops it"}
		case <-time.After(slowestPoll):
		}
		latest, err := api.GetSweep.Call(ctx, s.Client, fleet.SweepRef{ID: sweep.ID})
		if err == nil {
			sweep, heard = latest, time.Now()
		} else if !errors.Is(err, api.ErrUnreachable) || time.Since(heard) > maxSilence {
			return err
		}
	}
	if err := a.showSweep(ctx, s, sweep, false); err != nil || sweep.Accounted {
		return err
	}
	return exit{contract.ExitIncomplete, "the sweep did not examine every repository"}
}

func sweepOutcomes(sweep fleet.Sweep) string {
	var parts []string
	for _, outcome := range catalog.ItemOutcomes {
		if n := sweep.Outcomes[outcome]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, unsnake(outcome)))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func unsnake[T ~string](word T) string { return strings.ReplaceAll(string(word), "_", " ") }

func sweepLine(sweep fleet.Sweep) string {
	if !sweep.Planned {
		return fmt.Sprintf("Sweep %s (%s) is %s, and is listing its sources.", sweep.ID, sweep.Name, sweep.State)
	}
	return fmt.Sprintf("Sweep %s (%s) is %s. %s: %s. Spent %s.", sweep.ID, sweep.Name, unsnake(sweep.State), contract.Plural(sweep.Repos, "repository"), sweepOutcomes(sweep), sweep.Spent)
}

// showSweep prints the summary, with the repositories that were not examined, or with all.
func (a *app) showSweep(ctx context.Context, s *session, sweep fleet.Sweep, all bool) error {
	items, err := everyPage(func(after string) (fleet.Page[catalog.SweepItem], error) {
		return api.ListSweepItems.Call(ctx, s.Client, fleet.SweepItemQuery{ID: sweep.ID, Failed: !all && !a.json, After: after, Limit: catalog.MaxPage})
	})
	if err != nil {
		return err
	}
	return show(a, struct {
		fleet.Sweep
		Items []catalog.SweepItem `json:"items"`
	}{sweep, items}, func() {
		if a.print("%s", sweepLine(sweep)); sweep.Problem != "" {
			a.print("Problem: %s", sweep.Problem)
		}
		rows := [][]string{{"REPOSITORY", "TEAM", "OUTCOME", "RUN", "SPENT", "REASON"}}
		for _, item := range items {
			rows = append(rows, []string{item.RepoName, item.Team, unsnake(item.Outcome), cmp.Or(item.Run, "-"), item.Spent.String(), item.Reason})
		}
		if len(items) > 0 {
			a.table(rows)
		}
	})
}

func (a *app) estimateSweep(ctx context.Context, s *session, name string) error {
	a.say("Fetching each repository. No model is called.")
	items, err := everyPage(func(after string) (fleet.Page[fleet.ItemEstimate], error) {
		return api.EstimateSweep.Call(ctx, s.Client, fleet.SweepEstimateOrder{Name: name, After: after})
	})
	if err != nil {
		return err
	}
	total := struct {
		Low         model.USD            `json:"low"`
		High        model.USD            `json:"high"`
		Unestimated int                  `json:"unestimated"`
		Items       []fleet.ItemEstimate `json:"items"`
	}{Items: items}
	rows := [][]string{{"REPOSITORY", "TEAM", "PROFILE", "LOW", "HIGH", "PROBLEM"}}
	for _, e := range items {
		low, high := min(e.Low, e.MaxCost), min(e.High, e.MaxCost)
		row := []string{e.Repo, e.Team, e.Profile, low.String(), high.String(), e.Problem}
		if total.Low, total.High = total.Low+low, total.High+high; e.Problem != "" {
			row[3], row[4] = "-", "-"
			total.Unestimated++
		}
		rows = append(rows, row)
	}
	return show(a, total, func() {
		a.table(rows)
		a.print("%d repositories would cost %s to %s, within each run's cap and before quotas. %d could not be estimated.",
			len(items)-total.Unestimated, total.Low, total.High, total.Unestimated)
	})
}

func (a *app) sweepsCommand() *cobra.Command {
	var wait, all bool
	onSweep := func(use, short string, operation api.Operation[fleet.SweepRef, fleet.Sweep]) *cobra.Command {
		return &cobra.Command{Use: use + " SWEEP", Short: short, Long: short + ". SWEEP is an id, or a name for the latest of that name.", Args: cobra.ExactArgs(1),
			RunE: a.connected(node.Browse, func(ctx context.Context, s *session, args []string) error {
				sweep, err := operation.Call(ctx, s.Client, fleet.SweepRef{ID: args[0]})
				switch {
				case err != nil:
					return err
				case wait:
					return a.awaitSweep(ctx, s, sweep)
				}
				return a.showSweep(ctx, s, sweep, all)
			})}
	}
	showing := onSweep("show", "Show a sweep, and the repositories that it did not examine", api.GetSweep)
	showing.Flags().BoolVar(&wait, "wait", false, "follow it to its end")
	showing.Flags().BoolVar(&all, "all", false, "list every repository")
	showing.MarkFlagsMutuallyExclusive("wait", "all")
	cmd := a.listSweepsCommand("sweeps", "List, follow and steer sweeps")
	cmd.AddCommand(a.listSweepsCommand("list", "List sweeps, newest first"), showing, a.schedulesCommand(),
		onSweep("pause", "Pause a sweep and its runs", api.PauseSweep), onSweep("resume", "Resume a sweep", api.ResumeSweep),
		onSweep("cancel", "Cancel a sweep and its runs", api.CancelSweep))
	return cmd
}

func (a *app) listSweepsCommand(use, short string) *cobra.Command {
	var q fleet.SweepQuery
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs,
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
			page, err := api.ListSweeps.Call(ctx, s.Client, q)
			if err != nil {
				return err
			}
			return show(a, page, func() {
				if len(page.Items) == 0 {
					a.say("No sweep has run. `coordinator sweeps schedules` lists those that are configured.")
					return
				}
				rows := [][]string{{"SWEEP", "NAME", "STATE", "STARTED", "SPENT", "REPOSITORIES"}}
				for _, sweep := range page.Items {
					rows = append(rows, []string{sweep.ID, sweep.Name, unsnake(sweep.State), localTime(sweep.Created.Time), sweep.Spent.String(), sweepOutcomes(sweep)})
				}
				if a.table(rows); page.Next != "" {
					a.say("For more: --after %s", page.Next)
				}
			})
		})}
	cmd.Flags().StringVar(&q.Name, "name", "", "only those of this name")
	cmd.Flags().IntVar(&q.Limit, "limit", 20, "how many to list")
	cmd.Flags().StringVar(&q.After, "after", "", "list those older than this `sweep`")
	return cmd
}

func (a *app) schedulesCommand() *cobra.Command {
	return &cobra.Command{Use: "schedules", Short: "List the configured sweeps, and when each starts next", Args: cobra.NoArgs,
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
			page, err := api.ListSchedules.Call(ctx, s.Client, fleet.None{})
			if err != nil {
				return err
			}
			return show(a, page, func() {
				rows := [][]string{{"NAME", "SCHEDULE", "TIME ZONE", "PROFILE", "NEXT"}}
				for _, schedule := range page.Items {
					next := localTime(schedule.Next)
					if schedule.Paused {
						next = "paused"
					}
					rows = append(rows, []string{schedule.Name, cmp.Or(schedule.Cron, "on request"), schedule.Timezone, cmp.Or(schedule.Profile, "-"), next})
				}
				a.table(rows)
			})
		})}
}
