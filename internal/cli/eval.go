package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/eval"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
	"github.com/auditfleet/auditfleet/internal/task"
)

type evalFlags struct {
	fleet.AuditOrder
	modelFlags
	profiles, only []string
	baseline       bool
	repos, out     string
}

func (a *app) evalCommands() []*cobra.Command {
	var f evalFlags
	cmd := &cobra.Command{Use: "eval LABELS...", Short: "Measure detection and cost on labelled repositories", Args: cobra.MinimumNArgs(1),
		Long: `Audit each labelled repository at its pinned commit, and score the result. LABELS are files in
RealVuln's or VulnGym's format.

Every run has a data folder of its own under --out, so it knows of no other. Repeating the command
continues an interrupted evaluation, and scores finished runs again without paying for them.`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.evaluate(cmd.Context(), args, f) }}
	flags := cmd.Flags()
	f.add(flags)
	flags.StringSliceVar(&f.profiles, "profile", []string{contract.ProfileQuick}, "the profiles to measure; none, with --baseline, for that alone")
	flags.BoolVar(&f.baseline, "baseline", false, "also measure one agent with the same model and tools, asked once")
	flags.StringSliceVar(&f.only, "only", nil, "measure only the repositories with these `names`")
	flags.StringVar(&f.repos, "repos", "", "a `folder` of clones, by name, to use in place of the labels' URLs")
	flags.StringArrayVar(&f.Scope, "scope", nil, "hunt only in this `path` or glob; repeatable")
	flags.StringArrayVar(&f.Exclude, "exclude", nil, "keep this path or `glob` from every agent; repeatable")
	flags.Var(dollars{&f.MaxCost}, "max-cost", "the most to spend on each run (default 50)")
	flags.StringVar(&f.out, "out", "", "the `folder` for the runs and their scores")
	_ = cmd.MarkFlagRequired("out") // the flag exists
	return []*cobra.Command{cmd}
}

func (a *app) evaluate(ctx context.Context, files []string, f evalFlags) error {
	cases, methods, err := a.planEvaluation(files, &f)
	if err != nil {
		return err
	}
	orders := make([]fleet.AuditOrder, len(cases))
	warnings := make([][]string, len(cases))
	for i, c := range cases { // all are checked before any is paid for
		if orders[i], warnings[i], err = a.blindOrder(ctx, c, f); err != nil {
			return err
		}
	}
	var outcomes []eval.Outcome
	for i, c := range cases {
		for _, method := range methods {
			outcome, err := a.measure(ctx, c, method, orders[i], f.out)
			if err != nil {
				return err
			}
			outcome.Warnings = warnings[i]
			outcomes = append(outcomes, outcome)
		}
	}
	for _, method := range methods {
		if len(cases) > 1 {
			outcomes = append(outcomes, eval.Total(outcomes, method))
		}
	}
	if err := show(a, outcomes, func() { a.printOutcomes(outcomes) }); err != nil {
		return err
	}
	if i := slices.IndexFunc(outcomes, func(o eval.Outcome) bool { return o.Incomplete != "" }); i >= 0 {
		return exit{contract.ExitIncomplete, fmt.Sprintf("%s, %s: %s", outcomes[i].Case, outcomes[i].Method, outcomes[i].Incomplete)}
	}
	return nil
}

func (a *app) planEvaluation(files []string, f *evalFlags) (cases []eval.Case, methods []string, err error) {
	if a.server != "" {
		return nil, nil, fault.Invalid.New("an evaluation needs data folders of its own, so it cannot use --server")
	}
	for _, file := range files {
		read, err := eval.Read(file)
		if err != nil {
			return nil, nil, fault.Invalid.Wrap(err)
		}
		cases = append(cases, slices.DeleteFunc(read, func(c eval.Case) bool { return len(f.only) > 0 && !slices.Contains(f.only, c.Name) })...)
	}
	methods = slices.DeleteFunc(task.Union(f.profiles), func(p string) bool { return p == "none" })
	if i := slices.IndexFunc(methods, func(p string) bool { return !slices.Contains(audit.Profiles[1:], p) }); i >= 0 {
		return nil, nil, fault.Invalid.New("an evaluation measures the profiles %v, not %q", audit.Profiles[1:], methods[i])
	}
	if f.baseline {
		methods = append(methods, eval.Baseline)
	}
	if len(cases) == 0 || len(methods) == 0 {
		return nil, nil, fault.Invalid.New("--only and --profile leave nothing to measure")
	}
	cfg, err := a.config()
	if err == nil && cfg.Temporal.Address+cfg.NATS.URL+cfg.S3.Endpoint != "" {
		err = fault.Invalid.New("an evaluation must share no store with other runs: use a configuration without temporal, nats and s3")
	}
	if err == nil {
		f.Models, err = a.models(f.modelFlags)
	}
	if err == nil && f.Models == nil {
		f.Models = cfg.Models // so that another model makes another run
	}
	return cases, methods, err
}

