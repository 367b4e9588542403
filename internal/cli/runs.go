package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

func (a *app) runsCommand() *cobra.Command {
	cmd := a.listRunsCommand("runs", "List, follow and steer runs")
	var out string
	onRun := func(use, short string, do func(context.Context, *session, fleet.RunRef) error) *cobra.Command {
		return &cobra.Command{Use: use + " RUN", Short: short, Args: cobra.ExactArgs(1),
			RunE: a.connected(node.Browse, func(ctx context.Context, s *session, args []string) error {
				return do(ctx, s, fleet.RunRef{ID: args[0]})
			})}
	}
	showing := func(operation api.Operation[fleet.RunRef, fleet.Run]) func(context.Context, *session, fleet.RunRef) error {
		return func(ctx context.Context, s *session, ref fleet.RunRef) error {
			run, err := operation.Call(ctx, s.Client, ref)
			if err != nil {
				return err
			}
			return a.showRun(run)
		}
	}
	watch := onRun("watch", "Follow a run to its end, and write its folder", func(ctx context.Context, s *session, ref fleet.RunRef) error {
		return a.outlive(ctx, s, func(s *session) error { return a.watchRun(ctx, s, ref, out) })
	})
	cancel := onRun("cancel", "Stop a run, and write its partial report", func(ctx context.Context, s *session, ref fleet.RunRef) error {
		return a.cancelRun(ctx, s, ref, out)
	})
	export := onRun("export", "Write a run's folder again, with no model call", func(ctx context.Context, s *session, ref fleet.RunRef) error {
		_, err := a.export(ctx, s, ref.ID, out)
		return err
	})
	for _, c := range []*cobra.Command{watch, cancel, export} {
		c.Flags().StringVar(&out, "out", "", "the run `folder` (default: under the data folder)")
	}
	cmd.AddCommand(a.listRunsCommand("list", "List runs, newest first"), onRun("show", "Show a run", showing(api.GetRun)), watch,
		onRun("pause", "Admit no more of a run's calls", showing(api.PauseRun)), a.resumeCommand(), cancel, export)
	return cmd
}

func (a *app) listRunsCommand(use, short string) *cobra.Command {
	var q fleet.RunQuery
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs,
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
			if q.Repo != "" {
				q.Repo = a.repository(q.Repo)
			}
			page, err := api.ListRuns.Call(ctx, s.Client, q)
			if err != nil {
				return err
			}
			return show(a, page, func() { a.runTable(page) })
		})}
	flags := cmd.Flags()
	flags.StringVar(&q.Repo, "repo", "", "only this repository's")
	flags.StringVar(&q.Team, "team", "", "only this team's")
	flags.StringVar((*string)(&q.State), "state", "", "running, paused, complete, incomplete or refused")
	flags.IntVar(&q.Limit, "limit", 20, "how many to list")
	flags.StringVar(&q.After, "after", "", "list those older than this `run`")
	return cmd
}

func (a *app) runTable(page fleet.Page[fleet.Run]) {
	if len(page.Items) == 0 {
		a.say("No runs. `coordinator audit TARGET` starts one.")
		return
	}
	rows := [][]string{{"RUN", "REPOSITORY", "PROFILE", "STATE", "FINDINGS", "LEADS", "SPENT", "STARTED"}}
	for _, run := range page.Items {
		profile, findings, leads := run.Kind, "-", "-"
		if run.Kind == audit.Kind {
			profile = run.Profile
		}
		if run.Plan.Units > 0 {
			findings, leads = fmt.Sprint(run.Plan.Findings), fmt.Sprint(run.Plan.Leads)
		}
		rows = append(rows, []string{run.ID, run.RepoName, profile, stateOf(run), findings, leads, run.Spent.String(), run.Created.Local().Format(time.DateTime)})
	}
	a.table(rows)
	if page.Next != "" {
		a.say("For more: --after %s", page.Next)
	}
}

func stateOf(run fleet.Run) string {
	switch {
	case run.State == catalog.Complete && run.Partial:
		return "complete, partial"
	case run.State == catalog.Running && run.Parked > 0 && run.Working == 0:
		return "parked"
	case run.Halt != "":
		return fmt.Sprintf("%s (%s)", run.State, run.Halt)
	}
	return string(run.State)
}

