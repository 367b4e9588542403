package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
	"github.com/auditfleet/auditfleet/internal/reproduce"
	"github.com/auditfleet/auditfleet/internal/runfolder"
	"github.com/auditfleet/auditfleet/internal/sandbox"
)

func (a *app) reproduceCommand() *cobra.Command {
	var ref fleet.FindingRef
	var source checkout.Request
	var folder string
	cmd := &cobra.Command{Use: "reproduce FINDING", Short: "Run a confirmed finding's check again, with no model", Args: cobra.ExactArgs(1),
		Long: `Run a confirmed finding's check again, in this machine's sandbox and with no model.

Exit codes: 0 the observation no longer appears; 1 it still appears; 2 bad usage or input;
3 the check could not run, which says nothing about the flaw.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ref.ID = args[0]
			check, err := a.findingCheck(cmd.Context(), ref, folder)
			if err != nil {
				return err
			}
			if folder != "" || a.server != "" { // their target is a place on another machine, or anyone's word
				check.Target = "."
			}
			source.Target = cmp.Or(source.Target, check.Target)
			return a.reproduce(cmd.Context(), check, source)
		}}
	flags := cmd.Flags()
	flags.StringVar(&source.Ref, "ref", "", "run on this `revision`, not the folder as it stands")
	flags.StringVar(&source.Target, "target", "", "the source's `folder` or URL (default: the audited one; with --server or --run-folder, this folder)")
	flags.StringVar(&folder, "run-folder", "", "take the check from this run `folder`; FINDING is then a fingerprint")
	flags.StringVar(&ref.Repo, "repo", "", whichRepoUsage)
	flags.StringVar(&ref.Run, "run", "", "take the check from this `run`")
	cmd.MarkFlagsMutuallyExclusive("run-folder", "repo")
	cmd.MarkFlagsMutuallyExclusive("run-folder", "run")
	return cmd
}

func (a *app) findingCheck(ctx context.Context, ref fleet.FindingRef, folder string) (reproduce.Check, error) {
	if folder != "" {
		run, err := runfolder.Read(folder)
		if err != nil {
			return reproduce.Check{}, fault.Invalid.New("--run-folder: %v", err)
		}
		return reproduce.CheckOf(run, ref.ID)
	}
	s, err := a.connect(ctx, node.Browse)
	if err != nil {
		return reproduce.Check{}, err
	}
	defer s.close()
	if ref.Repo != "" {
		ref.Repo = a.repository(ref.Repo)
	}
	return api.FindingCheck.Call(ctx, s.Client, ref)
}

func (a *app) reproduce(ctx context.Context, check reproduce.Check, source checkout.Request) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	data, err := a.dataPath()
	if err != nil {
		return err
	}
	settings := cfg.Sandbox
	settings.Dir, settings.Private = "", append(slices.Clone(settings.Private), data) // a worker may be using the configured folder
	host := sandbox.New(ctx, settings)
	defer host.Close()
	result, err := check.Run(ctx, host, source)
	if activities.RefusalCode(err) != "" {
		return fault.Invalid.Wrap(err)
	} else if err != nil {
		return err
	}
	if err := show(a, result, func() { a.printReproduction(check, result) }); err != nil {
		return err
	}
	switch result.Outcome {
	case reproduce.Appears:
		return exit{code: contract.ExitFailOn}
	case reproduce.CouldNotRun:
		return exit{code: contract.ExitIncomplete}
	}
	return nil
}

func (a *app) printReproduction(check reproduce.Check, r reproduce.Result) {
	on := "commit " + r.Commit
	if r.Dirty {
		on = "the files as they stand"
	}
	a.print("%s", check.Title)
	a.indented("Observation", check.Observation)
	if r.Run != nil {
		a.indented("Output", r.Run.Output)
	}
	a.print("")
	switch r.Outcome {
	case reproduce.Appears:
		a.print("The observation still appears on %s.", on)
	case reproduce.Gone:
		a.print("The observation no longer appears on %s; %s.", on, r.Reason)
	default:
		a.print("The check could not run on %s: %s.", on, r.Reason)
	}
}
