package mcp

import (
	"context"
	"sync"
	"time"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// pollEvery is the pause between looks at a run.
const pollEvery = 250 * time.Millisecond

// link reaches the coordinator. One in this process lasts for a single call, or for as long as
// runs that were started here are under way, so an idle server keeps nobody from the data folder.
type link struct {
	life    context.Context
	connect func(ctx context.Context, work bool) (*api.Client, func(), error)
	keepers sync.WaitGroup

	// mu makes calls take turns, so that none leans on a coordinator that another is about to close.
	mu      sync.Mutex
	client  *api.Client
	release func()
	users   int
}

// use calls do with a client.
func (l *link) use(work bool, do func(*api.Client) error) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users == 0 {
		if l.client, l.release, err = l.connect(l.life, work); err != nil {
			return err
		}
	}
	l.users++
	defer l.leave()
	return do(l.client)
}

func (l *link) leave() {
	if l.users--; l.users > 0 {
		return
	}
	l.client.HTTP.CloseIdleConnections()
	if l.release != nil {
		l.release()
	}
}

// keep holds a coordinator in this process until the run has ended or is paused. It is called within use.
func (l *link) keep(run string) {
	if l.release == nil {
		return
	}
	l.users++
	client := l.client
	l.keepers.Go(func() {
		for sleep(l.life) {
			latest, err := api.GetRun.Call(l.life, client, fleet.RunRef{ID: run})
			if err == nil && atRest(latest) {
				break
			}
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.leave()
	})
}

// wait returns once life has ended and the coordinator is closed.
func (l *link) wait() { l.keepers.Wait() }

func atRest(run fleet.Run) bool { return run.State.Ended() || run.State == catalog.Paused }

// sleep pauses between polls, and reports whether ctx still lasts.
func sleep(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pollEvery):
		return true
	}
}
