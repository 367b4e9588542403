package cli

import (
	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/contract/skill"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

// importOutcome is what --json prints of an import.
type importOutcome struct {
	fleet.Imported
	Revision string   `json:"revision"`
	Defects  []string `json:"defects"`
}

func (a *app) importCommand() *cobra.Command {
	var repo string
	cmd := &cobra.Command{Use: "import RUN-FOLDER --repo TARGET", Args: cobra.ExactArgs(1),
		Short: "Take a run of Cloudflare's security-audit skill as leads for the next audit",
		RunE: func(cmd *cobra.Command, args []string) error {
			folder, err := skill.Read(args[0])
			if err != nil {
				return fault.Invalid.Wrap(err)
			}
			s, err := a.connect(cmd.Context(), node.Browse)
			if err != nil {
				return err
			}
			defer s.close()
			done, err := api.ImportRun.Call(cmd.Context(), s.Client, fleet.ImportOrder{Repo: a.repository(repo), SourceRef: folder.SourceRef, Claims: folder.Claims})
			if err != nil {
				return err
			}
			outcome := importOutcome{done, folder.Revision, append([]string{}, folder.Defects...)}
			return show(a, outcome, func() { a.printImport(outcome) })
		}}
	cmd.Flags().StringVar(&repo, "repo", "", "the `repository` that the run audited, as you would give it to audit")
	_ = cmd.MarkFlagRequired("repo") // the flag exists
	return cmd
}

func (a *app) printImport(o importOutcome) {
	for _, defect := range o.Defects {
		a.print("Defect: %s", defect)
	}
	switch leads := contract.Plural(o.Leads, "lead"); {
	case o.Repeated:
		a.print("%s already has this run's %s. Nothing was added.", o.Repo, leads)
	case o.Leads == 0:
		a.print("The run has no claim to verify.")
	default:
		a.print("Imported %s for %s, from the %s format. Its next audit with a model verifies each; no coverage was taken over.", leads, o.Repo, o.Revision)
	}
	if o.Rejected > 0 {
		a.print("Left out %s that the run itself rejected.", contract.Plural(o.Rejected, "record"))
	}
}
