package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/graph"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// maxQuotedLine is enough of a line for a searcher to find it.
const maxQuotedLine = 200

// VariantsOrder asks for a hunt for a finding's mistake.
type VariantsOrder struct {
	FindingRef
	Team  string   `json:"team" jsonschema:"the team whose quota pays"`
	Repos []string `json:"repos,omitempty" jsonschema:"names or globs of the repositories to search; by default all of yours"`
}

// StartVariants starts a hunt, or continues the unfinished one.
func (s *Service) StartVariants(ctx context.Context, who access.Principal, order VariantsOrder) (Started, error) {
	found, err := s.ResolveFinding(ctx, who, order.FindingRef, access.Act)
	if err = cmp.Or(err, s.checkPayer(who, order.Team), checkConfirmed(found.Finding)); err != nil {
		return Started{}, err
	}
	snap, err := s.FindingSnapshot(ctx, found)
	if err != nil {
		return Started{}, err
	}
	hunt := activities.VariantHunt{Original: found.claim(snap), Payer: order.Team}
	if hunt.Repos, err = s.chosenRepos(ctx, who, order.Repos); err != nil {
		return Started{}, err
	}
	audited, err := audit.RequestOf(found.Run)
	if err != nil {
		return Started{}, err
	}
	if !audited.Repository.Configured {
		return Started{}, fault.Invalid.New("%s is none of the fleet's repositories: add it to the configuration's sources, and audit it there", found.Run.RepoName)
	}
	request, err := s.errandRequest(ctx, who, Subject{Repo: found.Run.Repo}, audit.Options{}, task.Searcher)
	if err != nil {
		return Started{}, err
	}
	run := catalog.Run{Kind: activities.VariantsKind, Snapshot: found.Run.Snapshot, Commit: found.Run.Commit, Payer: order.Team}
	return startErrand(ctx, s, who, run, request, hunt)
}

func (r ResolvedFinding) claim(snap *snapshot.Snapshot) task.Claim {
	claim := task.Claim{ID: r.Record.Fingerprint, Allegation: task.Allegation{Title: r.Record.Title, RootCause: r.Record.RootCause, CWE: r.Details.CWE}}
	for _, step := range r.Record.Trace {
		line, _ := snap.Line(step.File, step.Line)
		claim.Trace = append(claim.Trace, task.Citation{File: step.File, Line: step.Line, Quote: contract.Clip(task.Squeeze(line), maxQuotedLine), Note: step.Description})
	}
	return claim
}

// chosenRepos returns the ids of the caller's repositories that the names or globs select, or of all.
func (s *Service) chosenRepos(ctx context.Context, who access.Principal, patterns []string) (ids []string, err error) {
	if err := s.currentRepos(ctx); err != nil {
		return nil, err
	}
	repos, err := s.Catalog.ListedRepos(ctx)
	if err != nil {
		return nil, err
	}
	used := map[string]bool{}
	for _, repo := range repos {
		if !who.Sees(repo.Team, repo.ID) {
			continue
		}
		chosen := len(patterns) == 0
		for _, pattern := range patterns {
			if pattern == repo.ID || (config.Globs{pattern}).Match(repo.Name) {
				chosen, used[pattern] = true, true
			}
		}
		if chosen {
			ids = append(ids, repo.ID)
		}
	}
	if i := slices.IndexFunc(patterns, func(p string) bool { return !used[p] }); i >= 0 {
		return nil, fault.NotFound.New("no repository of yours matches %q: `coordinator repos` lists them", contract.Clip(patterns[i], 200))
	}
	return ids, nil
}

// What can become of a hit, besides a verdict.
const (
	HitUndecided = "undecided"
	HitOverLimit = "over_limit"
)

// VariantHit is a line that a search matched.
type VariantHit struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Outcome string `json:"outcome" jsonschema:"confirmed, needs_validation, rejected, undecided or over_limit"`
	// Finding is its record. Known says that the repository had that before the hunt.
	Finding string `json:"finding,omitempty"`
	Known   bool   `json:"known,omitempty"`
}

