package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

func (a *app) assistCommands() []*cobra.Command {
	return []*cobra.Command{a.askCommand(), a.fixCommand(), a.mcpCommand()}
}

func (a *app) askCommand() *cobra.Command {
	var order fleet.AskOrder
	var named modelFlags
	cmd := &cobra.Command{
		Use: `ask TARGET "QUESTION"`, Short: "Have one agent answer a question about a repository", Args: cobra.ExactArgs(2),
		Long: `Have one agent answer a security question about a folder, a git URL or one of the fleet's repositories.

The agent knows what earlier audits found, and its citations are checked. It runs no code, so an
answer confirms nothing. No audit is started and no run folder is written.

Exit codes: 0 answered; 2 bad usage or input, nothing spent; 3 no answer.`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			order.Repo, order.Question = a.repository(args[0]), args[1]
			if order.Models, err = a.models(named); err != nil {
				return err
			}
			if err := a.checkPlaces(cmd.Context(), order.Repo, ""); err != nil {
				return err
			}
			return a.connected(node.Work, func(ctx context.Context, s *session, _ []string) error {
				started, err := api.Ask.Call(ctx, s.Client, order)
				if err != nil {
					return err
				}
				a.announceErrand("Asking about", started)
				return a.finish(ctx, s, started.Run, "", "")
			})(cmd, args)
		},
	}
	flags := cmd.Flags()
	named.add(flags)
	flags.StringVar(&order.Ref, "ref", "", "ask about this `revision`, not the folder as it stands or the default branch")
	flags.StringArrayVar(&order.Exclude, "exclude", nil, "keep this path or `glob` from the agent; repeatable")
	flags.Var(dollars{&order.MaxCost}, "max-cost", "the most to spend (default 50)")
	return cmd
}

// announceErrand says what will be sent where, before the first call.
func (a *app) announceErrand(doing string, started fleet.Started) {
	run := "run " + started.ID
	if started.Continued {
		run = "continuing " + run
	}
	a.say("%s %s (%s) with %s, up to %s.", doing, started.RepoName, run, strings.Join(started.Models, " and "), started.MaxCost)
}

// finishErrand writes the outcome of a run that is no audit and has ended, and chooses the exit code.
func (a *app) finishErrand(ctx context.Context, s *session, run fleet.Run, out string) (err error) {
	switch run.Kind {
	case activities.AskKind:
		err = a.showAnswer(ctx, s, run.ID)
	case activities.FixKind:
		err = a.showFixOf(ctx, s, run.ID, out)
	default:
		err = a.showRun(run)
	}
	if err != nil {
		return exit{contract.ExitIncomplete, fmt.Sprintf("%v\nrun %s is kept", err, run.ID)}
	}
	a.say("Spent %s in %s.", run.Spent, contract.Plural(int(run.Calls), "call"))
	if hint := remedies[run.Halt]; hint != "" {
		a.say(hint, run.ID)
	}
	if run.State != catalog.Complete {
		return exit{contract.ExitIncomplete, run.Reason}
	}
	return nil
}

func (a *app) showAnswer(ctx context.Context, s *session, id string) error {
	answer, err := api.GetAnswer.Call(ctx, s.Client, fleet.RunRef{ID: id})
	if err != nil {
		return err
	}
	return show(a, answer, func() {
		if answer.Advice == nil {
			return
		}
		for line := range strings.Lines(answer.Advice.Text) {
			a.print("%s", strings.TrimRight(line, "\r\n"))
		}
		var cited []string
		for _, c := range answer.Advice.Citations {
			cited = append(cited, fmt.Sprintf("%s:%d  %s", c.File, c.Line, c.Note))
		}
		a.printList("Checked citations:", cited)
		a.printList("The source cannot settle:", answer.Advice.Unsettled)
	})
}

func (a *app) printList(heading string, items []string) {
	if len(items) > 0 {
		a.print("")
		a.print("%s", heading)
	}
	for _, item := range items {
		a.print("  %s", item)
	}
}
