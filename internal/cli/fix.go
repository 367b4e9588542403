package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

func (a *app) fixCommand() *cobra.Command {
	var order fleet.FixOrder
	var named modelFlags
	var out string
	var latest bool
	cmd := &cobra.Command{
		Use: "fix FINDING", Short: "Get a tested patch for a confirmed finding", Args: cobra.ExactArgs(1),
		Long: `Get a patch with a regression test for a confirmed finding, named by its id or fingerprint.

An agent writes it, code checks it in the sandbox, and a second agent reviews it. The patch's header
says which checks ran. Nothing is applied or pushed: use git apply in the folder that was audited.

Exit codes: 0 a patch that passed every check; 2 bad usage or input, nothing spent;
3 no patch, or one with a check that could not be made.`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if order.ID = args[0]; order.Repo != "" {
				order.Repo = a.repository(order.Repo)
			}
			if order.Models, err = a.models(named); err != nil {
				return err
			}
			if err := checkPatchFile(out); err != nil {
				return err
			}
			if latest {
				return a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
					return a.showLatestFix(ctx, s, order.FindingRef, out)
				})(cmd, args)
			}
			return a.connected(node.Work, func(ctx context.Context, s *session, _ []string) error {
				started, err := api.StartFix.Call(ctx, s.Client, order)
				if err != nil {
					return err
				}
				a.announceErrand("Fixing a finding of", started)
				return a.finish(ctx, s, started.Run, out, "")
			})(cmd, args)
		},
	}
	flags := cmd.Flags()
	named.add(flags)
	flags.StringVar(&order.Repo, "repo", "", "the repository, if several have this fingerprint")
	flags.StringVar(&order.Run, "run", "", "patch the source that this `run` audited (default: the finding's latest)")
	flags.Var(dollars{&order.MaxCost}, "max-cost", "the most to spend (default 50)")
	flags.StringVar(&out, "out", "", "write the patch to this new `file` (default: standard output)")
	flags.BoolVar(&latest, "latest", false, "give the finding's latest patch again, and call no model")
	return cmd
}

// checkPatchFile finds out before anything is spent whether --out can be created.
func checkPatchFile(out string) error {
	if out == "" {
		return nil
	}
	if err := createPatchFile(out, ""); err != nil {
		return fault.Invalid.New("--out takes a new file in a folder that exists: %v", err)
	}
	return os.Remove(out)
}

func createPatchFile(name, patch string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(patch)
	return errors.Join(err, file.Close())
}

func (a *app) showLatestFix(ctx context.Context, s *session, ref fleet.FindingRef, out string) error {
	fix, err := api.LatestFix.Call(ctx, s.Client, ref)
	if err == nil {
		err = a.showFix(fix, out)
	}
	if err == nil && fix.Run.State != catalog.Complete {
		err = exit{contract.ExitIncomplete, cmp.Or(fix.Run.Reason, "run "+fix.Run.ID+" has not ended")}
	}
	return err
}

func (a *app) showFixOf(ctx context.Context, s *session, run, out string) error {
	fix, err := api.GetFix.Call(ctx, s.Client, fleet.RunRef{ID: run})
	if err != nil {
		return err
	}
	if err := a.showFix(fix, out); err != nil {
		return errors.Join(err, errors.New("`coordinator fix FINDING --latest` gives the patch again at no cost"))
	}
	return nil
}

// showFix writes nothing but the patch to standard output, so that it can be piped to git apply.
func (a *app) showFix(fix fleet.Fix, out string) (err error) {
	remedy := fix.Remedy
	switch {
	case remedy == nil:
	case remedy.Patch == "":
		a.say("No patch: %s", remedy.Summary)
	case out != "":
		if err = createPatchFile(out, remedy.Patch); err == nil {
			a.say("Wrote %s. Its header lists the checks; read it, then use git apply.", out)
		}
	case !a.json:
		err = a.printPatch(remedy.Patch)
	}
	return cmp.Or(err, show(a, fix, func() {}))
}

// printPatch writes the exact bytes, except to a terminal, which the source in them must not control.
func (a *app) printPatch(patch string) error {
	if file, ok := a.stdout.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		_, err := io.WriteString(a.stdout, patch)
		return err
	}
	for line := range strings.Lines(patch) {
		a.print("%s", strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
	}
	return nil
}
