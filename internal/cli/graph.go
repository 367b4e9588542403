package cli

import "github.com/spf13/cobra"

func (a *app) graphCommands() []*cobra.Command { return nil }
