package cli

import "github.com/spf13/cobra"

func (a *app) sweepCommands() []*cobra.Command { return nil }
