package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
	"github.com/auditfleet/auditfleet/internal/scan/osv"
)

func (a *app) advisoriesCommand() *cobra.Command {
	status := a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
		status, err := api.GetAdvisories.Call(ctx, s.Client, fleet.None{})
		if err != nil {
			return err
		}
		return a.showAdvisories(status)
	})
	cmd := &cobra.Command{Use: "advisories", Short: "Show, download or import the OSV database that dependencies are matched against", Args: cobra.NoArgs, RunE: status}
	cmd.AddCommand(&cobra.Command{Use: "status", Short: "Show the database's date and ecosystems", Args: cobra.NoArgs, RunE: status}, a.updateAdvisoriesCommand(),
		&cobra.Command{Use: "import FILE...", Short: "Replace the database with one made from OSV's zip archives", Args: cobra.MinimumNArgs(1),
			RunE: func(cmd *cobra.Command, archives []string) error {
				var database bytes.Buffer
				if err := osv.Build(&database, archives...); err != nil {
					return fault.Invalid.Wrap(err)
				}
				return a.uploadAdvisories(cmd, database.Bytes())
			}})
	return cmd
}

func (a *app) updateAdvisoriesCommand() *cobra.Command {
	var from config.Advisories
	cmd := &cobra.Command{Use: "update", Short: "Replace the database with one downloaded from OSV", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			if from.URL = cmp.Or(from.URL, cfg.Advisories.URL); len(from.Ecosystems) == 0 {
				from.Ecosystems = cfg.Advisories.Ecosystems
			}
			a.say("Downloading advisories. This can take some minutes.")
			database, err := activities.DownloadAdvisories(cmd.Context(), from)
			if err != nil {
				return err
			}
			return a.uploadAdvisories(cmd, database)
		}}
	cmd.Flags().StringVar(&from.URL, "url", "", "a mirror's `URL` (default: the configuration's, or OSV's own)")
	cmd.Flags().StringSliceVar(&from.Ecosystems, "ecosystem", nil, "only these ecosystems, such as Go or npm (default: the configuration's, or all)")
	return cmd
}

// uploadAdvisories connects only now, so that a long download does not hold the data folder.
func (a *app) uploadAdvisories(cmd *cobra.Command, database []byte) error {
	return a.connected(node.Browse, func(ctx context.Context, s *session, _ []string) error {
		route := api.PutAdvisories
		answer, err := s.Do(ctx, route.Method, route.Path, route.Consumes, bytes.NewReader(database))
		if err != nil {
			return err
		}
		defer answer.Close()
		var status activities.AdvisoryStatus
		if err := json.NewDecoder(answer).Decode(&status); err != nil {
			return err
		}
		return a.showAdvisories(status)
	})(cmd, nil)
}

func (a *app) showAdvisories(status activities.AdvisoryStatus) error {
	return show(a, status, func() {
		if !status.Present {
			a.print("There is no advisory database, so dependencies are not checked. `coordinator advisories update` downloads one.")
			return
		}
		a.print("%s as of %s, for %s.", contract.Plural(status.Advisories, "advisory"), status.Date.Format(time.DateOnly), strings.Join(status.Ecosystems, ", "))
	})
}
