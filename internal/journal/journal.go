// Package journal reads the saved turns of an agent's conversation.
package journal

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/agent"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Entry is one saved turn. Each names the one before, so that a late write by a worker that has
// lost its lease can never join the conversation of its successor.
type Entry struct {
	Format int `json:"format"`
	// Key is where the entry is stored, and Previous where the one before it is.
	Key      string `json:"-"`
	Previous string `json:"previous,omitempty"`
	// Call is the admitted call that brought the reply, and Model the model that gave it.
	Call  string `json:"call"`
	Model string `json:"model"`
	agent.Turn
}

// Load returns a task's latest conversation, from its opening. It is empty if no turn was saved.
func Load(ctx context.Context, store *blob.Store, run, id string) ([]Entry, error) {
	prefix := keys.Turns(run, id)
	objects, err := store.List(ctx, prefix)
	if err != nil || len(objects) == 0 {
		return nil, err
	}
	key := slices.MaxFunc(objects, func(a, b blob.Object) int { return strings.Compare(a.Key, b.Key) }).Key
	var entries []Entry
	for range objects {
		entry, err := blob.GetJSON[Entry](ctx, store, key)
		if err != nil {
			return nil, err
		}
		if err := task.CheckFormat("a saved turn", entry.Format); err != nil {
			return nil, err
		}
		entry.Key = key
		if entries = append(entries, entry); entry.Opening != nil {
			slices.Reverse(entries)
			return entries, nil
		}
		if key = entry.Previous; !strings.HasPrefix(key, prefix) {
			break
		}
	}
	return nil, fmt.Errorf("the saved turns of %s have no opening: %w", id, blob.ErrCorrupt)
}
