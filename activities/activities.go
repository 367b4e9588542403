// Package activities does the I/O that workflows ask for. Every activity may run twice, and takes
// and returns keys and counters only: source, prompts and findings stay in the object store.
package activities

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/snapshot/shelf"
)

// HeartbeatTimeout is how long a dead coordinator's activity goes unnoticed.
const HeartbeatTimeout = 15 * time.Second

// Deps is what a coordinator holds. Every field is required.
type Deps struct {
	Catalog    *catalog.Catalog
	Store      *blob.Store
	Shelf      *shelf.Shelf
	Dispatcher *dispatch.Dispatcher
	// Config returns the configuration in force, which a reload replaces.
	Config func() *config.Fleet
	Getenv func(string) string
	// MirrorDir keeps the mirrors of remote repositories.
	MirrorDir string
	Logger    *slog.Logger

	scanners scanners
	// checkpoints holds each run's latest, so that a step need not read back what the last one wrote.
	checkpoints sync.Map // run id to *held
	// forges is what is derived from the configuration in order to reach git hosts.
	forges forgeCache
}

// Activities has the methods that Temporal calls, and no others.
type Activities struct{ d *Deps }

// New returns the activities of a coordinator.
func New(d *Deps) *Activities { return &Activities{d} }

// heartbeat shows that the activity is alive until the returned function is called.
func heartbeat(ctx context.Context) (stop func()) {
	beating, stop := context.WithCancel(ctx)
	go func() {
		for tick := time.Tick(HeartbeatTimeout / 5); ; {
			select {
			case <-beating.Done():
				return
			case <-tick:
				activity.RecordHeartbeat(ctx)
			}
		}
	}()
	return stop
}
