package resilience

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/embedded/datadir"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/queue"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

var seed = flag.Uint64("seed", 1, "decides the model's faults, and the order and moments of the disturbances")

// storm is a serving fleet on external stores, and the means to harm it.
type storm struct {
	*testbed.Bed
	cluster     *testbed.Cluster
	coordinator *testbed.Process
	workers     [2]*testbed.Process
	client      *api.Client
	conn        *nats.Conn
	random      *rand.Rand
	doubled     atomic.Int64
}

// TestChaos audits in rounds. Every disturbance strikes once in each round, while runs are open.
func TestChaos(t *testing.T) {
	t.Parallel()
	rounds, audits := 1, 8 // enough calls that the share of faults is near its rate whatever the prompts say
	if full() {
		rounds, audits = 5, 40
	}
	calls := undisturbed(t).stats.Served
	s := newStorm(t)
	for round := range rounds {
		before := s.Sim.Stats().Served
		var runs []string
		for i := range audits {
			runs = append(runs, s.start(fmt.Sprintf("service-%d-%d", round, i), []string{testbed.Messages, testbed.Responses, testbed.Chat}[i%3]))
		}
		// Starting the audits may have served some calls. The blows are spread over most of the rest.
		served := s.Sim.Stats().Served
		s.strike(served, (before+int64(audits)*calls-served)*3/4)
		s.check(runs)
	}
	stats := s.Sim.Stats()
	t.Logf("seed %d: %d runs, %d requests, %d faults, %d served, %d of them repeats, %d messages doubled",
		*seed, rounds*audits, stats.Requests, stats.Faults, stats.Served, stats.Served-int64(rounds*audits)*calls, s.doubled.Load())
	if stats.Faults < stats.Requests/6 || s.doubled.Load() == 0 {
		t.Error("the runs were hardly disturbed")
	}
}

func newStorm(t *testing.T) *storm {
	s := &storm{random: rand.New(rand.NewPCG(*seed, 0)),
		Bed: testbed.New(t, sim.Options{RPM: roomyRPM, FaultRate: 0.3, Seed: *seed, Latency: 20 * time.Millisecond, Stall: 200 * time.Millisecond})}
	s.cluster = s.Cluster()
	s.Env = append(s.Env, "AUDITFLEET_WORKER_LEASE_TIMEOUT=3s")
	s.client = &api.Client{URL: "http://coordinator", HTTP: &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return datadir.Dial(ctx, s.Path("data")) }}}}
	s.deliverTwice()
	s.workers = [2]*testbed.Process{s.Worker("--name", "steady"), s.Worker()}
	s.serve()
	testbed.Eventually(t, "both workers have reported", func() bool {
		status, err := api.Status.Call(t.Context(), s.client, fleet.None{})
		return err == nil && len(status.Workers) == 2
	})
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("coordinator:\n%s\nworkers:\n%s\n%s", s.coordinator.Stderr(), s.workers[0].Stderr(), s.workers[1].Stderr())
		}
	})
	return s
}

func (s *storm) serve() {
	s.coordinator = s.Start("serve", "--listen", testbed.FreeAddress(s.T))
	testbed.Eventually(s.T, "the coordinator answers", func() bool {
		_, err := api.Info.Call(s.T.Context(), s.client, fleet.None{})
		return running(s.T, s.coordinator) && err == nil
	})
}

// deliverTwice repeats every offer of a task, and every request of a worker.
func (s *storm) deliverTwice() {
	var err error
	s.conn, err = nats.Connect(s.cluster.NATS.Address, nats.Token(testbed.NATSToken), nats.NoEcho(), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))
	s.must(err)
	s.T.Cleanup(s.conn.Close)
	for _, subject := range []string{queue.Plain.Subject(), queue.Sandboxed.Subject(),
		queue.SubjectClaim, queue.SubjectAdmit, queue.SubjectStarted, queue.SubjectSettle, queue.SubjectEnd, queue.SubjectBeat} {
		_, err := s.conn.Subscribe(subject, func(msg *nats.Msg) {
			if s.conn.Publish(msg.Subject, msg.Data) == nil {
				s.doubled.Add(1)
			}
		})
		s.must(err)
	}
}

func (s *storm) must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

func (s *storm) start(name, modelName string) string {
	started, err := api.StartAudit.Call(s.T.Context(), s.client, fleet.AuditOrder{
		Subject: fleet.Subject{Repo: s.Repo(name, service), Models: map[string]model.Endpoint{"default": {Model: modelName, BaseURL: s.BaseURL(modelName)}}},
		Options: audit.Options{MaxCost: model.Dollars(500)}}) // a call that is cut counts at its worst case
	s.must(err)
	return started.ID
}

// strike deals each blow at a random point among the simulator's next calls.
func (s *storm) strike(from, calls int64) {
	blows := []struct {
		name string
		deal func()
	}{
		{"kill a worker that comes back under its name", func() { s.workers[0].Kill(); s.workers[0] = s.Worker("--name", "steady") }},
		{"kill a worker that another replaces", func() { s.workers[1].Kill(); s.workers[1] = s.Worker() }},
		{"kill the coordinator", func() { s.coordinator.Kill(); s.serve() }},
		{"restart NATS", s.cluster.NATS.Restart},
		{"restart S3", s.cluster.S3.Restart},
		{"wipe the queue", s.wipe},
	}
	var moments []int64
	for range blows {
		moments = append(moments, from+1+s.random.Int64N(calls))
	}
	slices.Sort(moments)
	for i, which := range s.random.Perm(len(blows)) {
		testbed.Eventually(s.T, "the runs go on", func() bool { return s.Sim.Stats().Served >= moments[i] })
		s.T.Logf("after %d calls: %s", s.Sim.Stats().Served, blows[which].name)
		blows[which].deal()
	}
}

func (s *storm) wipe() {
	js, err := jetstream.New(s.conn)
	s.must(err)
	testbed.Eventually(s.T, "the stream is deleted", func() bool {
		err := js.DeleteStream(s.T.Context(), queue.Stream)
		return err == nil || errors.Is(err, jetstream.ErrStreamNotFound) // a restart has wiped it already
	})
}

func (s *storm) check(runs []string) {
	for _, id := range runs {
		var run fleet.Run
		testbed.Eventually(s.T, "run "+id+" ends", func() bool {
			time.Sleep(100 * time.Millisecond)
			var err error
			run, err = api.GetRun.Call(s.T.Context(), s.client, fleet.RunRef{ID: id})
			return err == nil && run.State.Ended()
		})
		result, err := api.RunResult.Call(s.T.Context(), s.client, fleet.RunRef{ID: id})
		s.must(err)
		checkVerdicts(s.T, result)
		if run.Reserved != 0 {
			s.T.Errorf("run %s ended with %s still reserved", id, run.Reserved)
		}
	}
}
