package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
	"github.com/auditfleet/auditfleet/internal/scan/sarifin"
)

type auditFlags struct {
	fleet.AuditOrder
	modelFlags
	hitFiles []string
	estimate bool
	out      string
}

func (a *app) auditCommand() *cobra.Command {
	var f auditFlags
	cmd := &cobra.Command{
		Use: "audit TARGET", Short: "Audit a folder or a git URL", Args: cobra.ExactArgs(1),
		Long: `Audit a folder or a git URL. With --server, TARGET is one of the fleet's repositories.

With no model, only the built-in scanners run. Work that an earlier audit did on unchanged code is
carried over, and repeating an interrupted command continues its run.

Exit codes: 0 complete; 1 --fail-on was met; 2 bad usage or input, nothing spent; 3 incomplete.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("budget") && f.Budget < 1 {
				return fault.Invalid.New("--budget counts agents, and must be 1 or more")
			}
			return a.audit(cmd.Context(), args[0], f)
		},
	}
	flags := cmd.Flags()
	f.add(flags)
	flags.StringVar(&f.Profile, "profile", "", "scan, quick, standard or deep (default: standard, or scan with no model)")
	flags.StringArrayVar(&f.Scope, "scope", nil, "hunt only in this `path` or glob; repeatable")
	flags.StringArrayVar(&f.Exclude, "exclude", nil, "keep this path or `glob` from every agent; repeatable")
	flags.StringSliceVar(&f.Domains, "domain", nil, "run only these scanners: dependencies, secrets, configuration, permissions, data")
	flags.StringVar(&f.Ref, "ref", "", "audit this `revision`, not the folder as it stands or the default branch")
	flags.StringVar(&f.Diff, "diff", "", "audit only the change since the merge base with this `revision`")
	flags.IntVar(&f.Budget, "budget", 0, "the most `agents` to invoke")
	flags.Var(dollars{&f.MaxCost}, "max-cost", "the most to spend (default 50)")
	flags.BoolVar(&f.Deepen, "deepen", false, "hunt everything again, independently of earlier passes")
	flags.BoolVar(&f.Full, "full", false, "carry no earlier work over")
	flags.BoolVar(&f.estimate, "estimate", false, "print the likely cost, and call no model")
	flags.StringArrayVar(&f.hitFiles, "hits", nil, "judge another scanner's results, from a SARIF `file`; repeatable")
	flags.StringVar(&f.FailOn, "fail-on", "", "exit 1 on a finding of this `severity` or above, or on any lead, or on any hit")
	flags.StringVar(&f.out, "out", "", "the run `folder` (default: a new one under the data folder)")
	return cmd
}

func (a *app) audit(ctx context.Context, target string, f auditFlags) (err error) {
	order := f.AuditOrder
	order.Repo, order.FailOn = a.repository(target), strings.ToLower(strings.TrimSpace(f.FailOn))
	if order.Models, err = a.models(f.modelFlags); err != nil {
		return err
	}
	if order.Hits, err = readHits(f.hitFiles); err != nil {
		return err
	}
	if err := a.checkPlaces(ctx, order.Repo, f.out); err != nil {
		return err
	}
	s, err := a.connect(ctx, node.Work)
	if err != nil {
		return err
	}
	defer s.close()
	if f.estimate {
		return a.estimate(ctx, s, order)
	}
	if order.Only, err = occupant(f.out); err != nil {
		return err
	}
	started, err := api.StartAudit.Call(ctx, s.Client, order)
	if err != nil {
		return err
	}
	a.announce(started)
	return a.finish(ctx, s, started.Run, f.out, order.FailOn)
}

func readHits(files []string) (*sarifin.Log, error) {
	var all *sarifin.Log
	for _, name := range files {
		file, err := os.Open(name)
		if err != nil {
			return nil, fault.Invalid.New("--hits: %v", err)
		}
		log, err := sarifin.Read(file)
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, fault.Invalid.New("--hits %s: %v", name, err)
		}
		if all != nil {
			log.Results, log.Warnings = append(all.Results, log.Results...), append(all.Warnings, log.Warnings...)
			log.Unfinished = append(all.Unfinished, log.Unfinished...)
		}
		all = &log
	}
	return all, nil
}

func (a *app) estimate(ctx context.Context, s *session, order fleet.AuditOrder) error {
	e, err := api.EstimateAudit.Call(ctx, s.Client, order)
	if err != nil {
		return err
	}
	for _, warning := range e.Warnings {
		a.say("Warning: %s", warning)
	}
	return show(a, e, func() {
		a.print("%s, %s profile: %s to examine, %d to %d agents, %s to %s.", e.Repo, e.Profile, contract.Plural(e.Files, "file"),
			e.LowAgents, e.HighAgents, e.Low, e.High)
		if e.High > e.MaxCost {
			a.print("The run would stop at its cap of %s; --max-cost raises it.", e.MaxCost)
		}
	})
}

// announce says what will be sent where, before the first call.
func (a *app) announce(started fleet.Started) {
	verb := "Auditing"
	if started.Continued {
		verb = "Continuing the audit of"
	}
	with := "with no model: the built-in scanners only"
	if len(started.Models) > 0 {
		with = fmt.Sprintf("with %s, up to %s", strings.Join(started.Models, " and "), started.MaxCost)
	}
	a.say("%s %s (run %s, %s profile) %s.", verb, started.RepoName, started.ID, started.Profile, with)
}