// blindOrder returns the order for a case, with its labels hidden, and what else may give answers away.
func (a *app) blindOrder(ctx context.Context, c eval.Case, f evalFlags) (fleet.AuditOrder, []string, error) {
	order := f.AuditOrder
	order.Repo, order.Ref = a.repository(c.URL), c.Commit
	if f.repos != "" {
		order.Repo = a.repository(filepath.Join(f.repos, c.Name))
	}
	taken, err := checkout.Take(ctx, checkout.Request{Target: order.Repo, Ref: c.Commit, Exclude: order.Exclude, MirrorDir: filepath.Join(f.out, "mirrors")})
	if err != nil {
		return order, nil, fault.Invalid.New("%s: %v", c.Name, err)
	}
	order.Exclude = slices.Concat(order.Exclude, c.LabelFiles(taken.Snapshot))
	warnings := c.Giveaways(taken.Snapshot)
	for _, warning := range warnings {
		a.say("Warning: %s: %s", c.Name, warning)
	}
	return order, warnings, nil
}

// measure runs one method on one case, unless it has done so already, and scores it.
func (a *app) measure(ctx context.Context, c eval.Case, method string, order fleet.AuditOrder, out string) (eval.Outcome, error) {
	identity := order
	identity.MaxCost = 0
	dir := filepath.Join(out, fmt.Sprintf("%s-%s-%s", unsafeInName.ReplaceAllString(c.Name, "_"), method, audit.Digest(identity)[:8]))
	own := &app{stdin: a.stdin, stdout: a.stderr, stderr: a.stderr, getenv: a.getenv, configFile: a.configFile, dataDir: filepath.Join(dir, "data")}
	own.logLevel.Set(a.logLevel.Level())
	s, err := own.connect(ctx, node.Work)
	if err != nil {
		return eval.Outcome{}, err
	}
	defer s.close()
	start := api.StartBaseline
	if method != eval.Baseline {
		start, order.Profile = api.StartAudit, method
	}
	run, err := own.runOnce(ctx, s, start, order)
	if err != nil {
		return eval.Outcome{}, err
	}
	if method == eval.Baseline {
		return scoreBaseline(ctx, s, c, run, dir)
	}
	result, err := own.export(ctx, s, run.ID, filepath.Join(dir, "run"))
	if err != nil {
		return eval.Outcome{}, err
	}
	return c.Audit(result), nil
}

// runOnce sees the data folder's one run to its end. A second would know what the first found.
func (a *app) runOnce(ctx context.Context, s *session, start api.Operation[fleet.AuditOrder, fleet.Started], order fleet.AuditOrder) (fleet.Run, error) {
	earlier, err := api.ListRuns.Call(ctx, s.Client, fleet.RunQuery{Limit: 1})
	if err != nil {
		return fleet.Run{}, err
	}
	var run fleet.Run
	switch {
	case len(earlier.Items) == 0 || earlier.Items[0].State == catalog.Refused:
		var started fleet.Started
		started, err = start.Call(ctx, s.Client, order)
		run = started.Run
	case earlier.Items[0].State.Ended() && earlier.Items[0].Halt == "":
		return earlier.Items[0], nil
	default:
		run, err = api.ResumeRun.Call(ctx, s.Client, fleet.Resumption{ID: earlier.Items[0].ID, MaxCost: order.MaxCost})
	}
	if err == nil {
		a.announceErrand("Measuring", fleet.Started{Run: run})
		run, err = a.watch(ctx, s, run)
	}
	if err == nil && (run.State == catalog.Refused || misconfigured(run)) {
		err = exit{contract.ExitUsage, run.Reason}
	}
	return run, err
}

func scoreBaseline(ctx context.Context, s *session, c eval.Case, run fleet.Run, dir string) (eval.Outcome, error) {
	result, err := api.GetBaseline.Call(ctx, s.Client, fleet.RunRef{ID: run.ID})
	if err != nil {
		return eval.Outcome{}, err
	}
	claims := cmp.Or(result.Claims, &task.Flaws{})
	outcome := c.Baseline(claims.Flaws)
	outcome.Incomplete, outcome.Dollars, outcome.Seconds = run.Reason, run.Spent.Float(), run.Ended.Sub(run.Created.Time).Seconds()
	text, err := json.MarshalIndent(claims, "", "  ")
	return outcome, cmp.Or(err, os.WriteFile(filepath.Join(dir, "claims.json"), text, 0o600))
}

func (a *app) printOutcomes(outcomes []eval.Outcome) {
	ratio := func(value *float64) string {
		if value == nil {
			return "-"
		}
		return fmt.Sprintf("%.2f", *value)
	}
	rows := [][]string{{"REPOSITORY", "METHOD", "COUNTING", "FOUND", "FALSE", "RECALL", "PRECISION", "F2", "DOLLARS", "SECONDS"}}
	losses := [][]string{{"MISSED", "METHOD", "FILE", "LOST", "DETAIL"}}
	for _, o := range outcomes {
		row := func(counting string, s eval.Score) {
			if o.Incomplete != "" {
				counting += " (INCOMPLETE)"
			}
			rows = append(rows, []string{o.Case, o.Method, counting, fmt.Sprintf("%d/%d", s.Found, s.Labels), fmt.Sprint(s.False),
				ratio(&s.Recall), ratio(s.Precision), ratio(s.F2), fmt.Sprintf("%.2f", o.Dollars), fmt.Sprintf("%.0f", o.Seconds)})
		}
		if o.Confirmed == nil {
			row("claims", o.WithLeads)
			continue
		}
		row("findings", *o.Confirmed)
		row("with leads", o.WithLeads)
		for _, loss := range o.Losses {
			losses = append(losses, []string{loss.Label, o.Method, loss.File, loss.Where, contract.Clip(loss.Detail, 90)})
		}
	}
	a.table(rows)
	if len(losses) > 1 {
		a.print("")
		a.table(losses)
	}
}
