// Package shelf keeps snapshots in the object store, and the recently used ones in memory.
package shelf

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

const (
	// memoryBytes of source stay in memory. The two latest snapshots stay whatever their size,
	// since an incremental run compares them.
	memoryBytes  = 384 << 20
	maxSnapshots = 256
	loadTimeout  = 10 * time.Minute
)

// Shelf is safe for concurrent use.
type Shelf struct {
	store *blob.Store
	loads singleflight.Group

	mu     sync.Mutex
	recent *simplelru.LRU[string, *snapshot.Snapshot]
	bytes  int64
}

// New returns a shelf with nothing in memory.
func New(store *blob.Store) *Shelf {
	s := &Shelf{store: store}
	s.recent, _ = simplelru.NewLRU(maxSnapshots, func(_ string, snap *snapshot.Snapshot) { s.bytes -= size(snap) }) // fails only on a size below 1
	return s
}

// Get returns a repository's snapshot. Its error can be blob.ErrNotFound.
func (s *Shelf) Get(ctx context.Context, repo, id string) (*snapshot.Snapshot, error) {
	key := keys.Snapshot(repo, id)
	s.mu.Lock()
	snap, ok := s.recent.Get(key)
	s.mu.Unlock()
	if ok {
		return snap, nil
	}
	select {
	case loaded := <-s.loads.DoChan(key, func() (any, error) { return s.load(context.WithoutCancel(ctx), key) }):
		return loaded.Val.(*snapshot.Snapshot), loaded.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Shelf) load(ctx context.Context, key string) (*snapshot.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	archive, err := s.store.Reader(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("load snapshot: %w", err)
	}
	defer archive.Close()
	snap, err := snapshot.Decode(archive)
	if err != nil {
		return nil, fmt.Errorf("load snapshot: %w", err)
	}
	s.keep(key, snap)
	return snap, nil
}

// Put stores a snapshot, unless the store has it.
func (s *Shelf) Put(ctx context.Context, repo string, snap *snapshot.Snapshot) error {
	key := keys.Snapshot(repo, snap.ID)
	stored, err := s.store.Exists(ctx, key)
	if err != nil {
		return err
	}
	if !stored {
		var archive bytes.Buffer
		if err := snap.Encode(&archive); err != nil {
			return err
		}
		if err := s.store.Put(ctx, key, archive.Bytes()); err != nil {
			return err
		}
	}
	s.keep(key, snap)
	return nil
}

// Forget drops a repository's snapshots from memory.
func (s *Shelf) Forget(repo string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range s.recent.Keys() {
		if strings.HasPrefix(key, keys.Snapshot(repo, "")) {
			s.recent.Remove(key)
		}
	}
}

func (s *Shelf) keep(key string, snap *snapshot.Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent.Remove(key)
	s.recent.Add(key, snap)
	for s.bytes += size(snap); s.bytes > memoryBytes && s.recent.Len() > 2; {
		s.recent.RemoveOldest()
	}
}

func size(snap *snapshot.Snapshot) (total int64) {
	for _, file := range snap.Files {
		total += file.Size
	}
	return total
}
