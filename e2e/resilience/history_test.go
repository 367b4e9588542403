package resilience

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
	"github.com/auditfleet/auditfleet/workflows"
)

var record = flag.String("record", "", "add the histories of an audit to the workflows' test data, under this `name`")

// histories returns the history of each execution of a run's workflow, oldest first, once it has closed.
func histories(t *testing.T, temporal *testbed.Server, run string) []*history.History {
	t.Helper()
	c, err := client.DialContext(t.Context(), client.Options{HostPort: temporal.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	var all []*history.History
	for execution := ""; len(all) == 0 || execution != ""; {
		h := &history.History{}
		for events := c.GetWorkflowHistory(t.Context(), workflows.RunID(run), execution, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event, err := events.Next()
			if err != nil {
				t.Fatal(err)
			}
			h.Events = append(h.Events, event)
		}
		all, execution = append([]*history.History{h}, all...), h.Events[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId()
	}
	return all
}

// hostNames are the fields in which Temporal names the machine.
var hostNames = regexp.MustCompile(`"(identity|workerInstanceKey)":\s*"[^"]*"|"name":\s*"[^"]*:[0-9a-f-]{36}"`)

func TestAnAuditContinuesAsNewThroughAPark(t *testing.T) {
	t.Parallel()
	r := newRig(t, service, sim.Options{})
	temporal := r.Temporal("limit.historyCount.suggestContinueAsNew=50")
	p := r.changeMidway(func(o *sim.Options) { o.ClosedUntil = time.Now().Add(time.Hour) })
	awaitSaid(t, p, "Waiting until")
	id := r.latest().ID
	testbed.Eventually(t, "the workflow sleeps on a timer", func() bool {
		all := histories(t, temporal, id)
		events := all[len(all)-1].Events
		return events[len(events)-1].GetEventType() == enums.EVENT_TYPE_TIMER_STARTED
	})
	r.Sim.Update(func(o *sim.Options) { o.ClosedUntil = time.Time{} })
	hold := decode[dispatch.Status](r, "status").Holds[0]
	r.Run("status", "lift", hold.Account, hold.Model).Expect(0)
	p.Wait().Expect(0)
	r.checkWhole(0)

	all := histories(t, temporal, id)
	if len(all) < 2 {
		t.Error("the workflow never continued as new")
	}
	for i, h := range all {
		data, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(h)
		if text := h.String(); strings.Contains(text, "SIM:") || strings.Contains(text, "login") || strings.Contains(text, r.Dir) {
			t.Error("a history holds source or a path")
		}
		if err == nil && *record != "" {
			data = hostNames.ReplaceAllFunc(data, func(field []byte) []byte {
				name, _, _ := strings.Cut(string(field), ":")
				return []byte(name + `:"coordinator"`)
			})
			err = os.WriteFile(filepath.Join(testbed.Root(), "workflows", "testdata", fmt.Sprintf("audit-%s-%d.json", *record, i+1)), append(data, '\n'), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestTenThousandUnitsStayWithinTemporalsLimits(t *testing.T) {
	fullOnly(t)
	// Temporal warns at these sizes, and ends a workflow at five times as much.
	const units, mostEvents, mostBytes = 10_000, 10_240, 10 << 20
	r := newRig(t, marked(3*units, "reviewed"), sim.Options{})
	temporal := r.Temporal()
	p := r.Start(r.audit("--max-cost", "5000")...)
	<-p.Done()
	p.Wait().Expect(0)
	run := r.Folder(r.out)
	if len(run.Ledger) < units {
		t.Errorf("the ledger has only %d units", len(run.Ledger))
	}
	for _, h := range histories(t, temporal, run.RunID) {
		t.Logf("%d units and %d agents: a history of %d events and %d bytes", len(run.Ledger), len(run.Details.Agents), len(h.Events), h.Size())
		if len(h.Events) > mostEvents || h.Size() > mostBytes {
			t.Error("the history is too large")
		}
	}
}
