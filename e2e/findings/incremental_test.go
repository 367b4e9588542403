package findings_test

import (
	"os"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

func TestAnAuditPaysOnlyForWhatChanged(t *testing.T) {
	b := newBed(t)
	source := testbed.Source(1000)
	for name, text := range source { // about 200 lines and 6 KB each
		source[name] = text + strings.ReplaceAll(text, "handle_", "load_") + strings.ReplaceAll(text, "handle_", "save_")
	}
	old, edited, added := testbed.SourcePath(3), testbed.SourcePath(512), "app/part007/added.py"
	source[old] += function("old", "SIM:confirmed")
	repo := b.Repo("large", source)
	first, full := b.billed(repo)
	same(t, "first run", histories(first), history{old: contract.New})

	calls := b.Sim.Stats().Requests
	again, _ := b.billed(repo)
	same(t, "calls for an unchanged repository", b.Sim.Stats().Requests, calls)
	same(t, "its findings", again.Findings, first.Findings)

	flaw := function("search", "SIM:confirmed")
	for _, step := range []struct {
		name   string
		change files
		want   history
	}{
		{"edit", files{edited: source[edited] + flaw}, history{edited: contract.New}},
		{"move down and rename", files{edited: "", added: function("first", "fine") + source[edited] + flaw}, history{added: contract.StillThere}},
		{"remove", files{added: source[edited]}, history{added: "fixed"}},
		{"put back", files{added: source[edited] + flaw}, history{added: contract.BackAgain}},
		{"new file", files{"app/new.py": function("upload", "SIM:needs_validation")}, history{added: contract.StillThere, "app/new.py": contract.New}},
	} {
		b.Commit(repo, step.change)
		run, cost := b.billed(repo)
		step.want[old] = contract.StillThere
		same(t, step.name, histories(run), step.want)
		if t.Logf("%s: $%.4f, %.2f%% of $%.2f", step.name, cost, 100*cost/full, full); cost == 0 || cost > 0.05*full {
			t.Errorf("%s should cost something, and no more than 5%% of the first run", step.name)
		}
	}
	id := index(b.Bed, states{old: open, added: open, "app/new.py": open})[added].ID
	var kinds []catalog.EventKind
	for _, e := range answer[fleet.FindingView](b.Bed, "findings", "show", id).History {
		kinds = append(kinds, e.Kind)
	}
	same(t, "events", kinds, []catalog.EventKind{catalog.EventNew, catalog.EventFixed, catalog.EventBackAgain})
}

func TestBranchesAreGatedOnWhatTheyBringAndChangeNoState(t *testing.T) {
	b := newBed(t)
	repo := b.Repo("app", files{"old.py": function("old", "SIM:confirmed"), "other.py": function("other", "fine")})
	b.Audit(0, repo)
	b.Git(repo, "switch", "--quiet", "--create", "mend")
	b.Commit(repo, files{"old.py": function("old", "mended")})
	b.Audit(0, repo)

	b.Git(repo, "switch", "--quiet", "--create", "feature", "main")
	b.Commit(repo, files{"old.py": function("old", "SIM:confirmed") + function("harmless", "fine")})
	gate := []string{"--diff", "main", "--fail-on", "high"}
	b.Audit(0, repo, gate...)
	b.Commit(repo, files{"new.py": function("new", "SIM:confirmed")})
	b.Audit(1, repo, gate...)
	found := index(b.Bed, states{"old.py": open, "new.py": catalog.FindingUntracked})
	same(t, "events", len(answer[fleet.Feed](b.Bed, "findings", "feed").Events), 1)
	b.Run("findings", "triage", found["new.py"].Fingerprint, "--as", "false-positive", "--reason", "A test route.").Expect(0)
	b.Audit(0, repo, gate...)

	shallow := b.Path("shallow")
	b.Git(b.Dir, "clone", "--quiet", "--depth=1", "--no-single-branch", "file://"+repo, shallow)
	b.Run(append([]string{"audit", shallow, "--diff", "origin/main"}, b.Model(testbed.Messages)...)...).Expect(2, "shallow", "fetch")
}

// BenchmarkReplay audits the last 30 commits of the repository in AUDITFLEET_REPLAY_REPO, one after
// another. Every tenth is also audited in full, on a machine and with a prompt cache of its own.
func BenchmarkReplay(b *testing.B) {
	const commits, fullEvery = 30, 10
	source := os.Getenv("AUDITFLEET_REPLAY_REPO")
	if source == "" {
		b.Skip("AUDITFLEET_REPLAY_REPO names no repository")
	}
	for b.Loop() {
		m := startBed(b)
		repo := m.Path("replay")
		m.Git(m.Dir, "clone", "--quiet", source, repo)
		line := strings.Fields(m.Git(repo, "rev-list", "--first-parent", "--reverse", "--max-count=31", "HEAD"))
		same(b, "commits", len(line), commits+1)
		var incremental, worst, full, fullRuns float64
		for i, commit := range line {
			m.Git(repo, "reset", "--quiet", "--hard", commit)
			_, cost := m.billed(repo, "--max-cost", "1000")
			if i > 0 {
				incremental, worst = incremental+cost, max(worst, cost)
			}
			if i%fullEvery == 0 {
				if i > 0 {
					_, cost = startBed(b).billed(repo, "--max-cost", "1000")
				}
				full, fullRuns = full+cost, fullRuns+1
			}
		}
		b.ReportMetric(full/fullRuns, "$/full")
		b.ReportMetric(incremental/commits, "$/commit")
		b.ReportMetric(worst, "$/dearest-commit")
		b.ReportMetric(100*incremental/commits/(full/fullRuns), "%-of-full")
	}
}
