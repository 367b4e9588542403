// Package findings_test follows findings from run to run, through the real binary.
package findings_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// bed is a machine whose simulator remembers the tasks that it was given.
type bed struct {
	*testbed.Bed
	mu    sync.Mutex
	tasks []string
}

func newBed(t *testing.T) *bed {
	t.Parallel()
	return startBed(t)
}

func startBed(t testing.TB) *bed {
	b, play := &bed{}, brain.New(brain.Options{})
	b.Bed = testbed.New(t, sim.Options{Brain: func(c sim.Conversation) sim.Answer {
		b.mu.Lock()
		b.tasks = append(b.tasks, c.Opening[len(c.Opening)-1])
		b.mu.Unlock()
		return play(c)
	}})
	return b
}

func (b *bed) wasTold(text string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.tasks, func(task string) bool { return strings.Contains(task, text) })
}

// billed audits a repository, and returns what that added to the simulator's bill.
func (b *bed) billed(repo string, flags ...string) (*contract.Run, float64) {
	b.T.Helper()
	before := b.Sim.Stats().Dollars
	run, _ := b.Audit(0, repo, flags...)
	return run, b.Sim.Stats().Dollars - before
}

func answer[T any](b *testbed.Bed, args ...string) (value T) {
	b.T.Helper()
	if err := json.Unmarshal([]byte(b.Run(append(args, "--json")...).Expect(0).Stdout), &value); err != nil {
		b.T.Fatal(err)
	}
	return value
}

// index checks the state of every finding, by its file, and returns them.
func index(b *testbed.Bed, want map[string]catalog.FindingState) map[string]catalog.Finding {
	b.T.Helper()
	found, states := map[string]catalog.Finding{}, map[string]catalog.FindingState{}
	for _, f := range answer[fleet.Page[catalog.Finding]](b, "findings", "--state", "all").Items {
		found[f.File], states[f.File] = f, states[f.File]+f.State
	}
	same(b.T, "states", states, want)
	return found
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// histories returns the history of a run's findings and leads, by file, with what it found fixed.
func histories(run *contract.Run) map[string]contract.History {
	all := map[string]contract.History{}
	for _, record := range run.Findings {
		if d := run.Details.Records[record.Fingerprint]; record.Verdict != contract.Rejected {
			all[d.File] += d.History
		}
	}
	for _, claim := range run.Details.Fixed {
		all[claim.File] += "fixed"
	}
	return all
}

// function is a Python function whose one statement has a comment.
func function(name, comment string) string {
	return fmt.Sprintf("def %s(request):\n    return run_%[1]s(request.query)  # %s\n\n\n", name, comment)
}

type (
	files   = map[string]string
	history = map[string]contract.History
	states  = map[string]catalog.FindingState
)

const (
	open      = catalog.FindingOpen
	dismissed = catalog.FindingDismissed
)
