// Package sweeps_test drives a serving coordinator through sweeps, quotas, pushes and housekeeping.
package sweeps_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/notify"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

var full = os.Getenv("AUDITFLEET_TEST_FULL") != ""

// rig is a bed with a fleet, whose repositories are in a CSV list.
type rig struct {
	*testbed.Bed
	t     *testing.T
	fleet *testbed.Fleet
	// admin runs commands against the fleet.
	admin *testbed.Bed
	list  []string
	// models are further lines below that key.
	models string
}

func newRig(t *testing.T, options sim.Options) *rig {
	return &rig{Bed: testbed.New(t, options), t: t, list: []string{"name,url,team"}}
}

// source differs with the name, so that no two repositories make the same requests.
func source(name, marker string) map[string]string {
	return map[string]string{"app.py": fmt.Sprintf("def handle(request):\n    return lookup(%q, request.args['id'])  # %s\n", name, marker)}
}

// add lists a folder, which need not exist.
func (r *rig) add(name, team string) string {
	dir := r.Path("repos", name)
	r.list = append(r.list, name+","+dir+","+team)
	return dir
}

// addRepos makes and lists n repositories without findings.
func (r *rig) addRepos(team string, n int) {
	for i := range n {
		name := fmt.Sprintf("%s-%03d", team, i)
		r.Repo(name, source(name, "plain"))
		r.add(name, team)
	}
}

// configure writes the list, and returns a whole fleet.yaml. Further sources may open rest.
func (r *rig) configure(rest string) string {
	r.Write(r.Dir, map[string]string{"repos.csv": strings.Join(r.list, "\n") + "\n"})
	return fmt.Sprintf("models:\n  default: {model: %s, base_url: %q, max_output_tokens: 2000, headers: {X-Team: \"{team}\"}}\n%s"+
		"audit: {profile: quick}\nsources:\n  - csv: {file: repos.csv}\n%s\n", testbed.Messages, r.SimURL, r.models, rest)
}

func (r *rig) serve(rest string) {
	r.fleet = r.Serve(r.configure(rest))
	r.admin = r.fleet.CLI(r.fleet.AdminToken)
	r.t.Cleanup(func() {
		if r.t.Failed() {
			log := r.fleet.Stderr()
			r.t.Log(log[max(0, len(log)-4000):])
		}
	})
}

func (r *rig) reload(rest string) {
	r.t.Helper()
	const done = "configuration reloaded"
	before := strings.Count(r.fleet.Stderr(), done)
	r.Write(r.Dir, map[string]string{"next.yaml": r.configure(rest)})
	if err := os.Rename(r.Path("next.yaml"), r.fleet.Config); err != nil {
		r.t.Fatal(err)
	}
	r.fleet.Signal(syscall.SIGHUP)
	testbed.Eventually(r.t, "the configuration is reloaded", func() bool { return strings.Count(r.fleet.Stderr(), done) > before })
}

func call[In, Out any](r *rig, operation api.Operation[In, Out], in In) Out {
	r.t.Helper()
	out, err := operation.Call(r.t.Context(), r.fleet.Client, in)
	if err != nil {
		r.t.Fatalf("%s %s: %v", operation.Method, operation.Path, err)
	}
	return out
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

// summary is what the command line says of a sweep.
type summary struct {
	fleet.Sweep
	Items []catalog.SweepItem
}

func (s summary) item(name string) catalog.SweepItem {
	for _, item := range s.Items {
		if item.RepoName == name {
			return item
		}
	}
	return catalog.SweepItem{}
}

func (s summary) examined() int {
	return s.Outcomes[catalog.ItemComplete] + s.Outcomes[catalog.ItemPartial]
}

// sweep runs a sweep to its end, and expects the exit code.
func (r *rig) sweep(code int, name string) summary {
	r.t.Helper()
	return decode[summary](r.t, r.admin.Run("sweep", name, "--wait", "--json").Expect(code).Stdout)
}

// follow returns once a sweep has ended or has got far enough. It may take as long as it makes progress.
func (r *rig) follow(id string, enough func(summary) bool) {
	r.t.Helper()
	var now summary
	over := func() bool { return !now.Ended.IsZero() || enough(now) }
	for !over() {
		was := now.Outcomes
		testbed.Eventually(r.t, "the sweep makes progress", func() bool {
			time.Sleep(200 * time.Millisecond)
			now.Sweep = call(r, api.GetSweep, fleet.SweepRef{ID: id})
			return over() || !maps.Equal(was, now.Outcomes)
		})
	}
}

// await follows a sweep that has been started to its end, and expects the exit code.
func (r *rig) await(code int, id string) summary {
	r.t.Helper()
	r.follow(id, func(summary) bool { return false })
	return decode[summary](r.t, r.admin.Run("sweeps", "show", id, "--wait", "--json").Expect(code).Stdout)
}

func (r *rig) repo(name string) fleet.Repo { return call(r, api.GetRepo, fleet.RepoRef{ID: name}) }

func (r *rig) run(id string) fleet.Run { return call(r, api.GetRun, fleet.RunRef{ID: id}) }

// inbox is a webhook's receiver that fails its first delivery.
type inbox struct {
	mu       sync.Mutex
	attempts int
	events   []notify.Event
	bodies   string
}

// inbox returns a receiver, and the configuration that sends to it.
func (r *rig) inbox() (*inbox, string) {
	const secret = "dummy-signing-secret"
	in := &inbox{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		if req.Header.Get(notify.HeaderSignature) != notify.Sign(secret, req.Header.Get(notify.HeaderTimestamp), body) {
			r.t.Errorf("a notification has a wrong signature: %s", body)
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		var event notify.Event
		if in.attempts++; in.attempts == 1 || json.Unmarshal(body, &event) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		in.events, in.bodies = append(in.events, event), in.bodies+string(body)
	}))
	r.t.Cleanup(server.Close)
	r.Env = append(r.Env, "HOOK_SECRET="+secret)
	return in, fmt.Sprintf("public_url: https://audit.example.com\nnotifications:\n  - webhook: {url: %q, secret_env: HOOK_SECRET}\n", server.URL)
}

func (in *inbox) of(kind notify.Kind) (events []notify.Event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, event := range in.events {
		if event.Kind == kind {
			events = append(events, event)
		}
	}
	return events
}

func (in *inbox) text() string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.bodies
}
