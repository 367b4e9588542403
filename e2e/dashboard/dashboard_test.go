package dashboard_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/tools/demo/advisory"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// Markup is planted in a finding's title, its path and its source, and in a reason for triage.
const (
	markup      = `"><img src=x class=planted onerror=alert(1)></pre><script class=planted>alert(2)</script>`
	plantedPath = `=1+1<b class=planted>.py`
	plantedLine = `page = '` + markup + `'  # SIM:confirmed severity=medium`
)

// scene is a fleet of two teams, whose model answers only once release is called.
type scene struct {
	*testbed.Fleet
	release func()
	// member belongs to the team that owns the repository with the flaws.
	member string
}

func newScene(t *testing.T) scene {
	gate := make(chan struct{})
	bed := testbed.New(t, sim.Options{OnRequest: func(*http.Request, []byte) { <-gate }})
	s := scene{release: sync.OnceFunc(func() { close(gate) })}
	t.Cleanup(s.release)
	flawed := bed.Repo("flawed", map[string]string{plantedPath: "import os\n" + plantedLine + "\n", "views.py": "run(query)  # SIM:confirmed severity=high\n",
		"hooks.py": "fetch(url)  # SIM:needs_validation\n"})
	plain := map[string]string{"app.py": "print('hello')\n"}
	s.Fleet = bed.Serve(fmt.Sprintf(`
models: {default: {model: %s, base_url: %q}}
teams: {pay: {quota: {usd: 100}}, web: {}}
sweeps: {others: {teams: [web], repos: [clean, refused]}}
sources:
  - git: {url: %q, name: billing-core, team: pay}
  - git: {url: %q, name: clean, team: web}
  - git: {url: %q, name: refused, team: web}
  - git: {url: %q, name: untouched, team: web}`, testbed.Messages, bed.SimURL, flawed, bed.Repo("clean", plain),
		bed.Repo("refused", map[string]string{"app.py": "pass  # SIM:refuse\n"}), bed.Repo("untouched", plain)))
	if err := advisory.WriteArchive(bed.Path("advisories.zip")); err != nil {
		t.Fatal(err)
	}
	bed.Run("advisories", "import", "advisories.zip").Expect(0)
	s.member = s.Token("payer", "--team", "pay")
	return s
}

func call[In, Out any](t testing.TB, s scene, op api.Operation[In, Out], in In) Out {
	t.Helper()
	out, err := op.Call(t.Context(), s.Client, in)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestDashboard(t *testing.T) {
	s := newScene(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T, scene)
	}{
		{"a member audits, triages and exports", auditTriageExport},
		{"coverage has three looks", coverageLooks},
		{"every page is drawn for every role", everyPage},
		{"another team's pages are not found", otherTeam},
		{"forms are guarded", guardedForms},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, s) }) {
			return
		}
	}
}

func auditTriageExport(t *testing.T, s scene) {
	b := newBrowser(t, s.URL)
	b.open("/findings")
	b.signIn(s.member)
	b.expect("main", "Nothing has been looked for yet")
	watchRun(b, s)
	readFinding(b)
	triage(b)
	export(b)
	b.follow(`[name=theme]`)
	if !b.holds(`getComputedStyle(document.documentElement).colorScheme === "dark"`) {
		t.Error("the theme did not change")
	}
	b.follow(`[formaction="/logout"]`)
	b.open("/runs")
	b.need("#sign-in")

	var logged []string
	for _, entry := range call(t, s, api.AuditLog, fleet.LogQuery{}).Items {
		if entry.Door == "dashboard" && entry.Actor == "payer" && entry.Outcome == "ok" {
			logged = append(logged, entry.Action)
		}
	}
	for _, action := range []string{"sign in", "POST /runs", "POST /runs/{id}/pause", "read transcript", "POST /triage", "sign out"} {
		if !slices.Contains(logged, action) {
			t.Errorf("the audit log lacks %q: %q", action, logged)
		}
	}
}

func watchRun(b *browser, s scene) {
	b.follow(`main a[href="/runs/new"]`)
	b.fill("[name=repo]", "billing-core")
	b.follow(`[formaction="/runs/new"]`)
	b.expect("#estimate", "audit of billing-core should cost")
	b.follow("#start")
	b.await("#agents", "At work")
	b.follow("#pause")
	b.expect("#state", "Paused")
	b.follow("#resume")
	b.holds(`window.kept = document.querySelector(".crumbs a"), kept.focus(), true`)
	s.release()
	b.await("#state", "Complete")
	if !b.holds(`document.activeElement === window.kept && !document.getElementById("content").dataset.live`) {
		b.t.Error("the live page was reloaded, lost the focus, or goes on polling")
	}
	b.expect("#map", "Finding")
	b.follow("#map a.found")
	b.expect("#cell", "Must hold")
	inert(b, "main", plantedPath)
}

