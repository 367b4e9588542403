package graph_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

func (o *org) groups(token string) (all []string) {
	for _, group := range call(o, token, api.ListGroups, fleet.GroupQuery{}).Items {
		var names []string
		for _, place := range group.Places {
			names = append(names, place.RepoName)
		}
		all = append(all, strings.Join(names, " "))
	}
	slices.Sort(all)
	return all
}

func TestCopiesAreShownAsOne(t *testing.T) {
	t.Parallel()
	o := newOrg(t)
	upload := func(before string) string {
		return handler("upload", before+"\n    save(request.path) # SIM:confirmed")
	}
	template := upload("log('upload') # SIM:copy")
	o.add("template", "platform", files{"upload.py": template})
	o.add("fork", "apps", files{"web/files.py": "import os\r\n\r\n" + strings.ReplaceAll(template, "\n", "\r\n")})
	o.add("edited", "apps", files{"upload.py": upload("count('upload') # SIM:copy")})
	o.add("unrelated", "apps", files{"upload.py": upload("check(request.user)")})
	o.add("guarded", "apps", files{"upload.py": upload("hush() # SIM:copy")})
	o.serve()
	o.admin.Run("sweep", "audits", "--wait").Expect(0)
	platform, apps := o.Token("pat", "--team", "platform"), o.Token("ann", "--team", "apps")
	same(t, "identical code", o.groups(o.AdminToken), []string{"fork template"})
	same(t, "one team's", o.groups(apps), nil)

	o.CLI(apps).Run("groups", "review", "--team", "apps").Expect(2)
	o.admin.Run("groups", "review", "--team", "security").Expect(0, "Lists to judge: 1.", "do not allow the model: 1.")
	same(t, "after a review", o.groups(o.AdminToken), []string{"edited fork template"})
	same(t, "one team's", o.groups(apps), []string{"edited fork"})
	same(t, "charged", o.charged("security"), true)
	calls := o.Sim.Stats().Requests
	o.admin.Run("groups", "review", "--team", "security").Expect(0, "Lists to judge: 0.")
	same(t, "calls of a second review", o.Sim.Stats().Requests, calls)

	review := call(o, o.AdminToken, api.ListRuns, fleet.RunQuery{Kind: "grouping"}).Items[0]
	holds(t, "its page", o.Browse(o.AdminToken, "/runs/"+review.ID, nil), "groups of findings")
	o.CLI(o.Token("sam", "--team", "security")).Run("runs", "show", review.ID).Expect(2)
	fork := o.findings("fork")[0].ID
	holds(t, "the list", o.CLI(apps).Run("groups").Expect(0).Stdout, "web/files.py:5", "edited", "!template")
	holds(t, "the finding", o.CLI(apps).Run("findings", "show", fork).Expect(0).Stdout, "One fix", "edited", "!template")
	holds(t, "the finding's page", o.Browse(apps, "/findings/"+fork, nil), "One fix", ">edited<", "!>template<")
	holds(t, "the page", o.Browse(o.AdminToken, "/groups", nil), "3 places", "Judge near matches")
	holds(t, "the page of a team with one copy", o.Browse(platform, "/groups", nil), "No open finding has a known copy", "!>fork<")
}
