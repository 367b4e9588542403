package fleet

import (
	"cmp"
	"context"
	"slices"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/contract"
)

// CoverageMap is what one run looked at, what it did not, and what it changed.
type CoverageMap struct {
	Run     string `json:"run"`
	Sandbox bool   `json:"sandbox"`
	// Gaps make a run incomplete. Limits leave it complete, and partial.
	Gaps    []contract.Gap          `json:"gaps"`
	Limits  []contract.Gap          `json:"limits"`
	Domains []contract.DomainResult `json:"domains"`
	// SourceFiles were in scope. LeftOut lists every other path.
	SourceFiles int                 `json:"source_files"`
	LeftOut     []contract.Omission `json:"left_out"`
	Counts      contract.Counts     `json:"counts"`

	Classes  []string     `json:"classes"`
	Surfaces []MapSurface `json:"surfaces"`
	// Records are the findings, gravest first, and then the leads.
	Records []MapRecord `json:"records"`
	// Fixed are the earlier records that this run refuted.
	Fixed []MapRecord `json:"fixed"`
	// Hits are the scanners' matches that no verifier has judged.
	Hits []contract.Hit `json:"hits" jsonschema:"without their messages for a caller who may not read source"`
	// Carried units stand from an earlier run. Fresh ones were examined in this one.
	Carried int `json:"units_carried"`
	Fresh   int `json:"units_fresh"`
}

// MapSurface is a row of the map.
type MapSurface struct {
	Name  string    `json:"name"`
	Cells []MapCell `json:"cells" jsonschema:"one for each class, in order"`
}

// CellState is the verdict on one surface and attack class.
type CellState string

// The states. A cell with no unit has none: nobody planned to ask that question.
const (
	CellFinding    CellState = "finding"
	CellLead       CellState = "lead"
	CellClean      CellState = "nothing_found"
	CellPartial    CellState = "partly_examined"
	CellUnexamined CellState = "not_examined"
	CellIrrelevant CellState = "not_applicable"
)

// MapCell holds the ledger's units for one surface and attack class.
type MapCell struct {
	State CellState       `json:"state,omitempty"`
	Units []contract.Unit `json:"units,omitempty" jsonschema:"without their checks for a caller who may not read source"`
}

// MapRecord names a finding or a lead.
type MapRecord struct {
	Fingerprint string            `json:"fingerprint"`
	Title       string            `json:"title"`
	File        string            `json:"file"`
	Line        int               `json:"line"`
	Severity    contract.Severity `json:"severity,omitempty" jsonschema:"empty for a lead"`
	History     contract.History  `json:"history,omitempty"`
}

// RunCoverage maps the surfaces of an audit that has ended against the attack classes.
func (s *Service) RunCoverage(ctx context.Context, who access.Principal, ref RunRef) (CoverageMap, error) {
	run, err := s.run(ctx, who, ref.ID, access.Read)
	if err != nil {
		return CoverageMap{}, err
	}
	result, err := s.result(ctx, run)
	if err != nil {
		return CoverageMap{}, err
	}
	if !who.Can(access.ReadSource) {
		for i := range result.Ledger {
			result.Ledger[i].LocalChecks, result.Ledger[i].Attempts = nil, nil
		}
		for i := range result.Hits {
			result.Hits[i].Message = ""
		}
	}
	return mapCoverage(result), nil
}

func mapCoverage(result *contract.Run) CoverageMap {
	d := result.Details
	m := CoverageMap{Run: result.RunID, Sandbox: result.Sandbox, Gaps: d.Gaps, Limits: d.Limits, Domains: d.Domains,
		SourceFiles: d.SourceFiles, LeftOut: d.LeftOut, Counts: result.Count()}
	m.Hits = slices.DeleteFunc(result.Hits, func(h contract.Hit) bool { return !h.Unverified() })
	verdicts := map[string]contract.Verdict{}
	for _, record := range result.Findings {
		if verdicts[record.Fingerprint] = record.Verdict; record.Verdict != contract.Rejected {
			at := d.Records[record.Fingerprint]
			m.Records = append(m.Records, MapRecord{record.Fingerprint, record.Title, at.File, at.Line, record.Level(), at.History})
		}
	}
	slices.SortStableFunc(m.Records, func(a, b MapRecord) int { return b.Severity.Rank() - a.Severity.Rank() })
	for _, claim := range d.Fixed {
		m.Fixed = append(m.Fixed, MapRecord{Fingerprint: claim.Fingerprint, Title: claim.Title, File: claim.File, Line: claim.Line})
	}
	m.place(result.Ledger)
	for _, surface := range m.Surfaces {
		for i, cell := range surface.Cells {
			surface.Cells[i].State = cellState(cell.Units, verdicts)
		}
	}
	return m
}

// place puts each unit in its cell, with rows and columns in order of their names.
func (m *CoverageMap) place(ledger []contract.Unit) {
	for _, unit := range ledger {
		m.Classes = append(m.Classes, unit.AttackClass)
	}
	slices.Sort(m.Classes)
	m.Classes = slices.Compact(m.Classes)
	slices.SortStableFunc(ledger, func(a, b contract.Unit) int { return cmp.Compare(a.Surface, b.Surface) })
	for i, unit := range ledger {
		if i == 0 || unit.Surface != ledger[i-1].Surface {
			m.Surfaces = append(m.Surfaces, MapSurface{Name: unit.Surface, Cells: make([]MapCell, len(m.Classes))})
		}
		column, _ := slices.BinarySearch(m.Classes, unit.AttackClass)
		cell := &m.Surfaces[len(m.Surfaces)-1].Cells[column]
		cell.Units = append(cell.Units, unit)
		if unit.CarriedFrom != "" {
			m.Carried++
		} else if unit.Status == contract.Covered || unit.Status == contract.Candidate {
			m.Fresh++
		}
	}
}

// cellState calls a cell clean only if every unit that applies was examined and settled.
func cellState(units []contract.Unit, verdicts map[string]contract.Verdict) CellState {
	var settled, begun, untouched bool
	found := map[contract.Verdict]bool{}
	for _, unit := range units {
		for _, fingerprint := range unit.ResultFingerprints {
			found[verdicts[fingerprint]] = true
		}
		switch unit.Status {
		case contract.Covered, contract.Candidate:
			settled = true
		case contract.Blocked, contract.InProgress:
			begun = true
		case contract.NotApplicable:
		default:
			untouched = true
		}
	}
	switch undecided := found[""]; {
	case len(units) == 0:
		return ""
	case found[contract.Confirmed]:
		return CellFinding
	case found[contract.NeedsValidation]:
		return CellLead
	case begun || undecided || settled && untouched:
		return CellPartial
	case settled:
		return CellClean
	case untouched:
		return CellUnexamined
	}
	return CellIrrelevant
}
