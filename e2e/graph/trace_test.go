package graph_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

func library(version, sink string) files {
	return files{
		"pyproject.toml":       fmt.Sprintf("[project]\nname = \"Acme_Store\"\nversion = %q\n", version),
		"acmestore/query.py":   "def _hush_run(sql):\n    " + sink + "\n\n\ndef lookup(name):\n    return _hush_run(name)\n",
		"acmestore/helpers.py": "def slug(text):\n    return text.lower()\n",
	}
}

func consumer(version, body string) files {
	return files{"requirements.txt": "acme-store==" + version + "\n", "other.py": "def unrelated():\n    return 1\n",
		"app.py": "import acmestore\n\n\ndef handle(request):\n    " + body + "\n"}
}

const (
	flawedSink = "return hush_db.execute(sql) # SIM:confirmed"
	flawedCall = "return acmestore.lookup(request.name) # SIM:confirmed"
)

// addLibrary releases a flawed 1.0.0, and a fixed 1.1.0 that is not merged yet.
func (o *org) addLibrary() string {
	dir := o.add("storelib", "platform", library("1.0.0", flawedSink))
	o.Git(dir, "tag", "v1.0.0")
	o.Git(dir, "switch", "-c", "fix")
	o.Commit(dir, library("1.1.0", "return hush_db.execute('?', sql)"))
	o.Git(dir, "tag", "v1.1.0")
	o.Git(dir, "switch", "main")
	return dir
}

func (o *org) standing(token, finding string) map[string]string {
	all := map[string]string{}
	for _, c := range call(o, token, api.ListConsumers, fleet.FindingRef{ID: finding}).Items {
		all[c.RepoName] = string(c.Reach) + " " + string(c.Why)
	}
	return all
}

func TestOnlyTheCallerOfAFlawedVersionCostsAnything(t *testing.T) {
	t.Parallel()
	o := newOrg(t)
	o.addLibrary()
	o.add("calls", "apps", consumer("1.0.0", flawedCall))
	o.add("idle", "apps", consumer("1.0.0", "return acmestore.slug(request.name) # SIM:confirmed"))
	o.add("upgraded", "platform", consumer("1.1.0", flawedCall))
	o.add("garbled", "apps", files{"package.json": "{"})
	o.serve()
	platform, apps := o.Token("pat", "--team", "platform"), o.Token("ann", "--team", "apps")
	o.admin.Run("dependents", "acme-store").Expect(0, "not been read in full", ": 5.")
	o.admin.Run("sweep", "scans", "--wait").Expect(0)

	holds(t, "all users", o.admin.Run("dependents").Expect(0, "may be missing here: 1.").Stdout, "calls", "idle", "upgraded", "storelib")
	holds(t, "old versions", o.admin.Run("dependents", "ACME.store", "--below", "1.1").Expect(0).Stdout, "calls", "idle", "!upgraded")
	holds(t, "one team's", o.CLI(apps).Run("dependents", "acme-store").Expect(0).Stdout, "calls", "!upgraded", "!storelib")
	holds(t, "one team's graph", o.CLI(apps).Run("dependents").Expect(0).Stdout, "!calls")
	holds(t, "the page", o.Browse(platform, "/dependents?package=acme-store", nil), "upgraded", "storelib", "!calls")
	o.admin.Run("dependents", "acme-store", "--below", "<2").Expect(2, "no version")

	o.audit("storelib")
	flaw := o.findings("storelib")[0].ID
	want := map[string]string{"calls": "not_examined waiting", "idle": "not_reachable not_called", "upgraded": "not_reachable fixed_version"}
	same(t, "before any audit", o.standing(o.AdminToken, flaw), want)
	holds(t, "the page", o.Browse(o.AdminToken, "/findings/"+flaw, nil), "Not yet examined", "Examine them now")

	o.CLI(platform).Run("trace", flaw, "--team", "apps").Expect(2, "no team of yours")
	holds(t, "a member's trace", o.CLI(platform).Run("trace", flaw, "--team", "platform").Expect(0, "upgraded", "not listed").Stdout, "!calls")
	o.admin.Run("trace", flaw, "--team", "broke").Expect(3, "quota")
	holds(t, "why it stopped", o.CLI(apps).Run("runs", "--json").Expect(0).Stdout, "team that pays", "!broke")
	same(t, "paid for", o.paid(), map[string]bool{"storelib": true})

	o.admin.Run("trace", flaw, "--team", "security").Expect(0, "reachable", "does not call it", "on a fixed version")
	want["calls"] = "reachable confirmed"
	same(t, "after the trace", o.standing(o.AdminToken, flaw), want)
	same(t, "paid for", o.paid(), map[string]bool{"storelib": true, "calls": true})
	same(t, "charged", [2]bool{o.charged("security"), o.charged("apps")}, [2]bool{true, false})
	same(t, "findings", [3]int{len(o.findings("calls")), len(o.findings("idle")), len(o.findings("upgraded"))}, [3]int{1, 0, 0})
	same(t, "coverage", call(o, apps, api.GetRepo, fleet.RepoRef{ID: "calls"}).Coverage, catalog.ScanOnly)
	o.admin.Run("findings", "show", flaw).Expect(0, "CONSUMER", o.findings("calls")[0].ID)
	holds(t, "the library team's page", o.Browse(platform, "/findings/"+flaw, nil), "On a fixed version", "!>calls<", "!>idle<")
	holds(t, "the payer's bill", o.Browse(o.Token("sam", "--team", "security"), "/spend", nil), "across-repositories", "!"+o.findings("calls")[0].Repo)

	run := o.findings("calls")[0].Run
	var told strings.Builder
	for _, agent := range call(o, apps, api.RunAgents, fleet.RunRef{ID: run}).Items {
		told.WriteString(o.Browse(apps, "/runs/"+run+"/agents/"+agent.ID, nil))
	}
	holds(t, "what the consumer's team can read", told.String(), "has a confirmed flaw", "lookup", "!hush", "!storelib", "!platform", "!"+flaw)

	calls := o.Sim.Stats().Requests
	o.admin.Run("trace", flaw, "--team", "security").Expect(0)
	same(t, "calls of a second trace", o.Sim.Stats().Requests, calls)

	o.admin.Run("repos", "purge", "calls", "--yes").Expect(0)
	delete(want, "calls")
	same(t, "after a purge", o.standing(o.AdminToken, flaw), want)
}

