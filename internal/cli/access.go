package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

func (a *app) accessCommands() []*cobra.Command {
	token := &cobra.Command{Use: "token", Short: "Make, list and revoke a fleet's tokens", Args: cobra.NoArgs, RunE: a.connected(node.Browse, a.listTokens)}
	token.AddCommand(a.createTokenCommand(),
		&cobra.Command{Use: "list", Short: "List tokens", Args: cobra.NoArgs, RunE: token.RunE},
		&cobra.Command{Use: "revoke ID", Short: "Revoke a token, and end its browser sessions", Args: cobra.ExactArgs(1),
			RunE: a.connected(node.Browse, a.revokeToken)})
	return []*cobra.Command{token, a.auditLogCommand(), a.transcriptCommand(), a.bundleCommand()}
}

func (a *app) createTokenCommand() *cobra.Command {
	var order fleet.TokenOrder
	var days int
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Make a token, and print it this once", Args: cobra.ExactArgs(1),
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, args []string) error {
			order.Name, order.Expires = args[0], time.Now().AddDate(0, 0, days)
			made, err := api.CreateToken.Call(ctx, s.Client, order)
			if err != nil {
				return err
			}
			return show(a, made, func() {
				a.say("Token %s works until %s. It is shown only this once.", made.ID, made.Expires.Format(time.DateOnly))
				a.print("%s", made.Secret)
			})
		}),
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&order.Role), "role", "member", "admin, member, viewer or auditor")
	flags.StringSliceVar(&order.Teams, "team", nil, "a `team` of a member or viewer (repeatable)")
	flags.StringVar(&order.Repo, "repo", "", "make it a CI job's token for this one `repository`")
	flags.StringVar(&order.Person, "person", "", "`who` answers for it, if not you (only on the coordinator's machine, without --server)")
	flags.IntVar(&days, "days", 90, "how long it works, up to 366")
	return cmd
}

func (a *app) listTokens(ctx context.Context, s *session, _ []string) error {
	tokens := []catalog.Token{}
	for query := (fleet.TokenQuery{}); ; {
		page, err := api.ListTokens.Call(ctx, s.Client, query)
		if err != nil {
			return err
		}
		if tokens, query.After = append(tokens, page.Items...), page.Next; page.Next == "" {
			break
		}
	}
	return show(a, tokens, func() {
		rows := [][]string{{"ID", "NAME", "ROLE", "FOR", "PERSON", "STATE"}}
		for _, t := range tokens {
			rows = append(rows, []string{t.ID, t.Name, t.Role, cmp.Or(t.Repo, strings.Join(t.Teams, ","), "every team"), t.Person, tokenState(t)})
		}
		a.table(rows)
	})
}

func tokenState(t catalog.Token) string {
	switch {
	case !t.Revoked.IsZero():
		return "revoked " + t.Revoked.Format(time.DateOnly)
	case t.Expired():
		return "expired " + t.Expires.Format(time.DateOnly)
	case t.Expires.IsZero():
		return "set by " + adminTokenVariable
	}
	return "until " + t.Expires.Format(time.DateOnly)
}

func (a *app) revokeToken(ctx context.Context, s *session, args []string) error {
	token, err := api.RevokeToken.Call(ctx, s.Client, fleet.TokenRef{ID: args[0]})
	if err != nil {
		return err
	}
	return show(a, token, func() { a.print("Revoked %s (%s).", token.ID, token.Name) })
}
