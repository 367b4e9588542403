// Package scan runs the built-in scanners over a snapshot, and groups their hits for a model to
// judge. It uses no network, clock or disk, and the same input always gives the same result.
package scan

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/scan/deps"
	"github.com/auditfleet/auditfleet/internal/scan/osv"
	"github.com/auditfleet/auditfleet/internal/scan/rules"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// Options say what to scan, and with what.
type Options struct {
	// Domains are as ParseDomains takes them. Empty means all.
	Domains []string
	// InScope selects the paths to scan. Nil means all.
	InScope func(path string) bool
	// Advisories is the OSV database. Without one, dependencies are "not checked".
	Advisories *osv.DB
	// Rules is the rule pack with the operator's allow-list. Nil means the built-in pack.
	Rules *rules.Pack
	// Repo is the name that allow-list entries with a repo glob are held against.
	Repo string
	// Imported are other scanners' hits, from sarifin. Scope and allow-list apply to them, and Domains does not.
	Imported []contract.Hit
}

// Result is what a scan found, and how far it looked. Hits are sorted by file and line.
type Result struct {
	Hits []contract.Hit `json:"hits"`
	// Domains has every domain, with those not chosen as "not checked".
	Domains []contract.DomainResult `json:"domains"`
	// Allowed are the hits that the operator's allow-list took out of Hits.
	Allowed []AllowedHit `json:"allowed,omitempty"`
	// Inventory is read whenever the dependencies domain is chosen, with or without a database.
	Inventory deps.Inventory `json:"inventory"`
}

// AllowedHit is a hit with the operator's reason for setting it aside.
type AllowedHit struct {
	Hit    contract.Hit `json:"hit"`
	Reason string       `json:"reason"`
}

// Run scans the snapshot. It fails only for bad options or a cancelled context: a file that cannot
// be read is a gap of its domain.
func Run(ctx context.Context, snap *snapshot.Snapshot, opts Options) (result Result, err error) {
	if opts.Domains, err = ParseDomains(opts.Domains); err != nil {
		return Result{}, err
	}
	if opts.Rules == nil {
		if opts.Rules, err = rules.Load(rules.Settings{}); err != nil {
			return Result{}, err
		}
	}
	if opts.InScope == nil {
		opts.InScope = func(string) bool { return true }
	}
	s := &scanner{Options: opts, snap: snap, states: map[string]contract.DomainResult{}}
	if s.chosen(Dependencies) {
		result.Inventory = s.dependencies(ctx)
	}
	if s.chosen(Secrets) {
		s.secrets()
	}
	if slices.ContainsFunc(ruleDomains, s.chosen) {
		s.matchRules(ctx)
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	s.hits = append(s.hits, opts.Imported...)
	s.finish(&result)
	return result, nil
}

type scanner struct {
	Options
	snap   *snapshot.Snapshot
	hits   []contract.Hit
	states map[string]contract.DomainResult
}

func (s *scanner) chosen(domain string) bool { return slices.Contains(s.Domains, domain) }

func (s *scanner) finish(result *Result) {
	slices.SortFunc(s.hits, func(a, b contract.Hit) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.ID, b.ID))
	})
	result.Hits = make([]contract.Hit, 0, len(s.hits))
	listed, allowed := map[string]int{}, map[string]int{}
	for _, h := range slices.CompactFunc(s.hits, func(a, b contract.Hit) bool { return a.ID == b.ID }) {
		if !s.InScope(h.File) {
			continue
		}
		if reason, ok := s.Rules.Allowed(s.Repo, h); ok {
			result.Allowed = append(result.Allowed, AllowedHit{h, reason})
			allowed[h.Domain]++
		} else {
			result.Hits = append(result.Hits, h)
			listed[h.Domain]++
		}
	}
	for _, name := range Domains() {
		d := s.states[name]
		if !s.chosen(name) {
			d = contract.DomainResult{Domain: name, State: NotChecked, Detail: "not chosen"}
		}
		if d.Hits = listed[name]; allowed[name] > 0 {
			d.Detail += fmt.Sprintf("; %s allow-listed", contract.Plural(allowed[name], "hit"))
		}
		result.Domains = append(result.Domains, d)
	}
}

// omitted lists, as gaps, the wanted paths that the snapshot could not hold. What the operator
// excluded is out of scope, and no gap.
func (s *scanner) omitted(wanted func(snapshot.Omission) bool) (gaps []contract.Omission) {
	for _, o := range s.snap.Omitted {
		if o.Reason != snapshot.ReasonExcluded && s.InScope(o.Path) && wanted(o) {
			gaps = append(gaps, gap(o.Path, "not in the snapshot: "+o.Reason))
		}
	}
	return gaps
}

// maxParsers bounds memory on a large machine: the tree of an 8 MiB file can take hundreds of MiB.
const maxParsers = 4

// inParallel calls do for each index below n, and stops early once ctx is done.
func inParallel(ctx context.Context, n int, do func(i int)) {
	next := make(chan int, n)
	for i := range n {
		next <- i
	}
	close(next)
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxParsers) {
		workers.Go(func() {
			for i := range next {
				if ctx.Err() == nil {
					do(i)
				}
			}
		})
	}
	workers.Wait()
}
