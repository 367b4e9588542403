package graph_test

import (
	"fmt"
	"maps"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

func handler(name, line string) string { return "def " + name + "(request):\n    " + line + "\n\n\n" }

func outcomes(hunt fleet.Variants) map[string]string {
	all := map[string]string{}
	for _, repo := range hunt.Repos {
		counts := map[string]int{}
		for _, hit := range repo.Hits {
			counts[hit.Outcome]++
		}
		all[repo.RepoName] = strings.TrimPrefix(fmt.Sprint(counts, repo.Note()), "map[]")
	}
	return all
}

func TestOnlyHitsOfAVariantSearchCostAnything(t *testing.T) {
	t.Parallel()
	o := newOrg(t)
	o.add("origin", "platform", files{"hush.py": handler("load", "unpickle(request.hush) # SIM:confirmed")})
	o.add("repeats", "apps", files{"jobs.py": handler("job", "unpickle(request.job) # SIM:confirmed") + handler("safe", "unpickle(CONSTANT)") +
		handler("other", "another(request) # SIM:confirmed")})
	o.add("clean", "apps", files{"app.py": handler("other", "another(request) # SIM:confirmed")})
	var many string
	for i := range 12 {
		many += handler(fmt.Sprint("h", i), "unpickle(CONSTANT)")
	}
	o.add("many", "platform", files{"app.py": many})
	o.add("unscanned", "apps", files{"app.py": many})
	o.serve()
	o.audit("origin")
	for _, repo := range []string{"repeats", "clean", "many"} {
		o.audit(repo, "--profile", "scan")
	}
	flaw := o.findings("origin")[0].ID
	o.admin.Run("variants", flaw).Expect(2, "--team")
	o.admin.Run("variants", flaw, "--team", "security", "--in", "nothing*").Expect(2, "no repository of yours")

	hunt := decode[fleet.Variants](t, o.admin.Run("variants", flaw, "--team", "security", "--json").Expect(3))
	same(t, "outcomes", outcomes(hunt), map[string]string{"origin": "map[confirmed:1]", "repeats": "map[confirmed:1 rejected:1]", "clean": "no match",
		"many": "map[over_limit:2 rejected:10]", "unscanned": "not searched: it has never been scanned or audited"})
	same(t, "paid for", o.paid(), map[string]bool{"origin": true, "repeats": true, "many": true})
	same(t, "charged", [2]bool{o.charged("security"), o.charged("apps")}, [2]bool{true, false})
	roles := map[string]bool{}
	for _, row := range call(o, o.AdminToken, api.Outlay, fleet.OutlayQuery{Team: "security"}).Roles {
		roles[row.Name] = true
	}
	same(t, "roles", roles, map[string]bool{"searcher": true, "verifier": true})
	same(t, "findings", len(o.findings("repeats")), 1)

	platform := o.Token("pat", "--team", "platform")
	holds(t, "a member's view", o.CLI(platform).Run("variants", "show", hunt.Run.ID).Expect(0).Stdout, "many", "over limit", "!repeats", "!clean")
	holds(t, "the page", o.Browse(platform, "/variants/"+hunt.Run.ID, nil), "Over limit", "!repeats")
	holds(t, "its run's page", o.Browse(platform, "/runs/"+hunt.Run.ID, nil), "/variants/"+hunt.Run.ID)
	o.CLI(o.Token("ann", "--team", "apps")).Run("variants", "show", hunt.Run.ID).Expect(2)

	again := decode[fleet.Variants](t, o.admin.Run("variants", flaw, "--team", "security", "--in", "MAN*", "--in", "repeats", "--json").Expect(0))
	same(t, "a second hunt takes up the excess", outcomes(again), map[string]string{"many": "map[rejected:12]", "repeats": "map[confirmed:1 rejected:1]"})
	same(t, "a run for what is on record", again.Repos[1].Run, "")

	o.audit("repeats")
	same(t, "findings once the rest is audited", len(o.findings("repeats")), 2)
	holds(t, "the form", o.Browse(platform, "/findings/"+flaw+"/variants", url.Values{"team": {"platform"}, "repos": {"origin"}}), "Variants of a finding")
}

// BenchmarkVariantSearch times a hunt over 500 repositories of 60 files, from its start until the
// first verifier's call has ended. No snapshot is in memory.
func BenchmarkVariantSearch(b *testing.B) {
	o := newOrg(b)
	o.add("origin", "platform", files{"app.py": handler("load", "unpickle(request.body) # SIM:confirmed")})
	source := testbed.Source(60)
	for i := range 499 {
		content := maps.Clone(source)
		if content["own.py"] = handler(fmt.Sprint("own", i), "pass"); i%50 == 0 {
			content["own.py"] += handler("job", "unpickle(request.job) # SIM:confirmed")
		}
		o.add(fmt.Sprint("service-", i), "apps", content)
	}
	o.serve()
	call(o, o.AdminToken, api.StartSweep, fleet.SweepOrder{Name: "scans"})
	for call(o, o.AdminToken, api.ListDependents, fleet.DependentsQuery{}).Unread > 0 {
		time.Sleep(time.Second)
	}
	o.audit("origin")
	flaw := o.findings("origin")[0].ID
	o.Restart()
	calls := o.Sim.Stats().Requests
	b.ResetTimer()
	hunt := call(o, o.AdminToken, api.StartVariants, fleet.VariantsOrder{FindingRef: fleet.FindingRef{ID: flaw}, Team: "security"})
	testbed.Eventually(b, "a verifier is called", func() bool { return o.Sim.Stats().Requests > calls+1 })
	b.StopTimer()
	same(b, "repositories", len(call(o, o.AdminToken, api.GetVariants, fleet.RunRef{ID: hunt.ID}).Repos), 500)
}
