package resilience

import (
	"debug/buildinfo"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func TestAnAuditOnExternalServersOutlivesADrainedWorker(t *testing.T) {
	t.Parallel()
	var keys sync.Map
	r := newRig(t, service, sim.Options{OnRequest: func(r *http.Request, _ []byte) {
		keys.Store(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), true)
	}})
	r.NATS()
	r.S3()
	r.Temporal()
	var workers []*testbed.Process
	for i := range 2 { // with two slots each, both must take a verifier
		r.Env = append(r.Env, fmt.Sprint("ANTHROPIC_API_KEY=worker", i))
		workers = append(workers, r.Worker("--slots", "2"))
	}
	r.Env = append(r.Env, "ANTHROPIC_API_KEY=")
	p, g := r.midway()

	workers[0].Signal(syscall.SIGTERM)
	testbed.Eventually(t, "the worker drains", func() bool {
		return running(t, workers[0]) && slices.ContainsFunc(decode[dispatch.Status](r, "status").Workers, func(w dispatch.WorkerStatus) bool { return w.Draining })
	})
	g.open()
	workers[0].Wait().Expect(0)
	p.Wait().Expect(0)
	checkBill(t, r.checkWhole(0), r.Sim.Stats())
	for _, key := range []string{"worker0", "worker1"} {
		if _, used := keys.Load(key); !used {
			t.Errorf("%s made no call", key)
		}
	}
}

func TestTheWorkerLinksNoServerAndNoDatabase(t *testing.T) {
	t.Parallel()
	linked := func(program, module string) bool {
		info, err := buildinfo.ReadFile(testbed.Binary(t, program))
		if err != nil {
			t.Fatal(err)
		}
		return strings.Contains(info.String(), "\t"+module)
	}
	for _, module := range []string{"go.temporal.io/server", "github.com/nats-io/nats-server/", "github.com/versity/versitygw", "modernc.org/sqlite", "github.com/jackc/pgx/"} {
		if linked("worker", module) || !linked("coordinator", module) {
			t.Errorf("%s belongs in the coordinator alone", module)
		}
	}
}
