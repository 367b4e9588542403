// Package graph_test drives the work across repositories through the real binaries.
package graph_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

type files = map[string]string

// org is a served fleet with the teams platform, apps and security, and broke, which has no quota to speak of.
// A repository called guarded allows only a model of its own.
type org struct {
	*testbed.Bed
	*testbed.Fleet
	sources string
	admin   *testbed.Bed
}

func newOrg(t testing.TB) *org { return &org{Bed: testbed.New(t, sim.Options{})} }

func (o *org) add(name, team string, content files) string {
	dir := o.Repo(name, content)
	o.sources += fmt.Sprintf("  - git: {url: %q, name: %s, team: %s}\n", dir, name, team)
	return dir
}

func (o *org) serve() {
	o.Fleet = o.Serve(fmt.Sprintf(`models:
  default: {model: %s, base_url: %q}
  private: {model: %s, base_url: %q}
audit: {profile: quick}
teams: {platform: {quota: {usd: 500}}, apps: {quota: {usd: 500}}, security: {quota: {usd: 500}}, broke: {quota: {usd: 0.0001}}}
sweeps: {scans: {profile: scan}, audits: {profile: quick}}
repos: [{match: [guarded], models: [private]}]
sources:
%s`, testbed.Messages, o.SimURL, testbed.Responses, o.BaseURL(testbed.Responses), o.sources))
	o.admin = o.CLI(o.AdminToken)
}

func call[In, Out any](o *org, token string, op api.Operation[In, Out], in In) Out {
	o.T.Helper()
	out, err := op.Call(o.T.Context(), o.As(token), in)
	if err != nil {
		o.T.Fatalf("%s %s: %v", op.Method, op.Path, err)
	}
	return out
}

func decode[T any](t testing.TB, result testbed.Result) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &value); err != nil {
		t.Fatalf("%v: %s", err, result.Stdout)
	}
	return value
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (o *org) audit(repo string, flags ...string) {
	o.T.Helper()
	o.admin.Run(append([]string{"audit", repo}, flags...)...).Expect(0)
}

func (o *org) findings(repo string) []catalog.Finding {
	return call(o, o.AdminToken, api.ListFindings, fleet.FindingQuery{Repo: repo}).Items
}

// paid returns the repositories on which a model has been called.
func (o *org) paid() map[string]bool {
	repos := map[string]bool{}
	for _, run := range call(o, o.AdminToken, api.ListRuns, fleet.RunQuery{}).Items {
		if run.Calls > 0 {
			repos[run.RepoName] = true
		}
	}
	return repos
}

// charged reports whether a team has spent anything.
func (o *org) charged(team string) bool {
	return len(call(o, o.AdminToken, api.Outlay, fleet.OutlayQuery{Team: team}).Roles) > 0
}

// holds checks that a text has each of the parts, and lacks those that begin with "!".
func holds(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if word, banned := strings.CutPrefix(part, "!"); strings.Contains(text, word) == banned {
			t.Errorf("%s: want %q in:\n%.6000s", what, part, text)
		}
	}
}
