package activities

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/scan"
	"github.com/auditfleet/auditfleet/internal/scan/osv"
	"github.com/auditfleet/auditfleet/internal/scan/rules"
	"github.com/auditfleet/auditfleet/internal/scan/sarifin"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// scanners keeps the rule pack and the advisory database until their sources change.
type scanners struct {
	mu         sync.Mutex
	config     *config.Fleet
	rules      *rules.Pack
	modified   time.Time
	advisories *osv.DB
}

func (d *Deps) scanOptions(ctx context.Context) (scan.Options, error) {
	objects, err := d.Store.List(ctx, keys.Advisories)
	if err != nil {
		return scan.Options{}, err
	}
	s := &d.scanners
	s.mu.Lock()
	defer s.mu.Unlock()
	if cfg := d.Config(); s.config != cfg {
		if s.rules, err = rules.Load(cfg.Rules); err != nil {
			return scan.Options{}, err
		}
		s.config = cfg
	}
	if len(objects) > 0 && !objects[0].Modified.Equal(s.modified) {
		data, err := d.Store.Get(ctx, keys.Advisories)
		if err == nil {
			s.advisories, err = osv.Load(data)
		}
		if err != nil {
			return scan.Options{}, err
		}
		s.modified = objects[0].Modified
	}
	return scan.Options{Rules: s.rules, Advisories: s.advisories}, nil
}

// scan runs the scanners. An audit of a change keeps only the hits that its base does not have.
func (d *Deps) scan(ctx context.Context, draft *Draft, request audit.Request, base *snapshot.Snapshot, imported *sarifin.Log) error {
	options, err := d.scanOptions(ctx)
	if err != nil {
		return err
	}
	options.Domains, options.Repo = request.Domains, request.Repository.Name
	if len(request.Scope) > 0 {
		options.InScope = func(path string) bool { return snapshot.MatchPath(request.Scope, path) }
	}
	earlier := map[string]bool{}
	if base != nil {
		before, err := scan.Run(ctx, base, options)
		if err != nil {
			return err
		}
		for _, hit := range before.Hits {
			earlier[hit.ID] = true
		}
	}
	if imported != nil {
		options.Imported, draft.Unplaced = imported.Place(draft.Snapshot)
		draft.Warnings, draft.Unfinished = imported.Warnings, imported.Unfinished
	}
	if draft.Scan, err = scan.Run(ctx, draft.Snapshot, options); err != nil || base == nil {
		return err
	}
	changes := snapshot.Compare(base, draft.Snapshot)
	draft.Scan.Hits = slices.DeleteFunc(draft.Scan.Hits, func(hit contract.Hit) bool {
		return earlier[hit.ID] || hit.Domain == sarifin.Domain && !slices.Contains(changes.ChangedLines(hit.File), hit.Line)
	})
	return nil
}
