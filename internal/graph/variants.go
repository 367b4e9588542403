package graph

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	// maxListed bounds the matches that are kept of one search in one repository.
	maxListed = 200
	// Each candidate costs a verifier. These bound one repository's share, and a hunt's.
	maxRepoCandidates = 10
	maxCandidates     = 200
)

// Hit is a line that a search for a variant matched.
type Hit struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Fingerprint is the same for the same line and kind of flaw in every hunt.
	Fingerprint string `json:"fingerprint"`
	// Known is set if Fingerprint is that of a record which the repository has already, and Chosen
	// if the hit goes to a verifier.
	Known  bool `json:"known,omitempty"`
	Chosen bool `json:"chosen,omitempty"`
}

// Hits are the matches in one repository. More says that a search matched beyond those listed.
type Hits struct {
	List []Hit `json:"list,omitempty"`
	More bool  `json:"more,omitempty"`
}

// Search runs the searches over the source and vendored code in a folder.
func Search(ctx context.Context, snap *snapshot.Snapshot, folder, cwe string, searches []task.Pattern) (hits Hits, err error) {
	var matches []snapshot.Match
	for _, search := range searches {
		found, err := snap.Search(ctx, snapshot.Query{Pattern: search.Regex, Regex: true, Glob: folder}, maxListed)
		if err != nil {
			return hits, err
		}
		for _, m := range found.Matches {
			if file, _ := snap.File(m.Path); isSource(snap, m.Path) || file.Kind == snapshot.KindVendored {
				matches = append(matches, m)
			}
		}
		hits.More = hits.More || found.Total > maxListed
	}
	byPlace := func(a, b snapshot.Match) int { return cmp.Or(strings.Compare(a.Path, b.Path), a.Line-b.Line) }
	slices.SortFunc(matches, byPlace)
	repeats := map[string]int{}
	for _, m := range slices.CompactFunc(matches, func(a, b snapshot.Match) bool { return byPlace(a, b) == 0 }) {
		line, _ := snap.Line(m.Path, m.Line)
		place := digest(cwe, m.Path, snap.Enclosing(m.Path, m.Line), bare(line))
		repeats[place]++
		hits.List = append(hits.List, Hit{File: m.Path, Line: m.Line, Fingerprint: "av-" + digest(place, repeats[place])[:12]})
	}
	return hits, nil
}

// Choose picks the hits that go to verifiers, one of each repository in turn.
func Choose(repos []Hits) {
	left := maxCandidates
	for range maxRepoCandidates {
		for _, hits := range repos {
			if i := slices.IndexFunc(hits.List, func(h Hit) bool { return !h.Known && !h.Chosen }); i >= 0 && left > 0 {
				hits.List[i].Chosen, left = true, left-1
			}
		}
	}
}

// Leads returns the chosen hits as claims. They say what the mistake is, and not where it was first seen.
func (h Hits) Leads(cwe, mistake string) (leads []plan.Lead) {
	for _, hit := range h.List {
		if hit.Chosen {
			leads = append(leads, plan.Lead{Source: "variant", Fingerprint: hit.Fingerprint,
				Context: "No hunter has looked at this: a search for a mistake that was confirmed elsewhere matched the line, which may have moved since. " +
					"Decide for this code alone, and correct the title, root cause and trace to say what is really wrong.",
				Allegation: task.Allegation{Title: contract.Clip(mistake, 160), RootCause: mistake, CWE: cwe,
					Trace: []task.Citation{{File: hit.File, Line: hit.Line, Note: "where the search matched"}}}})
		}
	}
	return leads
}
