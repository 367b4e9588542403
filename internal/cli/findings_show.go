package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

func (a *app) showFindingCommand() *cobra.Command {
	var ref fleet.FindingRef
	cmd := &cobra.Command{Use: "show FINDING", Short: "Show a finding, by its id or fingerprint", Args: cobra.ExactArgs(1)}
	cmd.Flags().StringVar(&ref.Run, "run", "", "show the record that this `run` has, such as a pull request's")
	return a.onRepo(cmd, &ref.Repo, whichRepoUsage, func(ctx context.Context, s *session, args []string) error {
		ref.ID = args[0]
		view, err := api.GetFinding.Call(ctx, s.Client, ref)
		if err != nil {
			return err
		}
		elsewhere, err := a.findingElsewhere(ctx, s, view.Finding.ID)
		if err != nil {
			return err
		}
		return show(a, view, func() {
			a.findingFacts(view)
			a.findingRecord(view)
			elsewhere()
			a.print("")
			a.print("History")
			for _, e := range view.History {
				a.print("  %s  %s", e.Time.Local().Format(time.DateTime), strings.TrimSpace(fmt.Sprintf("%-12s  %s  %s", e.Kind, cmp.Or(e.Actor, e.Run), e.Note)))
			}
		})
	})
}

func (a *app) findingFacts(view fleet.FindingView) {
	f := view.Finding
	day := func(t catalog.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.Local().Format(time.DateOnly)
	}
	a.print("%s", view.Record.Title)
	a.print("")
	a.table(slices.DeleteFunc([][]string{
		{"Id", f.ID}, {"Fingerprint", f.Fingerprint}, {"Repository", f.RepoName}, {"Team", f.Team}, {"Rating", findingRating(f)}, {"State", findingState(f)},
		{"Where", fmt.Sprintf("%s:%d", view.Details.File, view.Details.Line)}, {"Class", strings.Trim(f.Class+", "+f.CWE, ", ")},
		{"Owners", strings.Join(f.Owners, " ")}, {"Assignee", f.Assignee}, {"Ticket", f.Ticket},
		{"First seen", day(f.FirstSeen)}, {"Last seen", day(f.LastSeen)}, {"Fixed", day(f.Fixed)}, {"Due", day(f.Due)}, {"Run", f.Run}, {"Commit", f.Commit},
	}, func(row []string) bool { return row[1] == "" }))
}

// indented prints text of any number of lines under a heading, unless there is none.
func (a *app) indented(heading, text string) {
	if text = strings.TrimRight(text, "\r\n "); text == "" {
		return
	}
	a.print("")
	a.print("%s", heading)
	for line := range strings.Lines(text) {
		a.print("  %s", strings.TrimRight(line, "\r\n"))
	}
}

func (a *app) findingRecord(view fleet.FindingView) {
	r := view.Record
	a.indented("Description", r.Description)
	a.indented("Root cause", cmp.Or(r.RootCause, r.ClaimedRootCause))
	a.indented("Why it was rejected", r.Reason)
	a.indented("Open question", strings.Join(r.Blockers, "\n"))
	if plan := r.ValidationPlan; plan != nil {
		a.indented("How to settle it", strings.TrimSpace(plan.Local+"\n"+plan.Deployment))
	}
	var trace strings.Builder
	for i, step := range r.Trace {
		fmt.Fprintf(&trace, "%s:%d  %s\n", step.File, step.Line, step.Description)
		if i < len(view.Source) {
			if e := view.Source[i]; e.Line-e.Start < len(e.Lines) {
				fmt.Fprintf(&trace, "    %s\n", strings.TrimSpace(e.Lines[e.Line-e.Start]))
			}
		}
	}
	a.indented("Trace", trace.String())
	if view.Receipt != nil {
		a.indented("Check", view.Receipt.Command)
		a.indented("Its output", view.Receipt.Output)
	}
	fix := view.Details.Fix
	if r.Remediation != nil {
		fix = r.Remediation.Strategy
	}
	a.indented("Smallest fix", fix)
	if view.Withheld {
		a.indented("Withheld", "Your role may not read source, payloads or receipts.")
	}
}
