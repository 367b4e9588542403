package cli

import (
	"context"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/mcp"
	"github.com/auditfleet/auditfleet/internal/node"
)

// toolPatience is how long a tool call waits for a data folder that another command holds.
const toolPatience = 5 * time.Second

func (a *app) mcpCommand() *cobra.Command {
	var config mcp.Config
	var named modelFlags
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve audits, findings and questions to a coding agent", Args: cobra.NoArgs,
		Long: `Serve audits, findings and questions to a coding agent, over MCP on standard input and output.

With --server the agent has the rights of the token in AUDITFLEET_TOKEN. Otherwise an embedded
coordinator runs while there is work, and leaves the data folder to other commands when there is none.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.config()
			if err == nil && a.server != "" {
				_, err = a.remote()
			}
			if err == nil {
				config.Models, err = a.models(named)
			}
			if err != nil {
				return err
			}
			config.RunCap = cfg.SettingsFor("").MaxCost
			config.Connect, config.Repository = a.connectTool, a.toolTarget
			return mcp.Serve(cmd.Context(), config, &sdk.StdioTransport{})
		},
	}
	named.add(cmd.Flags())
	cmd.Flags().Var(dollars{&config.Budget}, "max-cost", "the most that all the agent's runs may spend together (default: each has the usual cap)")
	return cmd
}

func (a *app) toolTarget(ctx context.Context, target string) (string, error) {
	if target == "" {
		return "", fault.Invalid.New("name a target")
	}
	repo := a.repository(target)
	return repo, a.checkPlaces(ctx, repo, "")
}

// connectTool is connect for a caller that must not be kept waiting.
func (a *app) connectTool(ctx context.Context, work bool) (*api.Client, func(), error) {
	mode := node.Browse
	if work {
		mode = node.Work
	}
	for deadline := time.Now().Add(toolPatience); work && a.folderBusy(ctx); time.Sleep(lockPoll) {
		if time.Now().After(deadline) {
			return nil, nil, fault.Conflict.New("another coordinator command is using the data folder: try again when it has ended")
		}
	}
	s, err := a.connect(ctx, mode)
	switch {
	case err != nil:
		return nil, nil, err
	case s.node == nil:
		return s.Client, nil, nil
	}
	return s.Client, s.close, nil
}

// folderBusy reports whether the data folder is held by a command that does no work for others.
func (a *app) folderBusy(ctx context.Context) bool {
	path, err := a.dataPath()
	if err != nil || a.server != "" {
		return false
	}
	client := folderClient(path)
	defer client.HTTP.CloseIdleConnections()
	info, err := api.Info.Call(ctx, client, fleet.None{})
	return err == nil && !info.Serving
}