// inert checks that the planted text is on the page, and that none of it became an element.
func inert(b *browser, selector string, texts ...string) {
	b.t.Helper()
	if b.expect(selector, texts...); b.holds(`!!document.querySelector(".planted")`) {
		b.t.Fatal("planted markup became an element")
	}
}

func readFinding(b *browser) {
	b.load(chromedp.KeyEvent("gf"))
	inert(b, "#list", markup, plantedPath, "views.py")
	if strings.Contains(b.text("#list"), "hooks.py") {
		b.t.Error("a lead is listed among the findings")
	}
	b.do(chromedp.KeyEvent("/"))
	b.load(chromedp.KeyEvent(kb.Backspace + "alert" + kb.Enter)) // chromedp types the slash even though the page took it
	if !b.holds(`location.search === "?q=alert" && document.querySelectorAll("#list tbody tr").length === 1`) {
		b.t.Fatalf("the search is not in the address, or did not narrow the list:\n%s", b.text("main"))
	}
	b.load(chromedp.KeyEvent("j" + kb.Enter))
	inert(b, "h1", markup)
	inert(b, "#trace .cited", plantedLine)
	b.need("#trace .cited .s")
	b.expect("#proof", "the marker is live")
	b.follow(`#trace a[href*="/source"]`)
	inert(b, "#cited", plantedLine)
	b.open("/findings?q=alert")
	b.follow("[data-row]")
	b.follow(`a[href*="/agents/"]`)
	inert(b, "main", "submit_hunt", "planted")
}

func triage(b *browser) {
	b.open("/findings?q=alert")
	b.follow("[data-row]")
	b.click("[value=accepted_risk]")
	b.fill("#triage [name=reason]", markup)
	b.follow("#decide")
	b.expect("#standing", "Accepted risk")
	inert(b, ".history", markup)

	b.open("/findings")
	b.do(chromedp.KeyEvent("jx"))
	b.expect(".bulk", "1 selected")
	b.fill(".bulk [name=reason]", "Test data")
	b.follow("#apply")
	b.expect("main", "A second person must approve 1", "Needs approval")

	b.open("/leads")
	b.expect("#list", "Is the marked line reachable as deployed?")
	b.follow("[data-row]")
	b.click("[value=answer]")
	b.fill("#triage [name=reason]", "It is not")
	b.follow("#decide")
	b.expect("#standing", "Answered")
}

func export(b *browser) {
	b.open("/findings?state=all")
	b.click("#export")
	var data []byte
	testbed.Eventually(b.t, "the export is saved", func() bool {
		data, _ = os.ReadFile(filepath.Join(b.downloads, "findings.csv"))
		return len(data) > 0
	})
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(string(data), "\ufeff"))).ReadAll()
	if b.must(err); len(rows) != 3 || !slices.Contains(slices.Concat(rows...), "'"+plantedPath) {
		b.t.Errorf("the export should have two findings, and the path that looks like a formula quoted:\n%s", data)
	}
}

func coverageLooks(t *testing.T, s scene) {
	admin := signedIn(t, s, s.AdminToken)
	admin.post("/sweeps", "name=others").expect(http.StatusOK, "Sweep others")
	testbed.Eventually(t, "the sweep ends", func() bool { return !call(t, s, api.GetSweep, fleet.SweepRef{ID: "others"}).Ended.IsZero() })
	admin.get("/sweeps/others").expect(http.StatusOK, "Finished, with gaps", "1 incomplete")
	looks := map[string]string{"clean": `"state clean">Nothing found`, "refused": `"state partial">Partly examined`, "untouched": `"state never">Never examined`}
	for repo := range looks {
		list := admin.get("/repos?search=" + repo)
		for other, look := range looks {
			if strings.Contains(list.body, look) != (other == repo) {
				t.Errorf("in the row of %s, %s is wrongly there or missing", repo, look)
			}
		}
		admin.get("/repos/"+repo).expect(http.StatusOK, looks[repo])
	}
	estate := call(t, s, api.GetOverview, fleet.OverviewQuery{}).Estate
	if want := (catalog.Estate{Repos: 4, Clean: 1, Found: 1, Partial: 1, Never: 1, Failed: 1, Week: 3, Month: 3}); estate != want {
		t.Errorf("the estate is %+v, want %+v", estate, want)
	}
}
