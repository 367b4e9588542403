// Package runfolder turns a run into the files of a run folder, puts them on disk, and reads them back.
package runfolder

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/contract/validate"
	"github.com/auditfleet/auditfleet/internal/report"
)

// Files renders every file of the run's folder, by path, and validates them, against the source if
// there is one. The same run gives the same bytes, and is itself left unchanged.
//
// A run with gaps is written as incomplete whatever its status says. One that would pass a limit of
// the contract keeps its ledger and findings in part-N subfolders, each a valid run folder.
func Files(run *contract.Run, source validate.Source) (map[string][]byte, error) {
	r := normalize(run)
	files, err := report.Files(r)
	if err != nil {
		return nil, err
	}
	if err := addData(files, r); err != nil {
		return nil, fmt.Errorf("run %s: %w", r.RunID, err)
	}
	result, err := validate.Files(files, source)
	if err = cmp.Or(err, result.Err()); err != nil {
		return nil, fmt.Errorf("run %s breaks the file contract:\n%w", r.RunID, err)
	}
	return files, nil
}

// normalize returns a copy that is sorted, and has its derived fields filled.
func normalize(run *contract.Run) *contract.Run {
	r := *run
	r.Format, r.Product, r.ExecutionPolicy = contract.MetadataFormat, contract.Product, contract.ExecutionPolicy
	r.SharedFileOwner = cmp.Or(r.SharedFileOwner, "coordinator")
	r.SourceRef = cmp.Or(r.SourceRef, r.Commit, r.Snapshot)
	r.ScopePaths, r.SelectedCompanions, r.PriorRuns = list(r.ScopePaths), list(r.SelectedCompanions), list(r.PriorRuns)
	r.Counts, r.Partial = r.Count(), r.IsPartial()
	r.PathMapping, r.Parts, r.Part = nil, nil, 0
	d := &r.Details
	if len(d.Gaps) > 0 && r.RunStatus != contract.RunInProgress {
		r.RunStatus, r.IncompleteReason = contract.RunIncomplete, cmp.Or(r.IncompleteReason, d.Gaps[0].Code, d.Gaps[0].Detail)
	}
	d.Format = contract.DetailsFormat
	d.Gaps, d.Limits, d.Domains, d.LeftOut = list(d.Gaps), list(d.Limits), list(d.Domains), list(d.LeftOut)
	slices.SortStableFunc(d.LeftOut, func(a, b contract.Omission) int { return strings.Compare(a.Path, b.Path) })
	if d.Records == nil {
		d.Records = map[string]contract.RecordDetails{}
	}
	r.Ledger, r.Findings, r.Hits = list(r.Ledger), list(r.Findings), list(r.Hits)
	sortRun(&r)
	return &r
}

func sortRun(r *contract.Run) {
	slices.SortStableFunc(r.Ledger, func(a, b contract.Unit) int { return strings.Compare(a.CoverageID, b.CoverageID) })
	slices.SortStableFunc(r.Findings, func(a, b contract.Record) int { return strings.Compare(a.Fingerprint, b.Fingerprint) })
	slices.SortStableFunc(r.Hits, func(a, b contract.Hit) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), strings.Compare(a.Rule, b.Rule), strings.Compare(a.ID, b.ID))
	})
}

// list returns a copy that is never nil.
func list[T any](s []T) []T { return append([]T{}, s...) }

// writer collects a folder's files, and keeps the first error.
type writer struct {
	files map[string][]byte
	err   error
}

// encode indents v, with the prefix before every line but the first.
func (w *writer) encode(v any, prefix string) []byte {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	enc.SetIndent(prefix, "  ")
	w.err = cmp.Or(w.err, enc.Encode(v))
	return b.Bytes()
}

func (w *writer) put(name string, v any) { w.files[name] = w.encode(v, "") }

func addData(files map[string][]byte, r *contract.Run) error {
	w := &writer{files: files}
	units, records := w.elements(r)
	parts := split(r, units, records)
	if len(parts) == 1 {
		w.arrays("", parts[0], units, records)
	} else {
		for i, p := range parts {
			name := fmt.Sprintf("%s%d", partPrefix, i+1)
			w.arrays(name+"/", p, units, records)
			w.part(name+"/", p.of(r, i+1), len(parts))
			r.Parts = append(r.Parts, name)
		}
	}
	w.common("", r)
	w.put(contract.HitsFile, r.Hits)
	return w.err
}

// elements encodes each unit and record as it stands in its array, and fills the path mapping.
func (w *writer) elements(r *contract.Run) (units, records [][]byte) {
	mapping, known := map[string]string{}, map[string]string{}
	encodePath := func(p string) string {
		if _, ok := known[p]; !ok {
			if known[p] = contract.EncodePath(p); known[p] != p {
				mapping[known[p]] = p
			}
		}
		return known[p]
	}
	for _, u := range r.Ledger {
		units = append(units, bytes.TrimSpace(w.encode(unitPaths(u, encodePath), "  ")))
	}
	for _, f := range r.Findings {
		records = append(records, bytes.TrimSpace(w.encode(recordPaths(f, encodePath), "  ")))
	}
	r.PathMapping = mapping
	return units, records
}

const separator = ",\n  "

func (w *writer) arrays(dir string, p part, units, records [][]byte) {
	w.files[dir+contract.LedgerFile] = array(pick(units, p.units))
	w.files[dir+contract.FindingsFile] = array(pick(records, p.records))
}

func array(elements [][]byte) []byte {
	if len(elements) == 0 {
		return []byte("[]\n")
	}
	return slices.Concat([]byte("[\n  "), bytes.Join(elements, []byte(separator)), []byte("\n]\n"))
}

// common writes what the top folder and the parts all have.
func (w *writer) common(dir string, r *contract.Run) {
	w.put(dir+contract.MetadataFile, r.Metadata)
	w.put(dir+contract.DetailsFile, r.Details)
	w.files[dir+contract.ArchitectureFile] = report.Architecture(r)
	for _, name := range slices.Sorted(maps.Keys(r.Receipts)) {
		if !contract.IsPath(name) || !strings.HasPrefix(name, agentsDir+"/") {
			w.err = cmp.Or(w.err, fmt.Errorf("the receipt %q is not below %s/", name, agentsDir))
		}
		receipt := r.Receipts[name]
		receipt.Format = cmp.Or(receipt.Format, contract.ReceiptFormat)
		w.put(dir+name, receipt)
	}
}

func (w *writer) part(dir string, r *contract.Run, total int) {
	w.common(dir, r)
	for _, name := range []string{contract.ReportFile, contract.FindingsDetailFile, contract.NeedsValidationFile} {
		w.files[dir+name] = fmt.Appendf(nil, "# Part %d of %d\n\nThis folder holds only some of the run's units and records. "+
			"The report on the whole run is `../%s`.\n", r.Part, total, name)
	}
}
