package cli

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

func (a *app) triageCommand() *cobra.Command {
	var order fleet.TriageOrder
	var expires string
	cmd := &cobra.Command{Use: "triage FINDING...", Short: "Dismiss, answer, rate or reopen findings", Args: cobra.MinimumNArgs(1),
		Long: `Record a decision on one or more findings. It lasts until their code changes.

In a fleet, dismissing a high or critical finding, or rating it lower, takes effect once a second
person has run "coordinator findings approve".`,
		Example: `  coordinator findings triage f-abc --as false-positive --reason "The proxy strips this header."
  coordinator findings triage f-abc --as accepted-risk --expires 90d --reason "Being retired."
  coordinator findings triage f-abc --as answer --reason "The route is public."
  coordinator findings triage f-abc --severity low --reason "Staff only."`}
	flags := cmd.Flags()
	flags.StringVar(&order.Kind, "as", "", "false-positive, accepted-risk, answer or reopen")
	flags.StringVar(&order.Reason, "reason", "", "why, or the answer itself")
	flags.StringVar(&expires, "expires", "", "when an accepted risk ends: a `date` such as 2030-01-31, or days such as 90d")
	flags.StringVar(&order.Severity, "severity", "", "rate a finding with this severity")
	flags.StringVar(&order.Priority, "priority", "", "rate a lead with this priority")
	flags.StringVar(&order.Run, "run", "", "decide on the code as this `run` saw it, such as a pull request's")
	cmd.MarkFlagsOneRequired("as", "severity", "priority")
	cmd.MarkFlagsMutuallyExclusive("as", "severity", "priority")
	return a.onRepo(cmd, &order.Repo, whichRepoUsage, func(ctx context.Context, s *session, args []string) (err error) {
		if order.Findings = args; !flags.Changed("as") {
			order.Kind = string(catalog.Rating)
		}
		if order.Expires, err = parseRiskExpiry(expires); err != nil {
			return err
		}
		done, err := api.TriageFindings.Call(ctx, s.Client, order)
		if err != nil {
			return err
		}
		if len(done.Pending) > 0 {
			a.say("It takes effect once a second person runs: coordinator findings approve %s", strings.Join(done.Pending, " "))
		} else if order.Run != "" {
			a.say("It holds for the code that run %s saw: audit that again.", order.Run)
		}
		return show(a, done, func() { a.findingTable(done.Findings) })
	})
}

func parseRiskExpiry(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if days, err := strconv.ParseInt(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().AddDate(0, 0, int(days)), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fault.Invalid.New("--expires takes a date such as 2030-01-31, or days such as 90d, not %q", text)
}

func (a *app) approveCommand() *cobra.Command {
	var approval fleet.Approval
	cmd := &cobra.Command{Use: "approve FINDING...", Short: "Approve another person's pending decision", Args: cobra.MinimumNArgs(1)}
	return a.onRepo(cmd, &approval.Repo, whichRepoUsage, func(ctx context.Context, s *session, args []string) error {
		approval.Findings = args
		done, err := api.ApproveTriage.Call(ctx, s.Client, approval)
		if err != nil {
			return err
		}
		return show(a, done, func() { a.findingTable(done.Findings) })
	})
}

func (a *app) assignCommand() *cobra.Command {
	var order fleet.FindingAssignment
	cmd := &cobra.Command{Use: "assign FINDING", Short: "Set a finding's assignee or ticket", Args: cobra.ExactArgs(1)}
	cmd.Flags().Func("to", "the assignee's `name`; empty for nobody", func(name string) error { order.Assignee = &name; return nil })
	cmd.Flags().Func("ticket", "an http or https `link`; empty for none", func(link string) error { order.Ticket = &link; return nil })
	cmd.MarkFlagsOneRequired("to", "ticket")
	return a.onRepo(cmd, &order.Repo, whichRepoUsage, func(ctx context.Context, s *session, args []string) error {
		order.ID = args[0]
		f, err := api.AssignFinding.Call(ctx, s.Client, order)
		if err != nil {
			return err
		}
		return show(a, f, func() { a.table([][]string{{"ID", "ASSIGNEE", "TICKET"}, {f.ID, f.Assignee, f.Ticket}}) })
	})
}

func (a *app) sampleCommand() *cobra.Command {
	var q fleet.SampleQuery
	cmd := &cobra.Command{Use: "sample", Short: "Draw rejected and low records at random, for a person to check", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&q.Team, "team", "", "only this team's")
	cmd.Flags().IntVar(&q.Size, "size", 5, "how many to draw")
	return a.onRepo(cmd, &q.Repo, onlyRepoUsage, func(ctx context.Context, s *session, _ []string) error {
		sample, err := api.SampleFindings.Call(ctx, s.Client, q)
		if err != nil {
			return err
		}
		return show(a, sample, func() {
			if a.findingTable(sample.Findings); len(sample.Findings) == 0 {
				a.say("No rejected or low record is left to check.")
			} else {
				a.say("Read each with `coordinator findings show ID`, then: coordinator findings spot-check ID --agree, or --disagree --reason WHY")
			}
			a.printSpotCheckRate(sample.Rate)
		})
	})
}

func (a *app) printSpotCheckRate(rate catalog.SpotCheckRate) {
	if rate.Checked > 0 {
		a.print("People have disagreed with %d of %s (%.0f%%).", rate.Disagreed, contract.Plural(rate.Checked, "checked record"),
			100*float64(rate.Disagreed)/float64(rate.Checked))
	}
}

func (a *app) spotCheckCommand() *cobra.Command {
	var check fleet.SpotCheck
	cmd := &cobra.Command{Use: "spot-check FINDING", Short: "Agree or disagree with a sampled record", Args: cobra.ExactArgs(1)}
	cmd.Flags().BoolVar(&check.Agree, "agree", false, "the verdict and the severity are right")
	cmd.Flags().Bool("disagree", false, "one of them is wrong")
	cmd.Flags().StringVar(&check.Reason, "reason", "", "why")
	cmd.MarkFlagsOneRequired("agree", "disagree")
	cmd.MarkFlagsMutuallyExclusive("agree", "disagree")
	return a.onRepo(cmd, &check.Repo, whichRepoUsage, func(ctx context.Context, s *session, args []string) error {
		check.ID = args[0]
		rate, err := api.SpotCheckFinding.Call(ctx, s.Client, check)
		if err != nil {
			return err
		}
		return show(a, rate, func() { a.printSpotCheckRate(rate) })
	})
}
