package journal_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/agent"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/blob/blobtest"
	"github.com/auditfleet/auditfleet/internal/journal"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/task"
)

func TestLoad(t *testing.T) {
	store := blobtest.New(t)
	save := func(id string, epoch int64, position int, entry journal.Entry) string {
		key := keys.Turn("run", id, epoch, position)
		if entry.Format = max(entry.Format, task.Format); entry.Previous == "" {
			entry.Opening = &agent.Opening{}
		}
		if err := blob.PutJSON(t.Context(), store, key, entry); err != nil {
			t.Fatal(err)
		}
		return key
	}
	opening := save("moved", 1, 1, journal.Entry{Call: "opening"})
	save("moved", 2, 1, journal.Entry{Call: "successor", Previous: opening})
	save("moved", 1, 2, journal.Entry{Call: "late", Previous: opening})
	save("restarted", 1, 1, journal.Entry{Call: "abandoned"})
	save("restarted", 2, 1, journal.Entry{Call: "opening"})
	for id, want := range map[string][]string{"moved": {"opening", "successor"}, "restarted": {"opening"}, "new": nil} {
		entries, err := journal.Load(t.Context(), store, "run", id)
		var calls []string
		for _, entry := range entries {
			calls = append(calls, entry.Call)
		}
		if err != nil || !slices.Equal(calls, want) {
			t.Errorf("%s: loaded %v with %v, want %v", id, calls, err, want)
		}
	}

	save("foreign", 1, 1, journal.Entry{Previous: opening})
	save("circular", 1, 1, journal.Entry{Previous: keys.Turn("run", "circular", 1, 1)})
	for _, id := range []string{"foreign", "circular"} {
		if _, err := journal.Load(t.Context(), store, "run", id); !errors.Is(err, blob.ErrCorrupt) {
			t.Errorf("%s: error = %v", id, err)
		}
	}
	save("newer", 1, 1, journal.Entry{Format: task.Format + 1})
	if _, err := journal.Load(t.Context(), store, "run", "newer"); err == nil || !strings.Contains(err.Error(), "format") {
		t.Errorf("a newer format gives %v", err)
	}
}
