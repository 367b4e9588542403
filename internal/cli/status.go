package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show the workers, the queue and any holds on providers", Args: cobra.NoArgs,
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
			status, err := api.Status.Call(ctx, s.Client, fleet.None{})
			if err != nil {
				return err
			}
			return show(a, status, func() { a.printStatus(status) })
		})}
	cmd.AddCommand(&cobra.Command{Use: "lift ACCOUNT [MODEL]", Short: "Let calls go to a held account again", Args: cobra.RangeArgs(1, 2),
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, args []string) error {
			_, err := api.LiftHold.Call(ctx, s.Client, fleet.HoldRef{Account: args[0], Model: append(args, "")[1]})
			return err
		})})
	return cmd
}

func (a *app) printStatus(status dispatch.Status) {
	q := status.Queue
	a.print("Tasks: %d at work, %d waiting, %d parked", q.Leased, q.Waiting+q.Queued, q.Parked)
	for _, w := range status.Workers {
		sandbox := "sandbox ready"
		if !w.Sandbox {
			sandbox = "NO SANDBOX (" + w.SandboxMissing + ")"
		}
		a.print("Worker %s: %d of %d slots busy, %s", w.Name, w.Busy, w.Slots, sandbox)
	}
	for _, hold := range status.Holds {
		switch {
		case hold.Account == "":
			a.print("The whole fleet is paused: %s", hold.Reason)
		case hold.Until.IsZero():
			a.print("Held until an operator lifts it: %s (%s)", hold.Account, hold.Reason)
		default:
			a.print("Held until %s: %s %s (%s)", hold.Until.Local().Format(time.DateTime), hold.Account, hold.Model, hold.Reason)
		}
	}
}