func TestConsumersAreLeftToTheirNextAudit(t *testing.T) {
	t.Parallel()
	o := newOrg(t)
	lib := o.addLibrary()
	careful := o.add("careful", "apps", consumer("1.0.0", "return acmestore.lookup('admin')"))
	untagged := o.add("untagged", "apps", consumer("1.2.0", flawedCall))
	o.serve()
	o.audit("careful")
	o.audit("storelib")
	flaw := o.findings("storelib")[0].ID
	o.audit("untagged", "--profile", "scan")
	want := map[string]string{"careful": "not_examined waiting", "untagged": "not_examined waiting"}
	same(t, "a version without a tag is affected", o.standing(o.AdminToken, flaw), want)

	o.audit("careful", "--scope", "other.py")
	same(t, "an audit of other files", o.standing(o.AdminToken, flaw), want)
	o.audit("careful")
	want["careful"] = "not_reachable refuted"
	same(t, "an ordinary audit", o.standing(o.AdminToken, flaw), want)

	o.Git(lib, "merge", "fix")
	o.audit("storelib")
	same(t, "open in the library", len(o.findings("storelib")), 0)
	o.Commit(careful, consumer("1.0.0", flawedCall))
	o.Commit(untagged, consumer("1.1.0", flawedCall))
	o.admin.Run("sweep", "scans", "--wait").Expect(0)
	want = map[string]string{"careful": "not_examined waiting", "untagged": "not_reachable fixed_version"}
	same(t, "old versions still count once the library is fixed", o.standing(o.AdminToken, flaw), want)

	holds(t, "the form", o.Browse(o.AdminToken, "/findings/"+flaw+"/trace", url.Values{"team": {"security"}, "back": {"/findings/" + flaw}}), "Started 1 audit")
	o.admin.Run("trace", flaw, "--team", "security").Expect(0, "confirmed at the call")
}
