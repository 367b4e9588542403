package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/auditfleet/auditfleet/internal/agent"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// recentPrefixes stay in memory after their agents have ended. Running agents hold their own.
const recentPrefixes = 64

// prefixes lets agents with the same opening share one copy, in memory and in the store.
type prefixes struct {
	store  *blob.Store
	recent *lru.Cache[string, *sharedPrefix]
}

type sharedPrefix struct {
	mu      sync.Mutex
	opening agent.Opening
}

func newPrefixes(store *blob.Store) *prefixes {
	recent, _ := lru.New[string, *sharedPrefix](recentPrefixes) // fails only on a size below 1
	return &prefixes{store: store, recent: recent}
}

// share returns the opening under name, which one caller at a time may try to produce.
func (p *prefixes) share(name string, produce func() (agent.Opening, error)) (agent.Opening, error) {
	shared := &sharedPrefix{}
	if earlier, ok, _ := p.recent.PeekOrAdd(name, shared); ok {
		shared = earlier
	}
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.opening.Prefix == nil {
		opening, err := produce()
		if err != nil {
			return agent.Opening{}, err
		}
		shared.opening = opening
	}
	return shared.opening, nil
}

func (p *prefixes) build(ctx context.Context, spec *task.Spec, snap *snapshot.Snapshot) (agent.Opening, error) {
	role := spec.Assignment.Role
	if slices.Contains(task.AuditRoles, role) {
		role = task.Hunter // they all have one tool list
	}
	name := digest(fmt.Appendf(nil, "%q %q %q %q %q", spec.Run, spec.Snapshot, role, spec.Pack, spec.Architecture))
	return p.share(name, func() (agent.Opening, error) {
		prefix := agent.Prefix(role, snap, spec.Pack, spec.Architecture)
		data, err := json.Marshal(prefix)
		if err != nil {
			return agent.Opening{}, err
		}
		opening := agent.Opening{Prefix: prefix, Hash: digest(data)}
		return opening, blob.PutJSON(ctx, p.store, keys.Prefix(spec.Run, opening.Hash), prefix)
	})
}

// load returns a prefix exactly as it was first sent, whichever build made it.
func (p *prefixes) load(ctx context.Context, run, hash string) (*model.Prefix, error) {
	opening, err := p.share(hash, func() (agent.Opening, error) {
		prefix, err := blob.GetJSON[*model.Prefix](ctx, p.store, keys.Prefix(run, hash))
		return agent.Opening{Prefix: prefix, Hash: hash}, err
	})
	return opening.Prefix, err
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
