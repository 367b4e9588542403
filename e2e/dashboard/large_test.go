package dashboard_test

import (
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

//go:embed testdata/large.sql
var largePast string

const (
	largeRepos, largeTeams = 5000, 25
	target                 = 100 * time.Millisecond
)

// largeFleet has 5,000 repositories and 200,000 findings. It returns the one that a real audit found.
func largeFleet(b *testing.B) (scene, catalog.Finding) {
	bed := testbed.New(b, sim.Options{})
	var list, teams strings.Builder
	for i := range largeRepos {
		fmt.Fprintf(&list, "%s,acme/service-%04d,team%d\n", bed.Path("absent", fmt.Sprint(i)), i, i%largeTeams)
	}
	for i := range largeTeams {
		fmt.Fprintf(&teams, "team%d: {quota: {usd: 5000}}, ", i)
	}
	bed.Write(bed.Dir, map[string]string{"repos.csv": "url,name,team\n" + list.String()})
	s := scene{Fleet: bed.Serve(fmt.Sprintf("models: {default: {model: %s, base_url: %q}}\nteams: {%s}\nsources: [{csv: {file: repos.csv}}, {git: {url: %q, name: real, team: team0}}]",
		testbed.Messages, bed.SimURL, teams.String(), bed.Repo("real", map[string]string{"views.py": "run(query)  # SIM:confirmed\n"})))}
	run := call(b, s, api.StartAudit, fleet.AuditOrder{Subject: fleet.Subject{Repo: "real"}})
	testbed.Eventually(b, "the audit ends", func() bool { return call(b, s, api.GetRun, fleet.RunRef{ID: run.ID}).State.Ended() })
	finding := call(b, s, api.ListFindings, fleet.FindingQuery{}).Items[0]
	s.member = s.Token("member", "--team", "team0", "--team", "team1")
	s.Kill()
	db, err := sql.Open("sqlite", "file:"+bed.Path("data", "catalog.db")+"?_pragma=cache_size(-500000)")
	if err == nil {
		_, err = db.Exec("BEGIN;" + largePast + "COMMIT;")
		err = errors.Join(err, db.Close())
	}
	if err != nil {
		b.Fatal(err)
	}
	s.Start()
	return s, finding
}

// BenchmarkLargeFleet reports the 95th percentile of each page and list call, and fails one over
// the target. Run it with -benchtime 40x.
func BenchmarkLargeFleet(b *testing.B) {
	s, finding := largeFleet(b)
	paths := []string{"/", "/?team=team1", "/findings", "/findings?q=handler+unquoted", "/findings?q=nothing+has+this", "/findings?state=all&q=nothing",
		"/findings?overdue=true", "/findings?pending=true", "/findings?assignee=nobody", "/findings?sort=due&severity=critical", "/findings?sort=newest&state=all&class=Class+3",
		"/findings?repo=acme/service-0100", "/findings/" + finding.ID, "/leads", "/repos", "/repos?search=4975", "/repos?coverage=never", "/repos/real", "/repos/acme%2Fservice-0100",
		"/teams", "/spend", "/runs", "/runs?state=incomplete", "/runs/new", "/runs/" + finding.Run, "/sweeps", "/sweeps/sweep-0", "/workers"}
	for _, path := range []string{"/overview", "/findings", "/feed", "/repos", "/teams", "/runs", "/sweeps", "/sweeps/sweep-0/repos", "/spend"} {
		paths = append(paths, api.Prefix+path)
	}
	for _, role := range []struct{ name, token string }{{"admin", s.AdminToken}, {"member", s.member}} {
		for _, path := range paths {
			b.Run(role.name+path, func(b *testing.B) {
				v := signedIn(b, s, role.token)
				var times []time.Duration
				for b.Loop() {
					start := time.Now()
					v.send(http.MethodGet, path, "", http.Header{"Authorization": {"Bearer " + role.token}}).expect(http.StatusOK)
					times = append(times, time.Since(start))
				}
				slices.Sort(times)
				p95 := times[(len(times)*95+99)/100-1]
				b.ReportMetric(float64(times[0].Microseconds())/1000, "min-ms")
				if b.ReportMetric(float64(p95.Microseconds())/1000, "p95-ms"); p95 > target {
					b.Errorf("the 95th percentile is %s, and the fastest took %s", p95, times[0])
				}
			})
		}
	}
}
