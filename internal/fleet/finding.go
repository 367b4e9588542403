package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// FindingRef names a finding or lead.
type FindingRef struct {
	ID   string `json:"id" jsonschema:"the finding's id, or its fingerprint"`
	Repo string `json:"repo,omitempty" jsonschema:"the repository, if several have this fingerprint"`
	Run  string `json:"run,omitempty" jsonschema:"take the record from this run, such as a pull request's"`
}

// NamedFinding returns the index's entry of a finding on which the caller has the right. Another
// team's finding does not exist.
func (s *Service) NamedFinding(ctx context.Context, who access.Principal, ref FindingRef, right access.Right) (catalog.Finding, error) {
	scope, err := s.findingScope(ctx, who, ref.Repo, "")
	if err != nil {
		return catalog.Finding{}, err
	}
	found, err := s.Catalog.FindingsNamed(ctx, scope, strings.TrimSpace(ref.ID))
	if err != nil {
		return catalog.Finding{}, err
	}
	switch len(found) {
	case 0:
		return catalog.Finding{}, fault.NotFound.New("there is no finding %q: `coordinator findings --state all` lists them", contract.Clip(ref.ID, 200))
	case 1:
		return found[0], who.Require(right)
	}
	var choices []string
	for _, f := range found {
		choices = append(choices, f.ID+" in "+contract.Plain(f.RepoName))
	}
	return catalog.Finding{}, fault.Invalid.New("several repositories have the fingerprint %q: name one with --repo, or use an id (%s)", ref.ID, strings.Join(choices, ", "))
}

// ResolvedFinding is a finding with all that its run holds of it. Nothing is withheld, so it goes
// to a caller only as far as their rights allow.
type ResolvedFinding struct {
	Finding catalog.Finding
	// Run holds the record, and Result is all that it ended with.
	Run     catalog.Run
	Result  *contract.Run
	Record  contract.Record
	Details contract.RecordDetails
	// Receipt is nil unless the record is confirmed.
	Receipt *contract.Receipt
}

// ResolveFinding loads a finding on which the caller has the right.
func (s *Service) ResolveFinding(ctx context.Context, who access.Principal, ref FindingRef, right access.Right) (r ResolvedFinding, err error) {
	if r.Finding, err = s.NamedFinding(ctx, who, ref, right); err != nil {
		return r, err
	}
	id := cmp.Or(ref.Run, r.Finding.Run)
	absent := fault.NotFound.New("run %q holds no record of finding %s", contract.Clip(id, 100), r.Finding.ID)
	if r.Run, err = s.Catalog.Run(ctx, id); errors.Is(err, catalog.ErrNotFound) || err == nil && r.Run.Repo != r.Finding.Repo {
		return r, absent
	} else if err != nil {
		return r, err
	}
	if r.Result, err = audit.LoadResult(ctx, s.Store, id); errors.Is(err, blob.ErrNotFound) {
		return r, absent
	} else if err != nil {
		return r, err
	}
	i := slices.IndexFunc(r.Result.Findings, func(record contract.Record) bool { return record.Fingerprint == r.Finding.Fingerprint })
	if i < 0 {
		return r, absent
	}
	r.Record, r.Details = r.Result.Findings[i], r.Result.Details.Records[r.Finding.Fingerprint]
	if receipt, ok := r.Result.Receipts[r.Details.Receipt]; ok {
		r.Receipt = &receipt
	}
	return r, nil
}

// FindingSnapshot returns the source that the record cites. It checks no right.
func (s *Service) FindingSnapshot(ctx context.Context, r ResolvedFinding) (*snapshot.Snapshot, error) {
	snap, err := s.Shelf.Get(ctx, r.Run.Repo, r.Run.Snapshot)
	if errors.Is(err, blob.ErrNotFound) {
		err = fault.NotFound.New("the source of run %s is no longer kept: audit the repository again", r.Run.ID)
	}
	return snap, err
}

// FindingView is everything about one finding that the caller may see.
type FindingView struct {
	Finding catalog.Finding        `json:"finding"`
	Record  contract.Record        `json:"record"`
	Details contract.RecordDetails `json:"details"`
	// History and Triage are oldest first.
	History []catalog.FindingEvent `json:"history"`
	Triage  []catalog.Triage       `json:"triage"`
	// Withheld says that the caller may not read source, and so gets none of the following, nor the
	// record's payloads, observation, code or local plan.
	Withheld bool              `json:"withheld,omitempty"`
	Receipt  *contract.Receipt `json:"receipt,omitempty"`
	// Hits are the scanner hits that the record judges.
	Hits []contract.Hit `json:"hits,omitempty"`
	// Source has an excerpt for each step of the trace, while the run's source is kept.
	Source []FindingExcerpt `json:"source,omitempty"`
}

// FindingExcerpt is the lines around a cited one. The first of them has the number Start.
type FindingExcerpt struct {
	File  string   `json:"file"`
	Line  int      `json:"line"`
	Start int      `json:"start"`
	Lines []string `json:"lines"`
}

// An excerpt has excerptReach lines on either side, each cut at excerptWidth.
const (
	excerptReach = 4
	excerptWidth = 400
)

// GetFinding returns one finding.
func (s *Service) GetFinding(ctx context.Context, who access.Principal, ref FindingRef) (FindingView, error) {
	r, err := s.ResolveFinding(ctx, who, ref, access.Read)
	if err != nil {
		return FindingView{}, err
	}
	view := FindingView{Finding: r.Finding, Record: r.Record, Details: r.Details}
	if view.History, err = s.Catalog.FindingEvents(ctx, catalog.EventFilter{Finding: r.Finding.ID, Latest: true, Limit: catalog.MaxPage}); err != nil {
		return view, err
	}
	slices.Reverse(view.History)
	if view.Triage, err = s.Catalog.TriageOf(ctx, r.Finding.ID); err != nil {
		return view, err
	}
	if !who.Can(access.ReadSource) {
		view.withhold()
		return view, nil
	}
	view.Receipt = r.Receipt
	view.Hits = slices.DeleteFunc(r.Result.Hits, func(h contract.Hit) bool { return h.Fingerprint != r.Record.Fingerprint })
	snap, err := s.FindingSnapshot(ctx, r)
	if fault.KindOf(err) == fault.NotFound {
		return view, nil
	} else if err != nil {
		return view, err
	}
	for _, step := range r.Record.Trace {
		view.Source = append(view.Source, excerptAt(snap, step))
	}
	return view, nil
}

func (v *FindingView) withhold() {
	v.Withheld, v.Record.Execution, v.Details.Reads, v.Details.Receipt = true, nil, nil, ""
	if fix := v.Record.Remediation; fix != nil {
		fix.CodeChanges = nil
	}
	if plan := v.Record.ValidationPlan; plan != nil {
		plan.Local = ""
	}
}

func excerptAt(snap *snapshot.Snapshot, step contract.TraceStep) FindingExcerpt {
	e := FindingExcerpt{File: step.File, Line: step.Line, Start: max(1, step.Line-excerptReach)}
	for n := e.Start; n <= step.Line+excerptReach; n++ {
		if line, ok := snap.Line(step.File, n); ok {
			e.Lines = append(e.Lines, contract.Clip(line, excerptWidth))
		}
	}
	return e
}
