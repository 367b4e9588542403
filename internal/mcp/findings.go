package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// entry is a record in a list. Its ID is what get_finding takes.
type entry struct {
	ID       string            `json:"id"`
	Repo     string            `json:"repo,omitempty"`
	Verdict  contract.Verdict  `json:"verdict"`
	Severity contract.Severity `json:"severity,omitempty"`
	Title    string            `json:"title"`
	At       string            `json:"at"`
	// History tells what a change brings from what was there before it.
	History contract.History `json:"history,omitempty"`
	Triage  string           `json:"triage,omitempty"`
}

// auditReport is the short form of an audit's result.
type auditReport struct {
	Records []entry        `json:"records"`
	Gaps    []contract.Gap `json:"gaps,omitempty"`
	Limits  []contract.Gap `json:"limits,omitempty"`
	Hits    []string       `json:"unverified_scanner_hits,omitempty"`
	// NotListed counts what each list lacks for want of room.
	NotListed map[string]int `json:"not_listed,omitempty"`
}

var verdictOrder = []contract.Verdict{contract.Confirmed, contract.NeedsValidation, contract.Rejected}

func reportOf(result *contract.Run) *auditReport {
	r := &auditReport{Records: []entry{}, NotListed: map[string]int{}}
	for _, record := range result.Findings {
		details := result.Details.Records[record.Fingerprint]
		r.Records = append(r.Records, entry{ID: record.Fingerprint, Verdict: record.Verdict, Severity: record.Level(), Title: record.Title,
			At: place(details.File, details.Line), History: details.History, Triage: details.Triage})
	}
	slices.SortStableFunc(r.Records, func(a, b entry) int {
		return cmp.Or(slices.Index(verdictOrder, a.Verdict)-slices.Index(verdictOrder, b.Verdict), b.Severity.Rank()-a.Severity.Rank())
	})
	for _, hit := range result.Hits {
		if hit.Unverified() {
			r.Hits = append(r.Hits, fmt.Sprintf("%s %s: %s", place(hit.File, hit.Line), hit.Rule, hit.Message))
		}
	}
	r.Records, r.Hits = shorten(r, "records", r.Records), shorten(r, "hits", r.Hits)
	r.Gaps, r.Limits = shorten(r, "gaps", result.Details.Gaps), shorten(r, "limits", result.Details.Limits)
	return r
}

func shorten[T any](r *auditReport, name string, list []T) []T {
	if len(list) > maxListed {
		r.NotListed[name] = len(list) - maxListed
	}
	return list[:min(len(list), maxListed)]
}

func place(file string, line int) string { return fmt.Sprintf("%s:%d", file, line) }

type listInput struct {
	Target   string `json:"target,omitempty" jsonschema:"only this repository's, named as for start_audit"`
	Verdict  string `json:"verdict,omitempty" jsonschema:"confirmed, needs_validation or rejected"`
	Severity string `json:"severity,omitempty" jsonschema:"only findings of this severity or above"`
	State    string `json:"state,omitempty" jsonschema:"open (the default), dismissed, fixed, refuted, untracked (seen only on another branch or in a change) or all"`
	Words    string `json:"words,omitempty" jsonschema:"words that must all be in the title, file or CWE"`
	After    string `json:"after,omitempty" jsonschema:"next, from the previous page"`
}

type listFacts struct {
	Count int    `json:"count"`
	Next  string `json:"next,omitempty"`
}

func (s *server) listFindings(ctx context.Context, in listInput) (facts listFacts, entries []entry, err error) {
	query := fleet.FindingQuery{Verdict: in.Verdict, Severity: in.Severity, State: in.State, Text: in.Words, After: in.After, Limit: maxListed}
	if query.Repo, err = s.optionalRepository(ctx, in.Target); err != nil {
		return facts, nil, err
	}
	var page fleet.Page[catalog.Finding]
	err = s.link.use(false, func(client *api.Client) (err error) {
		page, err = api.ListFindings.Call(ctx, client, query)
		return err
	})
	entries = []entry{}
	for _, f := range page.Items {
		entries = append(entries, entry{ID: f.ID, Repo: f.RepoName, Verdict: f.Verdict, Severity: f.Severity, Title: f.Title,
			At: place(f.File, f.Line), Triage: string(f.Triage)})
	}
	return listFacts{len(entries), page.Next}, entries, err
}

func (s *server) optionalRepository(ctx context.Context, target string) (string, error) {
	if target == "" {
		return "", nil
	}
	return s.Repository(ctx, target)
}

type findingInput struct {
	ID     string `json:"id" jsonschema:"from list_findings or get_run"`
	Run    string `json:"run,omitempty" jsonschema:"take the record from this run"`
	Target string `json:"target,omitempty" jsonschema:"the repository, if several have this id"`
}

type findingFacts struct {
	ID       string               `json:"id"`
	Verdict  contract.Verdict     `json:"verdict"`
	Severity contract.Severity    `json:"severity,omitempty"`
	State    catalog.FindingState `json:"state"`
	Triage   catalog.TriageKind   `json:"triage,omitempty"`
	// Withheld says that the caller may not read source.
	Withheld bool `json:"source_withheld,omitempty"`
}

type findingText struct {
	Repo   string                 `json:"repo"`
	Record contract.Record        `json:"record"`
	Source []fleet.FindingExcerpt `json:"source,omitempty"`
}

func (s *server) getFinding(ctx context.Context, in findingInput) (facts findingFacts, text findingText, err error) {
	ref := fleet.FindingRef{ID: in.ID, Run: in.Run}
	if ref.Repo, err = s.optionalRepository(ctx, in.Target); err != nil {
		return facts, text, err
	}
	err = s.link.use(false, func(client *api.Client) error {
		view, err := api.GetFinding.Call(ctx, client, ref)
		f := view.Finding
		facts = findingFacts{ID: f.ID, Verdict: view.Record.Verdict, Severity: view.Record.Level(), State: f.State, Triage: f.Triage, Withheld: view.Withheld}
		text = findingText{Repo: f.RepoName, Record: view.Record, Source: view.Source}
		return err
	})
	return facts, text, err
}
