package sweeps_test

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// The provider's limit at full size must be one that the machine can keep busy.
var fullRPM = flag.Int64("rpm", 600, "the provider's requests a minute, at full size")

const fullBurst = 10 * time.Second

// addOrganisation lists so many teams of so many repositories. In every fifth team one repository has
// no file, one has no commit, and one is on a host that is down.
func (r *rig) addOrganisation(teams, each int) (yaml string, broken int) {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	r.t.Cleanup(down.Close)
	yaml = "teams:\n"
	for i := range teams {
		team, n := fmt.Sprintf("team%02d", i), each
		yaml += "  " + team + ": {}\n"
		if i%5 == 0 {
			r.Repo(team+"-empty", nil)
			r.add(team+"-empty", team)
			r.Git(r.Dir, "init", "--quiet", r.add(team+"-unborn", team))
			r.list = append(r.list, fmt.Sprintf("%s-lost,%s/%[1]s.git,%[1]s", team, down.URL))
			n, broken = n-3, broken+1
		}
		r.addRepos(team, n)
	}
	return yaml, broken
}

func TestScheduledSweepAccountsForEveryRepository(t *testing.T) {
	t.Parallel()
	teams, each, options := 3, 5, sim.Options{}
	if full {
		teams, each, options = 25, 20, sim.Options{RPM: *fullRPM, Burst: fullBurst}
	}
	r := newRig(t, options)
	yaml, broken := r.addOrganisation(teams, each)
	var workers []*testbed.Process
	if full {
		r.NATS()
		r.S3()
		workers = []*testbed.Process{r.Worker(), r.Worker(), r.Worker()}
	}
	sweeps := func(more string) string {
		return yaml + fmt.Sprintf("sweeps:\n  all: {schedule: '@every 2s', timezone: Europe/London, max_parallel: %d%s}", min(32, teams*2), more)
	}
	r.serve(sweeps(""))
	progress := func() (sweep fleet.Sweep) {
		if page := call(r, api.ListSweeps, fleet.SweepQuery{}); len(page.Items) > 0 {
			sweep = page.Items[len(page.Items)-1]
		}
		return sweep
	}
	r.admin.Run("fleet", "pause").Expect(0)
	testbed.Eventually(t, "the schedule starts the sweep", func() bool { return progress().Planned })
	r.admin.Run("sweep", "all").Expect(0, "open already")
	r.reload(sweeps(", paused: true"))
	r.admin.Run("sweeps", "schedules").Expect(0, "Europe/London", "paused")
	r.admin.Run("fleet", "resume").Expect(0)
	began := time.Now()
	r.follow(progress().ID, func(s summary) bool { return s.examined() >= teams*each/3 })
	killedPeak := peakMiB(t, r.fleet.Process)
	r.fleet.Restart()

	first := r.await(3, progress().ID)
	expect := func(s summary) {
		t.Helper()
		if s.Repos != teams*each || len(s.Items) != s.Repos || s.examined() != s.Repos-3*broken ||
			s.Outcomes[catalog.ItemEmpty] != 2*broken || s.Outcomes[catalog.ItemUnreachable] != broken || s.State != catalog.SweepFinished {
			t.Fatalf("the sweep is %s, with %d repositories: %v", s.State, s.Repos, s.Outcomes)
		}
	}
	expect(first)
	if n := len(call(r, api.ListSweeps, fleet.SweepQuery{}).Items); first.Actor != "" || n != 1 {
		t.Errorf("%d sweeps ran, the first by %q; want only the schedule's", n, first.Actor)
	}
	if lost := r.repo("team00-lost"); lost.Coverage != catalog.NeverExamined || lost.Failure != "unreachable" || lost.FailureReason == "" {
		t.Errorf("the unreachable repository is shown as %+v", lost.Repo)
	}
	paid := r.Sim.Stats()
	own, git := processorTime(t, r.fleet.Process)
	t.Logf("since the restart the coordinator has taken %s of processor time, and git %s", own, git)

	second := r.await(3, call(r, api.StartSweep, fleet.SweepOrder{Name: "all"}).ID)
	expect(second)
	ownAfter, gitAfter := processorTime(t, r.fleet.Process)
	t.Logf("the unchanged sweep took %s of processor time in the coordinator, and %s in git", ownAfter-own, gitAfter-git)
	if again := r.Sim.Stats().Requests - paid.Requests; again != 0 || second.Spent != 0 {
		t.Errorf("the unchanged sweep made %d calls, for %s", again, second.Spent)
	}
	if !full {
		return
	}
	took, again := first.Ended.Sub(began), second.Ended.Sub(second.Created.Time)
	allowed := time.Duration(paid.Served-paid.Repeated)*time.Minute/time.Duration(*fullRPM) - fullBurst
	memory := max(killedPeak, peakMiB(t, r.fleet.Process))
	t.Logf("%d calls (%d repeated, %d throttled) in %s, where the limit allows %s; again in %s; coordinator %d MiB",
		paid.Served, paid.Repeated, paid.Throttled, took, allowed, again, memory)
	for _, worker := range workers {
		memory += peakMiB(t, worker)
	}
	if t.Logf("%d MiB with the workers", memory); took > allowed*11/10 || again > time.Minute || memory > 2048 {
		t.Error("want at most 1.1 times what the limit allows, a minute for the unchanged sweep, and 2 GiB")
	}
}

// procNumbers returns the numbers that a pattern captures in one of a process's files below /proc.
func procNumbers(t *testing.T, p *testbed.Process, file, pattern string) (numbers []int) {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Cmd.Process.Pid, file))
	if err != nil {
		t.Fatal(err)
	}
	for _, digits := range regexp.MustCompile(pattern).FindStringSubmatch(string(text))[1:] {
		n, _ := strconv.Atoi(digits) // the patterns capture only digits
		numbers = append(numbers, n)
	}
	return numbers
}

func peakMiB(t *testing.T, p *testbed.Process) int {
	return procNumbers(t, p, "status", `VmHWM:\s*(\d+)`)[0] >> 10
}

func processorTime(t *testing.T, p *testbed.Process) (own, children time.Duration) {
	const tick = 10 * time.Millisecond
	n := procNumbers(t, p, "stat", `\) (?:\S+ ){11}(\d+) (\d+) (\d+) (\d+)`)
	return time.Duration(n[0]+n[1]) * tick, time.Duration(n[2]+n[3]) * tick
}