func (a *app) showRun(run fleet.Run) error {
	return show(a, run, func() {
		p := run.Plan
		rows := [][]string{{"Run", fmt.Sprintf("%s (%s %d of %s)", run.ID, run.Kind, run.Number, run.RepoName)}, {"State", stateOf(run)}}
		add := func(applies bool, name, format string, args ...any) {
			if applies {
				rows = append(rows, []string{name, fmt.Sprintf(format, args...)})
			}
		}
		add(run.Reason != "", "Reason", "%s", run.Reason)
		add(!run.State.Ended(), "Progress", "%s", progressLine(run))
		add(run.Parked > 0, "Parked", "%s until %s: %s", contract.Plural(run.Parked, "agent"), run.ParkedUntil.Local().Format(time.DateTime), run.ParkReason)
		add(run.Commit != "", "Source", "%s %s", run.Ref, run.Commit)
		add(run.Profile != "", "Profile", "%s", run.Profile)
		add(len(run.Models) > 0, "Models", "%s", strings.Join(run.Models, ", "))
		add(p.Units > 0, "Units", "%d of %d answered, %d of them carried over", p.UnitsDone, p.Units, p.Carried)
		add(p.Units > 0, "Records", "%s, %s, %d rejected", contract.Plural(p.Findings, "finding"), contract.Plural(p.Leads, "lead"), p.Rejected)
		add(true, "Spent", "%s of %s, in %s", run.Spent, run.MaxCost, contract.Plural(int(run.Calls), "call"))
		for _, warning := range run.Warnings {
			add(true, "Warning", "%s", warning)
		}
		a.table(rows)
	})
}

func (a *app) watchRun(ctx context.Context, s *session, ref fleet.RunRef, out string) error {
	run, err := api.GetRun.Call(ctx, s.Client, ref)
	if err != nil {
		return err
	}
	if s.node != nil && !run.State.Ended() {
		return fault.Conflict.New("nothing is working on run %s: `coordinator runs resume %[1]s` continues it", run.ID)
	}
	return a.finish(ctx, s, run, out, run.FailOn)
}

func (a *app) cancelRun(ctx context.Context, s *session, ref fleet.RunRef, out string) error {
	run, err := api.CancelRun.Call(ctx, s.Client, ref)
	if err != nil {
		return err
	}
	if s.node == nil && out == "" { // whoever follows the run writes its folder
		return a.showRun(run)
	}
	return a.outlive(ctx, s, func(s *session) error {
		run, err := a.watch(ctx, s, run)
		if err != nil {
			return err
		}
		if run.State == catalog.Refused || run.Kind != audit.Kind {
			return a.showRun(run)
		}
		_, err = a.export(ctx, s, run.ID, out)
		return err
	})
}

func (a *app) resumeCommand() *cobra.Command {
	var r fleet.Resumption
	var successor modelFlags
	var out string
	cmd := &cobra.Command{Use: "resume RUN", Aliases: []string{"raise"}, Args: cobra.ExactArgs(1),
		Short: "Continue a paused or stopped run, optionally with a higher cap or another model",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			r.ID = args[0]
			if r.Models, err = a.models(successor); err != nil {
				return err
			}
			return a.resume(cmd.Context(), r, out)
		}}
	successor.add(cmd.Flags())
	cmd.Flags().Var(dollars{&r.MaxCost}, "max-cost", "a new cap for the whole run")
	cmd.Flags().StringVar(&r.Successor, "successor", "", "restart unfinished tasks on the configured model with this `name`")
	cmd.Flags().StringVar(&out, "out", "", "the run `folder` (default: under the data folder)")
	return cmd
}

// resume leaves a run to the command that is waiting for it, and otherwise sees it through.
func (a *app) resume(ctx context.Context, r fleet.Resumption, out string) error {
	if out != "" {
		if held, err := occupant(out); err != nil || held != "" && held != r.ID {
			return cmp.Or(err, fault.Invalid.New("%s holds another run: choose a new folder", out))
		}
	}
	s, err := a.connect(ctx, node.Browse)
	if err != nil {
		return err
	}
	run, err := api.GetRun.Call(ctx, s.Client, fleet.RunRef{ID: r.ID})
	attended := s.node == nil && !run.State.Ended() && run.Reason != audit.Interrupted
	if err == nil && !attended {
		s.close()
		if s, err = a.connect(ctx, node.Work); err != nil {
			return err
		}
	}
	defer s.close()
	if err == nil {
		run, err = api.ResumeRun.Call(ctx, s.Client, r)
	}
	switch {
	case err != nil:
		return err
	case attended:
		return a.showRun(run)
	}
	a.announce(fleet.Started{Run: run, Continued: true})
	return a.finish(ctx, s, run, out, run.FailOn)
}
