package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/contract/validate"
	"github.com/auditfleet/auditfleet/internal/fault"
)

func (a *app) validateCommand() *cobra.Command {
	var sourceDir string
	cmd := &cobra.Command{Use: "validate PATH", Short: "Check a run folder, or one of its JSON files", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			var source validate.Source
			if sourceDir != "" {
				if info, err := os.Stat(sourceDir); err != nil || !info.IsDir() {
					return fault.Invalid.New("--source %s is not a folder", sourceDir)
				}
				source = validate.DirSource(sourceDir)
			}
			result, err := validate.Path(args[0], source)
			if err != nil {
				return fault.Invalid.Wrap(err)
			}
			if err := show(a, result, func() { a.printProblems(args[0], result) }); err != nil || result.Valid() {
				return err
			}
			return exit{code: contract.ExitFailOn}
		}}
	cmd.Flags().StringVar(&sourceDir, "source", "", "also check every citation against the source in this `folder`")
	return cmd
}

func (a *app) printProblems(path string, result validate.Result) {
	for _, problem := range result.Errors {
		a.print("error: %s", problem)
	}
	for _, problem := range result.Warnings {
		a.print("warning: %s", problem)
	}
	if result.Truncated {
		a.print("There are more problems than these.")
	}
	if result.Valid() {
		a.print("%s is valid.", path)
	}
}
