package operations_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func leadingRepos(b *testbed.Bed, n int) (dirs []string) {
	for i := range n {
		name := fmt.Sprint("repo-", i)
		dirs = append(dirs, b.Repo(name, source(name, "SIM:needs_validation")))
	}
	return dirs
}

func runsOf(t *testing.T, f *testbed.Fleet, state catalog.RunState) []fleet.Run {
	page, err := api.ListRuns.Call(t.Context(), f.Client, fleet.RunQuery{State: state})
	check(t, err)
	return page.Items
}

func findingsOf(t *testing.T, f *testbed.Fleet) (titles []string) {
	for _, line := range strings.Split(f.CLI(f.AdminToken).Run("findings").Expect(0).Stdout, "\n") {
		if strings.Contains(line, "acme/repo-") {
			titles = append(titles, line)
		}
	}
	return titles
}

func TestABackupInMidSweepRestoresAndTheSweepFinishes(t *testing.T) {
	t.Parallel()
	const repos = 9
	var slow atomic.Bool // work goes on under the backup, and cannot end before it does
	b := testbed.New(t, sim.Options{OnRequest: func(*http.Request, []byte) {
		if slow.Load() {
			time.Sleep(time.Second)
		}
	}})
	config := fleetOf(b, leadingRepos(b, repos)...)
	first := b.Serve(config)
	admin := first.CLI(first.AdminToken)
	admin.Run("sweep", "all").Expect(0)
	testbed.Eventually(t, "some runs have ended", func() bool { return len(runsOf(t, first, catalog.Complete)) >= 2 })
	slow.Store(true)
	paid := b.Sim.Stats().Requests
	b.Run("backup", "fleet.backup").Expect(0)
	if len(runsOf(t, first, catalog.Running)) == 0 {
		t.Fatal("the sweep ended before the backup")
	}
	slow.Store(false)
	admin.Run("sweeps", "show", "all", "--wait").Expect(0)
	whole := b.Sim.Stats().Requests
	admin.Run("backup", "by-token.backup").Expect(contract.ExitUsage, "own machine")
	b.Run("backup", "fleet.backup").Expect(contract.ExitUsage, "exists")
	first.Kill()

	b.Run("restore", "fleet.backup").Expect(contract.ExitUsage, "already holds data")
	fresh, text := b.With("AUDITFLEET_DATA_DIR="+b.Path("restored")), readText(t, b.Path("fleet.backup"))
	fresh.Run("backup", "nothing.backup").Expect(contract.ExitUsage, "no catalog")
	b.Write(b.Dir, map[string]string{"cut.backup": text[:len(text)/2]})
	fresh.Run("restore", "cut.backup").Expect(contract.ExitUsage, "not a whole")
	fresh.Run("restore", "fleet.backup").Expect(0)
	second := fresh.Serve(config)
	outcomes := ask(second.CLI(second.AdminToken), "sweeps", "show", "all", "--wait").Get("outcomes")
	if done := outcomes.Get("complete").Int() + outcomes.Get("partial").Int(); done != repos || len(runsOf(t, second, "")) != repos || len(findingsOf(t, second)) != repos {
		t.Errorf("outcomes %s, with %d runs and the findings %q", outcomes, len(runsOf(t, second, "")), findingsOf(t, second))
	}
	const inFlight = 6 // two agents in each open run
	again := b.Sim.Stats().Requests - whole
	if t.Logf("a sweep of %d calls, %d before the backup, and %d after the restore", whole, paid, again); again == 0 || again > whole-paid+inFlight {
		t.Error("the restored sweep did no work, or paid again for what the backup holds")
	}
}

func TestReindexRebuildsALostCatalog(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	dirs := leadingRepos(b, 2)
	f := b.Serve(fleetOf(b, dirs...))
	admin := f.CLI(f.AdminToken)
	admin.Run("sweep", "all", "--wait").Expect(0)
	b.Commit(dirs[0], source("repo-0", "mended"))
	admin.Run("sweep", "all", "--wait").Expect(0)
	findings, runs, calls := findingsOf(t, f), ask(admin, "runs").Get("@dig:spent").Raw, b.Sim.Stats().Requests
	admin.Run("reindex").Expect(0, "Restored 0 runs; the index had 4")
	f.Kill()
	lost, err := filepath.Glob(b.Path("data", "catalog.db*"))
	check(t, err)
	for _, name := range lost {
		check(t, os.Remove(name))
	}

	b.Run("reindex", "--config", f.Config).Expect(0, "Restored 4 runs")
	b.Run("reindex", "--config", f.Config).Expect(0, "Restored 0 runs")
	f.Start()
	if again := findingsOf(t, f); len(findings) != 1 || fmt.Sprint(again) != fmt.Sprint(findings) || ask(admin, "runs").Get("@dig:spent").Raw != runs {
		t.Errorf("the findings were %q and are %q; or the runs differ from %s", findings, again, runs)
	}
	if admin.Run("sweep", "all", "--wait").Expect(0); b.Sim.Stats().Requests != calls {
		t.Error("the next sweep paid again for unchanged code")
	}
}

