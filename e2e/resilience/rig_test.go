// Package resilience disturbs the real binaries: with limits, crashes, outages and interruptions.
package resilience

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// roomyRPM never throttles. It makes the simulator send rate headers, which end the slow start.
const roomyRPM = 600_000

// service has one candidate of each verdict.
var service = map[string]string{
	"app/login.py":  "def login(name):\n    return query(name)  # SIM:confirmed\n",
	"app/export.py": "def export(path):\n    return open(path)  # SIM:needs_validation\n",
	"app/search.py": "def search(term):\n    return render(term)  # SIM:rejected\n",
	"app/health.py": "def health():\n    return 'ok'\n",
}

// marked returns n files that each hold the marker.
func marked(n int, marker string) map[string]string {
	files := map[string]string{}
	for i := range n {
		files[fmt.Sprintf("part%d/handler%d.py", i/100, i)] = fmt.Sprintf("def handler%d(request):\n    return answer%[1]d(request)  # %s\n", i, marker)
	}
	return files
}

func full() bool { return os.Getenv("AUDITFLEET_TEST_FULL") == "1" }

func fullOnly(t *testing.T) {
	if !full() {
		t.Skip("takes minutes: set AUDITFLEET_TEST_FULL=1")
	}
}

// rig is a bed with a repository, whose simulator can hold back replies.
type rig struct {
	*testbed.Bed
	repo, out string
	gate      atomic.Pointer[gate]
}

func newRig(t *testing.T, files map[string]string, options sim.Options) *rig {
	r, play := &rig{}, options.Brain
	if play == nil {
		play = brain.New(brain.Options{})
	}
	options.RPM = roomyRPM
	options.Brain = func(c sim.Conversation) sim.Answer {
		if g := r.gate.Load(); g != nil && g.matches(c) {
			g.held.Add(1)
			<-g.opened
		}
		return play(c)
	}
	r.Bed = testbed.New(t, options)
	r.repo, r.out = r.Repo("service", files), r.Path("out")
	return r
}

// gate keeps calls in flight, so that a test disturbs a run at a known point.
type gate struct {
	t       testing.TB
	matches func(sim.Conversation) bool
	held    atomic.Int64
	opened  chan struct{}
	open    func()
}

// hold keeps back the replies to a role's calls that follow this many turns.
func (r *rig) hold(role task.Role, turns int) *gate {
	g := &gate{t: r.T, opened: make(chan struct{}), matches: func(c sim.Conversation) bool { return len(c.Turns) == turns && brain.Assignment(c).Role == role }}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	r.T.Cleanup(g.open)
	r.gate.Store(g)
	return g
}

// await returns once n calls are held. The process must not end before.
func (g *gate) await(n int64, p *testbed.Process) {
	g.t.Helper()
	testbed.Eventually(g.t, fmt.Sprintf("%d calls are in flight", n), func() bool { return running(g.t, p) && g.held.Load() >= n })
}

func running(t testing.TB, p *testbed.Process) bool {
	t.Helper()
	select {
	case <-p.Done():
		t.Fatalf("%v ended too soon:\n%s%s", p.Cmd.Args[1:], p.Stdout(), p.Stderr())
	default:
	}
	return true
}

func awaitSaid(t testing.TB, p *testbed.Process, text string) {
	t.Helper()
	testbed.Eventually(t, "the command says "+text, func() bool { return strings.Contains(p.Stderr(), text) || !running(t, p) })
}

// audit is the command that audits the rig's repository.
func (r *rig) audit(flags ...string) []string {
	return slices.Concat([]string{"audit", r.repo, "--out", r.out}, r.Model(testbed.Messages), flags)
}

// configureVerifier gives verifiers and checkers a model with these settings.
func (r *rig) configureVerifier(settings string) {
	r.Write(r.Dir, map[string]string{"fleet.yaml": fmt.Sprintf("models:\n  default: {model: %s}\n  verifier: {model: %[1]s, %s}\n", testbed.Messages, settings)})
	r.Env = append(r.Env, "AUDITFLEET_CONFIG="+r.Path("fleet.yaml"))
}

// midway starts an audit of service, and returns while its three verifiers make their first calls.
func (r *rig) midway() (*testbed.Process, *gate) {
	r.T.Helper()
	g := r.hold(task.Verifier, 0)
	p := r.Start(r.audit()...)
	g.await(3, p)
	return p, g
}

// changeMidway starts an audit of service, and alters the simulator for every call after those.
func (r *rig) changeMidway(change func(*sim.Options)) *testbed.Process {
	r.T.Helper()
	p, g := r.midway()
	r.Sim.Update(change)
	g.open()
	return p
}

func decode[T any](r *rig, args ...string) (value T) {
	r.T.Helper()
	if err := json.Unmarshal([]byte(r.Run(append(args, "--json")...).Expect(0).Stdout), &value); err != nil {
		r.T.Fatal(err)
	}
	return value
}

// latest is the newest run.
func (r *rig) latest() fleet.Run {
	r.T.Helper()
	return decode[fleet.Page[fleet.Run]](r, "runs", "list").Items[0]
}

func verdicts(run *contract.Run) map[string]contract.Verdict {
	all := map[string]contract.Verdict{}
	for _, record := range run.Findings {
		all[record.Fingerprint] = record.Verdict
	}
	return all
}

// reference is an undisturbed audit of service.
type reference struct {
	run   *contract.Run
	stats sim.Stats
}

var shared struct {
	sync.Mutex
	reference
}

func undisturbed(t testing.TB) reference {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.run == nil {
		b := testbed.New(t, sim.Options{RPM: roomyRPM})
		run, _ := b.Audit(0, b.Repo("service", service))
		shared.reference = reference{run, b.Sim.Stats()}
	}
	return shared.reference
}

func checkVerdicts(t testing.TB, run *contract.Run) {
	t.Helper()
	if diff := cmp.Diff(verdicts(undisturbed(t).run), verdicts(run)); diff != "" || run.IsIncomplete() {
		t.Errorf("run %s has gaps %v, and differs from an undisturbed one:\n%s", run.RunID, run.Details.Gaps, diff)
	}
}

// checkWhole fails unless the rig's run ended as an undisturbed one does, having paid for at most
// this many calls more.
func (r *rig) checkWhole(extra int64) *contract.Run {
	r.T.Helper()
	run := r.Folder(r.out)
	checkVerdicts(r.T, run)
	if served, usual := r.Sim.Stats().Served, undisturbed(r.T).stats.Served; served > usual+extra {
		r.T.Errorf("%d calls were served; an undisturbed run takes %d, and %d more are allowed", served, usual, extra)
	}
	return run
}

func checkBill(t testing.TB, run *contract.Run, stats sim.Stats) {
	t.Helper()
	s := run.Spend
	tokens := sim.Tokens{Input: s.InputTokens, CacheRead: s.CacheReadTokens, CacheWrite: s.CacheWriteTokens, Output: s.OutputTokens}
	var byRole float64
	for _, usd := range s.ByRole {
		byRole += usd
	}
	const rounding = 1e-4
	if tokens != stats.Tokens || math.Abs(s.USD-stats.Dollars) > rounding || math.Abs(byRole-stats.Dollars) > rounding {
		t.Errorf("the run recorded %+v, and the simulator billed %+v", s, stats.Bill)
	}
}

func checkGap(t testing.TB, run *contract.Run, code string) {
	t.Helper()
	if !slices.ContainsFunc(run.Details.Gaps, func(gap contract.Gap) bool { return strings.Contains(gap.Code+" "+gap.Detail, code) }) {
		t.Errorf("no gap names %q: %+v", code, run.Details.Gaps)
	}
}
