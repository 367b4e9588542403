package sarifin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/scan/hitid"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// Domain is the domain of every imported hit.
const Domain = "imported"

// Place turns each result into either a hit or an omission that says why it has no line in the
// snapshot. A message is withheld when any of its result's places holds a masked secret.
func (l Log) Place(snap *snapshot.Snapshot) (hits []contract.Hit, unplaced []contract.Omission) {
	files := newResolver(snap, l.Results)
	secrets := map[string][]snapshot.Secret{}
	for _, s := range snap.Secrets {
		secrets[s.File] = append(secrets[s.File], s)
	}
	touchesSecret := func(p Location) bool {
		file, _ := files.resolve(p)
		return slices.ContainsFunc(secrets[file], func(s snapshot.Secret) bool {
			return p.Line == 0 || p.Line <= max(s.Line, s.EndLine) && s.Line <= max(p.Line, p.EndLine)
		})
	}
	for _, r := range l.Results {
		if len(r.Places) == 0 {
			unplaced = append(unplaced, r.omission("(no file)", "the result has no location"))
			continue
		}
		at := r.Places[0]
		file, problem := files.resolve(at)
		if f, _ := snap.File(file); problem == "" && at.Line > max(1, f.Lines) {
			problem = fmt.Sprintf("line %d is past the end of the file: was another commit scanned?", at.Line)
		}
		if problem != "" {
			unplaced = append(unplaced, r.omission(at.Path, problem))
			continue
		}
		if slices.ContainsFunc(r.Places, touchesSecret) {
			r.Message = r.withheld()
		}
		hits = append(hits, contract.Hit{
			Domain: Domain, Tool: r.Tool, Rule: r.Rule, Level: r.Level, CWE: r.CWE,
			File: file, Line: max(1, at.Line), Message: r.Message, Remedy: r.Remedy,
		})
	}
	name(hits, snap)
	return hits, unplaced
}

func (r Result) omission(file, problem string) contract.Omission {
	return contract.Omission{Path: contract.Plain(file), Reason: r.Tool + " " + r.Rule + ": " + problem}
}

func name(hits []contract.Hit, snap *snapshot.Snapshot) {
	slices.SortStableFunc(hits, func(a, b contract.Hit) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	ids := hitid.Namer{}
	for i, h := range hits {
		line, _ := snap.Line(h.File, h.Line)
		ids.Name(&hits[i], line)
	}
}
