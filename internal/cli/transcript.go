package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

func (a *app) transcriptCommand() *cobra.Command {
	var prefix bool
	cmd := &cobra.Command{
		Use: "transcript RUN [AGENT]", Short: "List a run's agents, or read the conversation of one", Args: cobra.RangeArgs(1, 2),
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, args []string) error {
			if len(args) == 1 {
				return a.listAgents(ctx, s, args[0])
			}
			transcript, err := api.Transcript.Call(ctx, s.Client, fleet.TranscriptRef{ID: args[0], Agent: args[1], Prefix: prefix})
			if err != nil {
				return err
			}
			return show(a, transcript, func() { a.printTranscript(transcript) })
		}),
	}
	cmd.Flags().BoolVar(&prefix, "prefix", false, "also print the system prompt and the source pack")
	return cmd
}

func (a *app) listAgents(ctx context.Context, s *session, run string) error {
	agents, err := api.RunAgents.Call(ctx, s.Client, fleet.RunRef{ID: run})
	if err != nil {
		return err
	}
	return show(a, agents.Items, func() {
		rows := [][]string{{"AGENT", "ROLE", "MODEL", "STATE", "TURNS", "REASON"}}
		for _, agent := range agents.Items {
			rows = append(rows, []string{agent.ID, agent.Role, agent.Model, string(agent.State), strconv.Itoa(agent.Turns), agent.Reason})
		}
		a.table(rows)
	})
}

// printTranscript marks every line of content, so that none can pass for a heading.
func (a *app) printTranscript(t fleet.Transcript) {
	section := func(heading, text string) {
		if text == "" {
			return
		}
		a.print("%s", heading)
		for line := range strings.Lines(text) {
			a.print("  | %s", strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
		}
	}
	section("System", t.System)
	for _, shared := range t.Shared {
		section("Shared", shared)
	}
	section("Task", t.Task)
	for i, turn := range t.Turns {
		a.print("Turn %d (%s, %d tokens out)", i+1, turn.Stop, turn.Usage.Output)
		section(" Says", turn.Text)
		for _, call := range turn.Calls {
			section(" Calls "+call.Name, call.Arguments)
			if call.IsError {
				section(" Is refused", call.Result)
			} else {
				section(" Gets", call.Result)
			}
		}
		section(" Is told", turn.Note)
	}
}
