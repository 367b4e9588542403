package main

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the catalog's driver

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/tools/demo/advisory"
)

// daysApart is how far the findings' dates are moved back after each sweep but the last.
const daysApart = 12

// rounds are the changes that come before each sweep.
var rounds = [][]change{
	nil,
	{{"acme/pay-api", "api/search.py", false}, {"acme/shop-web", "src/reviews.js", true}, {"acme/exports", "server/download.go", true}, {"acme/accounts", "server/reset.go", true}},
	{{"acme/pay-api", "api/refunds.py", true}, {"acme/sso-gateway", "src/login.js", false}},
	{{"acme/accounts", "src/login.js", false}, {"acme/exports", "server/download.go", false}},
	{{"acme/pay-api", "api/search.py", true}},
}

// addedLater reports whether the file's first change is the one that brings its flaw.
func addedLater(repo, file string) bool {
	changes := slices.Concat(rounds...)
	i := slices.IndexFunc(changes, func(c change) bool { return c.repo == repo && c.file == file })
	return i >= 0 && changes[i].flawed
}

// fill gives the fleet its past, and returns a token of one team's member.
func (d *demo) fill(ctx context.Context) (string, error) {
	err := until(ctx, func() (bool, error) {
		_, err := api.Info.Call(ctx, d.client, fleet.None{})
		return err == nil, nil
	})
	archive := filepath.Join(d.dir, "advisories.zip")
	if err = cmp.Or(err, advisory.WriteArchive(archive)); err == nil {
		_, err = d.command(ctx, "advisories", "import", archive)
	}
	for i := 0; i < len(rounds) && err == nil; i++ {
		say("Sweep %d of %d", i+1, len(rounds))
		if err = d.sweep(ctx, rounds[i]); err == nil && i < len(rounds)-1 {
			err = d.age(ctx)
		}
	}
	if err != nil {
		return "", err
	}
	return d.triage(ctx)
}

// command runs one of the coordinator's commands as the owner of its data folder.
func (d *demo) command(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, d.coordinator, args...)
	var complaint strings.Builder
	cmd.Env, cmd.Stderr = d.environment(), &complaint
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("coordinator %s: %w: %s", args[0], err, &complaint)
	}
	return output, nil
}

func until(ctx context.Context, holds func() (bool, error)) error {
	for {
		if ok, err := holds(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (d *demo) sweep(ctx context.Context, changes []change) error {
	for _, c := range changes {
		if err := d.write(c); err != nil {
			return err
		}
	}
	started, err := api.StartSweep.Call(ctx, d.client, fleet.SweepOrder{Name: "weekly"})
	if err != nil {
		return err
	}
	return until(ctx, func() (bool, error) {
		sweep, err := api.GetSweep.Call(ctx, d.client, fleet.SweepRef{ID: started.ID})
		return !sweep.Ended.IsZero(), err
	})
}

// age moves the dates of what has happened into the past, so that there is a trend and something is
// overdue. It is the one thing that the demo does behind the product's back. Spend keeps its true dates.
func (d *demo) age(ctx context.Context) error {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(d.dir, "data", "catalog.db")+"?_pragma=busy_timeout(10000)")
	if err != nil {
		return err
	}
	defer db.Close()
	script := "BEGIN IMMEDIATE;"
	for _, table := range []string{"finding_days", "due_findings"} { // in two steps, since the day is in the key
		script += fmt.Sprintf("UPDATE %s SET day = -day; UPDATE %[1]s SET day = -day - %d;", table, daysApart)
	}
	for table, columns := range map[string][]string{
		"findings": {"first_seen", "opened", "last_seen", "fixed", "due"}, "finding_events": {"happened"}, "runs": {"created", "ended"},
		"tasks": {"since"}, "repos": {"last_audited", "failed"}, "sweeps": {"created", "deadline", "ended"},
	} {
		for _, column := range columns {
			script += fmt.Sprintf("UPDATE %s SET %[2]s = %[2]s - %d WHERE %[2]s > 0;", table, column, (daysApart * 24 * time.Hour).Microseconds())
		}
	}
	_, err = db.ExecContext(ctx, script+"COMMIT;")
	return err
}

// triage leaves an accepted risk, and a dismissal that awaits the administrator.
func (d *demo) triage(ctx context.Context) (string, error) {
	output, err := d.command(ctx, "token", "create", "payments-member", "--person", "payments-member", "--team", "payments", "--json")
	var token fleet.NewToken
	if err = cmp.Or(err, json.Unmarshal(output, &token)); err != nil {
		return "", fmt.Errorf("make a member's token: %w", err)
	}
	member := &api.Client{URL: d.client.URL, Token: token.Secret, HTTP: d.client.HTTP}
	decide := func(as *api.Client, repo, file, reason string) error {
		found, err := api.ListFindings.Call(ctx, as, fleet.FindingQuery{Repo: repo, Text: file})
		if err != nil || len(found.Items) == 0 {
			return cmp.Or(err, fmt.Errorf("the sweeps found nothing in %s of %s", file, repo))
		}
		_, err = api.TriageFindings.Call(ctx, as, fleet.TriageOrder{Findings: []string{found.Items[0].ID}, Kind: "accepted_risk", Reason: reason, Expires: time.Now().AddDate(0, 0, 60)})
		return err
	}
	return token.Secret, cmp.Or(
		decide(member, "acme/pay-ledger", "download.go", "This route is retired next month, and only the finance tenant has a key."),
		decide(d.client, "acme/shop-web", "login.js", "The new sign-in flow replaces this page."))
}
