package cli

import "github.com/spf13/cobra"

func (a *app) accessCommands() []*cobra.Command { return nil }
