package cli

import "github.com/spf13/cobra"

func (a *app) assistCommands() []*cobra.Command { return nil }
