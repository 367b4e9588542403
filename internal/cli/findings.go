package cli

import "github.com/spf13/cobra"

func (a *app) findingCommands() []*cobra.Command { return nil }
