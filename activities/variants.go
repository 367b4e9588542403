package activities

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/graph"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/task"
)

// VariantsKind is the kind of a run that hunts for a finding's mistake elsewhere. Its input is a
// VariantHunt, and its outcome the task.Searches.
const VariantsKind = "variants"

// VariantHunt is a confirmed finding, and the ids of the repositories to search.
type VariantHunt struct {
	Original task.Claim `json:"original"`
	Repos    []string   `json:"repos"`
	Payer    string     `json:"payer"`
}

// StepVariants takes a hunt one step on, and reports whether its run has ended.
func (a *Activities) StepVariants(ctx context.Context, run string) (bool, error) {
	return playErrand(ctx, a.d, run, huntVariants)
}

// VariantAudits returns the open runs that verify a hunt's hits.
func (a *Activities) VariantAudits(ctx context.Context, hunt string) (runs []string, err error) {
	repos, err := a.d.Catalog.HuntedRepos(ctx, hunt, nil)
	for _, repo := range repos {
		if repo.Run == "" {
			continue
		}
		run, err := a.d.Catalog.Run(ctx, repo.Run)
		if err != nil {
			return nil, err
		}
		if !run.State.Ended() {
			runs = append(runs, run.ID)
		}
	}
	return runs, err
}

func huntVariants(ctx context.Context, e *Errand, hunt VariantHunt) (*task.Searches, error) {
	result, err := e.Agent(ctx, task.Searcher, func() (task.Spec, error) {
		return task.Spec{Pack: e.Fit(task.Files(hunt.Original.Trace), focusPackBytes), Assignment: task.Assignment{Claims: []task.Claim{hunt.Original}}}, nil
	})
	if err != nil {
		return nil, err
	}
	d, id := e.d, e.Run.ID
	repos, err := d.Catalog.HuntedRepos(ctx, id, nil)
	if err == nil && len(repos) == 0 {
		if repos, err = d.searchRepos(ctx, hunt, result.Searches.Patterns); err == nil {
			err = d.Catalog.SetHuntedRepos(ctx, id, repos...)
		}
	}
	if err != nil {
		return nil, err
	}
	return result.Searches, each(ctx, repos, func(ctx context.Context, _ int, repo catalog.HuntedRepo) error {
		return d.verifyHits(ctx, id, hunt, result.Searches.Mistake, repo)
	})
}

// storedHits is what the catalog keeps of one repository's hits.
type storedHits = versioned[graph.Hits]

// HitsOf returns what a hunt found in a repository.
func HitsOf(repo catalog.HuntedRepo) (graph.Hits, error) {
	var stored storedHits
	if err := json.Unmarshal(repo.Hits, &stored); err != nil {
		return stored.Value, fmt.Errorf("read the hits in %s: %w", repo.Repo, err)
	}
	return stored.Value, audit.CheckFormat("a hunt", stored.Format)
}

// searchRepos searches each repository's newest tracked snapshot. It calls no git host and no model.
func (d *Deps) searchRepos(ctx context.Context, hunt VariantHunt, searches []task.Pattern) ([]catalog.HuntedRepo, error) {
	all, err := d.Catalog.IndexedRepos(ctx, catalog.FindingScope{})
	if err != nil {
		return nil, err
	}
	indexed := map[string]catalog.Indexed{}
	for _, repo := range all {
		indexed[repo.Repo] = repo
	}
	repos, hits := make([]catalog.HuntedRepo, len(hunt.Repos)), make([]graph.Hits, len(hunt.Repos))
	err = each(ctx, hunt.Repos, func(ctx context.Context, i int, id string) (err error) {
		repos[i].Repo = id
		hits[i], repos[i].Problem, err = d.searchRepo(ctx, indexed[id], hunt.Original.CWE, searches)
		return err
	})
	graph.Choose(hits)
	for i := range repos {
		repos[i].Hits, _ = json.Marshal(storedHits{audit.Format, hits[i]}) // plain data
	}
	return repos, err
}

func (d *Deps) searchRepo(ctx context.Context, repo catalog.Indexed, cwe string, searches []task.Pattern) (hits graph.Hits, problem string, err error) {
	if repo.Snapshot == "" {
		return hits, "it has never been scanned or audited", nil
	}
	snap, err := d.keptSnapshot(ctx, repo.Repo, repo.Snapshot)
	if err != nil || snap == nil {
		return hits, "its source is no longer kept: scan it again", err
	}
	if hits, err = graph.Search(ctx, snap, repo.Folder, cwe, searches); err != nil || len(hits.List) == 0 {
		return hits, "", err
	}
	known, err := d.Catalog.RepoFindings(ctx, repo.Repo)
	for i, hit := range hits.List {
		if at := slices.IndexFunc(known, func(f catalog.Finding) bool {
			return f.Fingerprint == hit.Fingerprint || f.File == hit.File && f.Line == hit.Line && f.CWE == cwe
		}); at >= 0 {
			hits.List[i].Known, hits.List[i].Fingerprint = true, known[at].Fingerprint
		}
	}
	return hits, "", err
}

// verifyHits delivers a repository's chosen hits, and opens the run that verifies them. If there can be
// none, they wait for its next audit.
func (d *Deps) verifyHits(ctx context.Context, id string, hunt VariantHunt, mistake string, repo catalog.HuntedRepo) error {
	hits, err := HitsOf(repo)
	leads := hits.Leads(hunt.Original.CWE, contract.LedgerText(mistake))
	if err != nil || len(leads) == 0 || repo.Run != "" {
		return err
	}
	run := sweepRunID(id, repo.Repo)
	if err := blob.PutJSON(ctx, d.Store, keys.Inbox(repo.Repo, "variants-"+run), audit.Delivery{Format: audit.Format, Leads: leads}); err != nil {
		return err
	}
	focus := Focus{Repo: repo.Repo, Cause: id, LeadsOnly: true, Run: catalog.Run{ID: run, Payer: hunt.Payer, Actor: "a hunt for variants"}}
	for _, lead := range leads {
		focus.Files = task.Union(focus.Files, task.Files(lead.Trace))
	}
	opened, err := d.OpenFocus(ctx, focus)
	if repo.Run, repo.Problem = opened.Run.ID, ""; fault.KindOf(err) != "" {
		repo.Run, repo.Problem = "", contract.Plain(err.Error())
	} else if err != nil {
		return err
	}
	return d.Catalog.SetHuntedRepos(ctx, id, repo)
}