// VariantRepo accounts for one repository of a hunt.
type VariantRepo struct {
	catalog.NamedRepo
	Hits []VariantHit `json:"hits,omitempty"`
	// More says that a search matched more lines than are listed.
	More bool `json:"more,omitempty"`
	// Run verifies the hits. Problem says why it was not searched, or why there is no run or it stopped.
	Run     string `json:"run,omitempty"`
	Working bool   `json:"working,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Settled reports whether it was searched, and every hit has a verdict.
func (r VariantRepo) Settled() bool {
	return !r.More && (r.Problem == "" || r.Run != "") &&
		!slices.ContainsFunc(r.Hits, func(h VariantHit) bool { return h.Finding == "" })
}

// Note says what its hits do not.
func (r VariantRepo) Note() string {
	switch {
	case r.Problem != "" && len(r.Hits) == 0:
		return "not searched: " + r.Problem
	case r.Problem != "":
		return "not verified in full: " + r.Problem
	case r.More:
		return "more lines match than are listed"
	case len(r.Hits) == 0:
		return "no match"
	}
	return ""
}

// Variants is a hunt, with the repositories of it that the caller may see.
type Variants struct {
	Run      Run            `json:"run"`
	Searches *task.Searches `json:"searches,omitempty"`
	Repos    []VariantRepo  `json:"repos"`
	// Working says that the hunt or one of those repositories' runs is open.
	Working bool `json:"working"`
}

// GetVariants returns how a hunt stands.
func (s *Service) GetVariants(ctx context.Context, who access.Principal, ref RunRef) (out Variants, err error) {
	if out.Run, out.Searches, err = errandOutcome[task.Searches](ctx, s, who, activities.VariantsKind, ref.ID); err != nil {
		return out, err
	}
	out.Repos, out.Working = []VariantRepo{}, !out.Run.State.Ended()
	rows, err := s.Catalog.HuntedRepos(ctx, ref.ID, who.VisibleTeams())
	for _, row := range rows {
		repo, err := s.variantRepo(ctx, row)
		if err != nil {
			return out, err
		}
		out.Repos, out.Working = append(out.Repos, repo), out.Working || repo.Working
	}
	return out, err
}

func (s *Service) variantRepo(ctx context.Context, row catalog.HuntedRepo) (VariantRepo, error) {
	hits, err := activities.HitsOf(row)
	repo := VariantRepo{NamedRepo: row.NamedRepo, More: hits.More, Run: row.Run, Problem: row.Problem}
	if err != nil || len(hits.List) == 0 {
		return repo, err
	}
	merged, err := s.noteVerification(ctx, &repo)
	if err != nil {
		return repo, err
	}
	for _, hit := range hits.List {
		shown, err := s.variantHit(ctx, row.Repo, hit, cmp.Or(merged[hit.Fingerprint], hit.Fingerprint))
		if err != nil {
			return repo, err
		}
		repo.Hits = append(repo.Hits, shown)
	}
	return repo, nil
}

// noteVerification adds how a repository's run stands, and returns what that merged each candidate into.
func (s *Service) noteVerification(ctx context.Context, repo *VariantRepo) (map[string]string, error) {
	if repo.Run == "" {
		return nil, nil
	}
	run, err := s.Catalog.Run(ctx, repo.Run)
	if repo.Working, repo.Problem = !run.State.Ended(), run.Reason; err != nil || repo.Working {
		return nil, err
	}
	result, err := audit.LoadResult(ctx, s.Store, run.ID)
	if errors.Is(err, blob.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	merged := map[string]string{}
	for _, claim := range result.Details.Merged {
		merged[claim.Fingerprint] = claim.Reason
	}
	return merged, nil
}

func (s *Service) variantHit(ctx context.Context, repo string, hit graph.Hit, fingerprint string) (VariantHit, error) {
	shown := VariantHit{File: hit.File, Line: hit.Line, Known: hit.Known, Outcome: HitOverLimit}
	if !hit.Known && !hit.Chosen {
		return shown, nil
	}
	f, err := s.Catalog.Finding(ctx, catalog.FindingID(repo, fingerprint))
	if shown.Outcome, shown.Finding = cmp.Or(string(f.Verdict), HitUndecided), f.ID; errors.Is(err, catalog.ErrNotFound) {
		err = nil
	}
	return shown, err
}
