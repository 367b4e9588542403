package cli

import (
	"context"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/scan/rules"
)

func (a *app) allowCommand() *cobra.Command {
	var ref fleet.FindingRef
	var reason string
	var write bool
	cmd := &cobra.Command{Use: "allow FINDING --reason WHY", Args: cobra.ExactArgs(1),
		Short: "Turn a dismissed or refuted record's scanner hits into allow-list entries"}
	cmd.Flags().StringVar(&reason, "reason", "", "why the hits do not matter")
	cmd.Flags().BoolVar(&write, "append", false, "add the entries to the --config file, rather than print them")
	return a.onRepo(cmd, &ref.Repo, whichRepoUsage, func(ctx context.Context, s *session, args []string) error {
		if reason = strings.TrimSpace(contract.Plain(reason)); reason == "" {
			return fault.Invalid.New("an allow-list entry needs a --reason")
		}
		if write && a.configFile == "" {
			return fault.Invalid.New("--append needs the file: name it with --config")
		}
		ref.ID = args[0]
		view, err := api.GetFinding.Call(ctx, s.Client, ref)
		if err != nil {
			return err
		}
		entries, err := allowEntries(view, reason)
		if err != nil {
			return err
		}
		if !write {
			return show(a, entries, func() { _, _ = io.WriteString(a.stdout, config.AllowText(entries)) })
		}
		added, err := config.AppendAllow(a.configFile, entries, a.getenv)
		if err == nil {
			a.say("%s now allows %s more.", a.configFile, contract.Plural(added, "hit"))
		}
		return fault.Invalid.Wrap(err)
	})
}

var globCharacter = regexp.MustCompile(`[\\*?\[\]{}]`)

func allowEntries(view fleet.FindingView, reason string) (entries []rules.Allow, err error) {
	f := view.Finding
	switch {
	case len(view.Details.Hits) == 0:
		return nil, fault.Invalid.New("%s judges no scanner hit, so there is nothing to allow", f.ID)
	case f.Triage == catalog.AcceptedRisk:
		return nil, fault.Conflict.New("%s is an accepted risk, which expires, and an allow-list entry never does", f.ID)
	case f.Triage != catalog.FalsePositive && f.Verdict != contract.Rejected:
		return nil, fault.Conflict.New("%s has not been dismissed: triage it as a false positive first", f.ID)
	}
	for _, hit := range view.Details.Hits {
		entries = append(entries, rules.Allow{Hit: hit, Repo: globCharacter.ReplaceAllString(f.RepoName, `\$0`), Reason: reason})
	}
	return entries, nil
}
