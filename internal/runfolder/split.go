package runfolder

import (
	"bytes"
	"maps"
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// part is what one folder holds, as rising indices into the run's ledger and findings.
type part struct{ units, records []int }

func pick[T any](items []T, indices []int) []T {
	out := make([]T, len(indices))
	for i, index := range indices {
		out[i] = items[index]
	}
	return out
}

// load measures a part against the limits. A ledger has at least one line for each value.
type load struct{ units, unitBytes, unitLines, records, recordBytes int }

func (l load) fits() bool {
	const room = contract.MaxFileBytes - len("[\n]\n")
	return l.units <= contract.MaxUnits && l.unitBytes <= room && l.unitLines < contract.MaxLedgerValues &&
		l.records <= contract.MaxFindings && l.recordBytes <= room
}

// splitter fills one part after another.
type splitter struct {
	units, records [][]byte
	named          [][]int // for each unit, the records that it names
	parts          []part
	held           map[int]bool // the records of the last part
	load           load
}

// split divides a run among as few folders as filling them in order gives. A subsystem is divided only
// when it is too large for one folder. A record goes wherever a unit names it, so each part stands alone.
func split(r *contract.Run, units, records [][]byte) []part {
	s := splitter{units: units, records: records}
	var orphans []int
	s.named, orphans = namedRecords(r)
	subsystems := map[string][]int{}
	for i, u := range r.Ledger {
		subsystems[u.CanonicalRefs.Subsystem] = append(subsystems[u.CanonicalRefs.Subsystem], i)
	}
	s.open()
	for _, name := range slices.Sorted(maps.Keys(subsystems)) {
		s.makeRoom(subsystems[name]...)
		for _, unit := range subsystems[name] {
			s.makeRoom(unit)
			s.add(unit)
		}
	}
	s.parts[0].records = append(s.parts[0].records, orphans...) // for validation to refuse
	for _, p := range s.parts {
		slices.Sort(p.units)
		slices.Sort(p.records)
	}
	return s.parts
}

// namedRecords returns the records that each unit names, and those that none does.
func namedRecords(r *contract.Run) (named [][]int, orphans []int) {
	index, used := map[string]int{}, map[int]bool{}
	for i, f := range r.Findings {
		index[f.Fingerprint] = i
	}
	named = make([][]int, len(r.Ledger))
	for i, u := range r.Ledger {
		for _, a := range u.Assignments() {
			for _, fingerprint := range a.ResultFingerprints {
				if record, ok := index[fingerprint]; ok {
					named[i], used[record] = append(named[i], record), true
				}
			}
		}
	}
	for i := range r.Findings {
		if !used[i] {
			orphans = append(orphans, i)
		}
	}
	return named, orphans
}

func (s *splitter) open() {
	s.parts, s.held, s.load = append(s.parts, part{}), map[int]bool{}, load{}
}

// with returns the last part's load once it has the units, and the records that they bring.
func (s *splitter) with(units ...int) (load, map[int]bool) {
	l, brought := s.load, map[int]bool{}
	for _, unit := range units {
		l.units++
		l.unitBytes += len(s.units[unit]) + len(separator)
		l.unitLines += bytes.Count(s.units[unit], []byte{'\n'}) + 1
		for _, record := range s.named[unit] {
			if !s.held[record] && !brought[record] {
				brought[record] = true
				l.records++
				l.recordBytes += len(s.records[record]) + len(separator)
			}
		}
	}
	return l, brought
}

func (s *splitter) makeRoom(units ...int) {
	if l, _ := s.with(units...); !l.fits() && s.load.units > 0 {
		s.open()
	}
}

func (s *splitter) add(unit int) {
	l, brought := s.with(unit)
	p := &s.parts[len(s.parts)-1]
	p.units, p.records = append(p.units, unit), slices.AppendSeq(p.records, maps.Keys(brought))
	maps.Copy(s.held, brought)
	s.load = l
}

// of returns the share of the run that the part needs in order to be valid by itself.
func (p part) of(r *contract.Run, number int) *contract.Run {
	share := &contract.Run{
		Metadata: r.Metadata, Architecture: r.Architecture,
		Ledger: pick(r.Ledger, p.units), Findings: pick(r.Findings, p.records),
		Details: contract.Details{
			Format: r.Details.Format, Gaps: r.Details.Gaps, Limits: r.Details.Limits,
			Records: map[string]contract.RecordDetails{}, Domains: []contract.DomainResult{}, LeftOut: []contract.Omission{},
		},
		Receipts: map[string]contract.Receipt{},
	}
	share.Parts, share.Part, share.Counts = nil, number, share.Count()
	keep := func(path string) {
		if receipt, ok := r.Receipts[path]; ok {
			share.Receipts[path] = receipt
		}
	}
	for _, f := range share.Findings {
		if d, ok := r.Details.Records[f.Fingerprint]; ok {
			share.Details.Records[f.Fingerprint] = d
			keep(d.Receipt)
		}
	}
	for _, u := range share.Ledger {
		for _, a := range u.Assignments() {
			for _, check := range a.LocalChecks {
				keep(check.Artifact)
			}
		}
	}
	return share
}