func TestReindexMendsACatalogThatIsOlderThanTheObjects(t *testing.T) {
	t.Parallel()
	held, release := make(chan struct{}, 100), make(chan struct{})
	b := testbed.New(t, sim.Options{OnRequest: func(r *http.Request, _ []byte) {
		held <- struct{}{}
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}})
	f := b.Serve(fleetOf(b, leadingRepos(b, 2)...))
	admin := f.CLI(f.AdminToken)
	admin.Run("sweep", "all").Expect(0)
	<-held
	testbed.Eventually(t, "both runs have a plan", func() bool {
		runs := runsOf(t, f, catalog.Running)
		return len(runs) == 2 && runs[0].Plan.Phase > 0 && runs[1].Plan.Phase > 0
	})
	b.Run("backup", "early.backup").Expect(0)
	close(release)
	admin.Run("sweeps", "show", "all", "--wait").Expect(0)
	unfinished := runsOf(t, f, "")[0].ID
	f.Kill()

	old := b.With("AUDITFLEET_DATA_DIR=" + b.Path("old"))
	old.Run("restore", "early.backup").Expect(0)
	check(t, os.RemoveAll(b.Path("old", "objects")))
	check(t, os.Rename(b.Path("data", "objects"), b.Path("old", "objects")))
	check(t, os.Remove(b.Path("old", "objects", "auditfleet", "runs", unfinished, "index"))) // as if it had not yet ended
	f = old.Serve(readText(t, f.Config))
	admin = f.CLI(f.AdminToken)
	admin.Run("reindex").Expect(0, "Restored 1 run", "Ended 1 open run")
	admin.Run("sweeps", "show", "all", "--wait").Expect(contract.ExitIncomplete, "plan was lost")
	if admin.Run("sweep", "all", "--wait").Expect(0); len(findingsOf(t, f)) != 2 {
		t.Errorf("after another sweep the findings are %q", findingsOf(t, f))
	}
}

func TestDataThatIsTooNewIsRefused(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	b.Run("runs").Expect(0)
	b.Run("backup", "empty.backup").Expect(0)
	db, err := sql.Open("sqlite", b.Path("data", "catalog.db"))
	check(t, err)
	_, err = db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
	check(t, err)
	check(t, db.Close())
	b.Run("runs").Expect(contract.ExitUsage, "version 9999", "upgrade")
	b.Write(b.Path("data"), map[string]string{"auditfleet.format": "9999\n"})
	b.Run("runs").Expect(contract.ExitUsage, "format 9999", "upgrade")
}

func TestAFullDiskFailsCleanlyAndLosesNothing(t *testing.T) {
	t.Parallel()
	const fillAt = 5
	var calls atomic.Int64
	var filler atomic.Value
	b := testbed.New(t, sim.Options{OnRequest: func(*http.Request, []byte) {
		if calls.Add(1) == fillAt {
			if os.WriteFile(filler.Load().(string), make([]byte, 64<<20), 0o600) == nil {
				t.Error("the disk did not fill")
			}
		}
	}})
	check(t, os.Mkdir(b.Path("data"), 0o700))
	disk := b.Exec("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", "mount -t tmpfs -o size=64m tmpfs data && echo mounted && exec sleep 600")
	whileRunning(t, disk, "the disk is mounted", func() bool { return disk.Stdout() != "" })
	pid, repo := strconv.Itoa(disk.Cmd.Process.Pid), leadingRepos(b, 1)[0]
	filler.Store(filepath.Join("/proc", pid, "root", b.Path("data", "filler")))
	audit := func(out string, flags ...string) testbed.Result {
		return b.Exec("nsenter", append([]string{"--target", pid, "--user", "--mount", "--preserve-credentials", testbed.Binary(t, "coordinator"),
			"audit", repo, "--model", testbed.Messages, "--base-url", b.SimURL, "--out", b.Path(out)}, flags...)...).Wait()
	}

	audit("out").Expect(contract.ExitIncomplete, "is full", "make room")
	audit("out").Expect(contract.ExitUsage, "is full")
	check(t, os.Remove(filler.Load().(string)))
	audit("out").Expect(0, "Continuing")
	troubled := calls.Load()
	audit("again", "--full").Expect(0)
	if undisturbed := calls.Load() - troubled; len(b.Folder(b.Path("out")).Findings) != 1 || troubled > undisturbed+1 {
		t.Errorf("it lost its lead, or took %d calls for an audit of %d: only the one in flight may be repeated", troubled, undisturbed)
	}
}
