package resilience

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func TestLongWaitsParkAndHoldNoWorker(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		limit func(*sim.Options)
		wait  time.Duration
	}{
		"usage window": {func(o *sim.Options) { o.ClosedUntil = time.Now().Add(5 * time.Hour) }, 5 * time.Hour},
		"spend cap":    {func(o *sim.Options) { o.SpendCap = 0.001 }, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, service, sim.Options{})
			p := r.changeMidway(c.limit)
			awaitSaid(t, p, "Waiting until")
			var status dispatch.Status
			testbed.Eventually(t, "no agent holds a worker", func() bool {
				status = decode[dispatch.Status](r, "status")
				return status.Queue.Leased+status.Queue.Queued+status.Queue.Waiting == 0
			})
			run, requests := r.latest(), r.Sim.Stats().Requests
			if left := time.Until(run.ParkedUntil); run.Parked == 0 || run.ParkReason == "" || (c.wait-left).Abs() > 5*time.Minute {
				t.Fatalf("%d agents are parked for %s, because %q", run.Parked, left, run.ParkReason)
			}
			r.Run("runs", "show", run.ID).Expect(0, "parked", "until", run.ParkReason)
			if now := r.Sim.Stats().Requests; now != requests {
				t.Errorf("a parked run made %d calls", now-requests)
			}

			r.Sim.Update(func(o *sim.Options) { o.ClosedUntil, o.SpendCap = time.Time{}, 0 })
			r.Run("status", "lift", status.Holds[0].Account, status.Holds[0].Model).Expect(0)
			p.Wait().Expect(0)
			checkBill(t, r.checkWhole(0), r.Sim.Stats())
		})
	}
}

func TestAParkEndsByItself(t *testing.T) {
	fullOnly(t)
	t.Parallel()
	r := newRig(t, service, sim.Options{})
	r.changeMidway(func(o *sim.Options) { o.ClosedUntil = time.Now().Add(100 * time.Second) }).Wait().Expect(0, "Waiting until")
	checkBill(t, r.checkWhole(0), r.Sim.Stats())
}

func TestAPolicyBlockStopsTheAccountUntilItIsLifted(t *testing.T) {
	t.Parallel()
	r := newRig(t, service, sim.Options{})
	g := r.hold(task.Verifier, 0)
	model := r.Model(testbed.Responses)
	p := r.Start(r.audit(model...)...)
	g.await(3, p)
	r.Sim.Update(func(o *sim.Options) { o.PolicyBlock = true })
	g.open()
	p.Wait().Expect(3, "status lift")
	stopped := r.Folder(r.out)
	checkGap(t, stopped, string(catalog.HaltPolicyBlock))

	r.Sim.Update(func(o *sim.Options) { o.PolicyBlock = false })
	requests := r.Sim.Stats().Requests
	r.Run(append([]string{"audit", r.Repo("other", service)}, model...)...).Expect(3, "status lift")
	if now := r.Sim.Stats().Requests; now != requests {
		t.Errorf("%d calls went to a blocked account", now-requests)
	}
	r.Run("status", "lift", decode[dispatch.Status](r, "status").Holds[0].Account).Expect(0)
	r.Run("runs", "resume", stopped.RunID, "--out", r.out).Expect(0)
	checkBill(t, r.checkWhole(0), r.Sim.Stats())
}

func TestAWrongKeyStopsTheRunAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, service, sim.Options{})
	r.changeMidway(func(o *sim.Options) { o.RejectKey = true }).Wait().Expect(3, "working key")
	checkGap(t, r.Folder(r.out), string(catalog.HaltKeyRejected))
	if stats := r.Sim.Stats(); stats.Requests-stats.Served > 3 {
		t.Errorf("three agents tried the wrong key %d times", stats.Requests-stats.Served)
	}
	r.Sim.Update(func(o *sim.Options) { o.RejectKey = false })
	r.Run(r.audit()...).Expect(0, "Continuing")
	checkBill(t, r.checkWhole(0), r.Sim.Stats())
}

func TestARetiredModelsTasksRestartOnItsSuccessor(t *testing.T) {
	t.Parallel()
	r := newRig(t, service, sim.Options{})
	r.changeMidway(func(o *sim.Options) { _, o.RetiredModel, _ = strings.Cut(testbed.Messages, "/") }).Wait().Expect(3, "successor")
	stopped := r.Folder(r.out)
	checkGap(t, stopped, string(catalog.HaltModelUnavailable))

	r.Run(append([]string{"runs", "resume", stopped.RunID, "--out", r.out}, r.Model(testbed.Responses)...)...).Expect(0)
	run := r.checkWhole(3) // only the three verifiers begin again
	checkBill(t, run, r.Sim.Stats())
	if run.Models["hunter"] != testbed.Messages || !strings.Contains(run.Models["verifier"], testbed.Responses) {
		t.Errorf("models = %v", run.Models)
	}
}

func TestARefusalCostsOnlyItsOwnTask(t *testing.T) {
	t.Parallel()
	play := brain.New(brain.Options{})
	r := newRig(t, service, sim.Options{Brain: func(c sim.Conversation) sim.Answer {
		if assignment := brain.Assignment(c); assignment.Role == task.Verifier && assignment.Claims[0].Sink().File == "app/export.py" {
			return sim.Answer{Refuse: true}
		}
		return play(c)
	}})
	r.Run(r.audit()...).Expect(3)
	run := r.Folder(r.out)
	checkGap(t, run, "declined")
	for fingerprint, want := range verdicts(undisturbed(t).run) {
		if got, decided := verdicts(run)[fingerprint]; decided != (want != contract.NeedsValidation) || decided && got != want {
			t.Errorf("%s is %q, and %q when undisturbed", fingerprint, got, want)
		}
	}
}

func TestARejectedRequestIsANamedGap(t *testing.T) {
	t.Parallel()
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"type": "error", "error": {"type": "invalid_request_error", "message": "tools are not allowed here"}}`, http.StatusBadRequest)
	}))
	defer gateway.Close()
	r := newRig(t, service, sim.Options{})
	r.configureVerifier(fmt.Sprintf("base_url: %q", gateway.URL))
	r.Run(r.audit()...).Expect(3)
	run := r.Folder(r.out)
	checkGap(t, run, "tools are not allowed here")
	if len(run.Findings) > 0 || len(run.Details.Undecided) != 3 {
		t.Errorf("%d records and %d undecided candidates, want 0 and 3", len(run.Findings), len(run.Details.Undecided))
	}
}
