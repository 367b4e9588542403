package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/doctor"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/node"
)

func (a *app) checkCommands() []*cobra.Command {
	var named modelFlags
	cmd := &cobra.Command{Use: "doctor", Short: "Check the sandbox, toolchains, git, stores and model", Args: cobra.NoArgs,
		Long: `Check the sandbox, toolchains, git, stores and model, and say how to mend each. With --server, check
the fleet's workers. Each named model gets two calls of about 3,000 tokens, which hold no source and
count against no cap. The exit code is 1 if a check fails.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			models, err := a.models(named)
			if err != nil {
				return err
			}
			if models == nil {
				models = cfg.Models
			}
			return a.reportChecks(a.diagnose(cmd.Context(), cfg, models))
		}}
	named.add(cmd.Flags())
	return []*cobra.Command{cmd}
}

func (a *app) diagnose(ctx context.Context, cfg *config.Fleet, models map[string]model.Endpoint) []doctor.Check {
	status, stores := a.checkStores(ctx)
	if a.server != "" {
		return append([]doctor.Check{stores}, doctor.Workers(status)...)
	}
	checks := append([]doctor.Check{doctor.Git(ctx), stores}, doctor.Sandbox(ctx, cfg.Sandbox)...)
	if len(models) == 0 {
		return append(checks, doctor.Check{Name: "model", State: doctor.Note, Detail: "none is named, so only the scanners can run",
			Remedy: "Pass --model PROVIDER/ID, or set models.default in the configuration."})
	}
	tried := map[string]bool{}
	for _, role := range slices.Sorted(maps.Keys(models)) {
		if endpoint := models[role].WithEnvironment(a.getenv); !tried[audit.Digest(endpoint)] {
			tried[audit.Digest(endpoint)] = true
			checks = append(checks, doctor.Model(ctx, endpoint, a.getenv, status.Holds)...)
		}
	}
	return checks
}

// checkStores relies on a coordinator opening and trying all four stores as it starts.
func (a *app) checkStores(ctx context.Context) (status dispatch.Status, _ doctor.Check) {
	s, err := a.connect(ctx, node.Browse)
	if err == nil {
		defer s.close()
		status, err = api.Status.Call(ctx, s.Client, fleet.None{})
	}
	if err != nil {
		return status, doctor.Check{Name: "stores", State: doctor.Failed, Detail: err.Error(),
			Remedy: "Check the data folder, or the addresses and credentials of the server and its stores."}
	}
	return status, doctor.Check{Name: "stores", State: doctor.OK, Detail: "the coordinator has Temporal, NATS, S3 and SQL"}
}

func (a *app) reportChecks(checks []doctor.Check) error {
	err := show(a, checks, func() {
		for _, check := range checks {
			a.print("%-6s  %s: %s", check.State, check.Name, check.Detail)
			if check.Remedy != "" {
				a.print("        %s", check.Remedy)
			}
		}
	})
	if err == nil && slices.ContainsFunc(checks, func(c doctor.Check) bool { return c.State == doctor.Failed }) {
		return exit{code: contract.ExitFailOn}
	}
	return err
}
