package access_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// curious plays well, after each verifier has first read a dependency in the sandbox.
func curious() sim.Brain {
	well := brain.New(brain.Options{})
	return func(c sim.Conversation) sim.Answer {
		answer := well(c)
		isRun := func(call sim.Call) bool { return call.Name == "run" }
		if slices.ContainsFunc(answer.Calls, isRun) && !slices.ContainsFunc(c.Turns, func(t sim.Turn) bool { return slices.ContainsFunc(t.Calls, isRun) }) {
			answer.Calls = append(answer.Calls, sim.Call{Name: "run", Arguments: `{"command": "cat node_modules/left/index.js"}`})
		}
		return answer
	}
}

// TestOneAuditUnderOversight follows one audit through the bundle, the transcript, triage, the log and the metrics.
func TestOneAuditUnderOversight(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{Brain: curious()})
	repo := b.Repo("shop", map[string]string{"app.js": "run(q) // SIM:confirmed\n", "package-lock.json": "{}\n"})
	scraped := testbed.FreeAddress(t)
	f := b.Serve(fleetOf(b, repo, "blue"), "--metrics-listen", scraped)
	admin := caller{t, f, f.AdminToken}
	job, ann := admin.mint(object{"name": "ci", "repo": "shop"}), caller{t, f, f.Token("ann", "--team", "blue")}

	b.Write(b.Dir, map[string]string{"good.tar.gz": bundleOf(t, map[string]string{"node_modules/left/index.js": "from the bundle"}),
		"bad.tar.gz": bundleOf(t, map[string]string{"other/x": "x"})})
	upload := []string{"bundle", "upload", "shop", "--lockfile", filepath.Join(repo, "package-lock.json")}
	f.CLI(job.token).Run(append(upload, "good.tar.gz")...).Expect(0)
	f.CLI(job.token).Run(append(upload, "bad.tar.gz")...).Expect(2, "node_modules")

	run := ann.post("/runs", object{"repo": "shop"}).get("id").String()
	ann.await(run)
	verifier := ann.get("/runs/" + run + "/agents").get(`items.#(role=="verifier").id`).String()
	f.CLI(ann.token).Run("transcript", run).Expect(0, verifier, "hunter")
	f.CLI(ann.token).Run("transcript", run, verifier, "--prefix").Expect(0, "System", "Calls run", "from the bundle")

	dismissal := object{"findings": []string{ann.get("/findings").get("items.0.id").String()}}
	admin.post("/triage", object{"findings": dismissal["findings"], "kind": "false_positive", "reason": "It is unreachable."})
	admin.mint(object{"name": "second", "role": "admin"}).mint(object{"name": "third", "teams": []string{"blue"}}).
		expect(http.StatusForbidden, http.MethodPost, "/triage/approve", dismissal)
	admin.expect(http.StatusForbidden, http.MethodPost, "/tokens", object{"name": "posing", "role": "admin", "person": "bob"})
	ann.post("/triage/approve", dismissal)

	auditor := admin.mint(object{"name": "auditor", "role": "auditor"})
	auditor.expect(http.StatusForbidden, http.MethodGet, "/runs/"+run+"/agents/"+verifier, nil)
	password := "hunter" + strconv.Itoa(2)
	ann.expect(http.StatusNotFound, http.MethodPost, "/runs", object{"repo": strings.Replace(b.SimURL, "//", "//ann:"+password+"@", 1) + "/x.git"})
	checkLog(t, f.CLI(auditor.token), run, password, ann.token, job.token, f.AdminToken)

	for token, status := range map[string]int{"": http.StatusUnauthorized, ann.token: http.StatusForbidden, auditor.token: http.StatusOK} {
		if got := fetch(t, f.URL+"/metrics", token).status; got != status {
			t.Errorf("/metrics gave %d, not %d", got, status)
		}
	}
	if got := fetch(t, "http://"+scraped+"/api/v1/runs", f.AdminToken).status; got != http.StatusNotFound {
		t.Errorf("the metrics port serves the API: %d", got)
	}
	checkMetrics(t, fetch(t, "http://"+scraped+"/metrics", "").body, b.Sim.Stats().Served)
}

func checkLog(t *testing.T, auditor *testbed.Bed, run string, secrets ...string) {
	export := auditor.Run("audit-log", "--from", time.Now().AddDate(0, 0, -1).Format(time.DateOnly), "--json").Expect(0).Stdout
	var changes []string
	for _, e := range gjson.Get(export, "changes").Array() {
		changes = append(changes, e.Get("[actor,person,door,action,outcome]|@ugly").Raw)
	}
	wantAll(t, "the log", strings.Join(changes, "\n"), `"socket","POST /tokens","ok"`, `"ann","ann","api","POST /runs","ok"`,
		`"ci","admin","api","PUT /repos/{id}/bundles/{lockfile}","invalid"`, `"third","admin","api","POST /triage/approve","forbidden"`,
		`"ann","ann","api","read transcript","ok"`, `"auditor","admin","api","read transcript","forbidden"`)
	wantAll(t, "the targets", gjson.Get(export, "changes.#.target").Raw, "repo=shop result_id="+run)
	wantAll(t, "the coverage", gjson.Get(export, "coverage").Raw, run, `"complete"`)
	wantAll(t, "the decisions", gjson.Get(export, "decisions").Raw, "proposed", "triaged", "It is unreachable.")
	for _, secret := range secrets {
		if strings.Contains(export, secret) {
			t.Errorf("the log holds the secret %q", secret)
		}
	}
	auditor.Run("audit-log", "--to", "2020-01-01").Expect(0, "transcript reads: 0", "ended: 0", "Decisions: 0")
	auditor.Run("audit-log", "--from", "yesterday").Expect(2, "YYYY-MM-DD")
}

// checkMetrics holds the metrics against their page, both ways, and against the provider's own count.
func checkMetrics(t *testing.T, scrape string, served int64) {
	page, err := os.ReadFile(filepath.Join(testbed.Root(), "docs", "metrics.md"))
	if err != nil {
		t.Fatal(err)
	}
	names := func(pattern, text string) (all []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			all = append(all, match[1])
		}
		slices.Sort(all)
		return all
	}
	if documented, exposed := names("\\| `(auditfleet_\\w+)`", string(page)), names(`# TYPE (auditfleet_\w+)`, scrape); !slices.Equal(documented, exposed) {
		t.Errorf("the page lists\n%v\nand the coordinator has\n%v", documented, exposed)
	}
	wantAll(t, "the metrics", scrape, `auditfleet_model_calls_total{model="`+testbed.Messages+`",outcome="ok"} `+strconv.FormatInt(served, 10)+"\n",
		`auditfleet_quota_limit{per="month",resource="usd",team="blue"} 500`)
}
