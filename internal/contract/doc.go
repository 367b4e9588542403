// Package contract holds the types and rules of a run folder. The findings, the coverage ledger and
// the metadata follow the file formats of Cloudflare's security-audit skill; the rest is our own.
//
// Values in memory hold true paths. Only the files on disk hold the form that EncodePath gives.
package contract

import (
	"bytes"
	"encoding/json"
)

// The files of a run folder.
const (
	MetadataFile        = "run-metadata.json"
	ArchitectureFile    = "architecture.md"
	LedgerFile          = "coverage-ledger.json"
	FindingsFile        = "findings.json"
	DetailsFile         = "details.json"
	HitsFile            = "hits.json"
	ReportFile          = "REPORT.md"
	FindingsDetailFile  = "FINDINGS-DETAIL.md"
	NeedsValidationFile = "NEEDS-VALIDATION.md"
	SummaryFile         = "SUMMARY.md"
	HTMLFile            = "report.html"
	SARIFFile           = "findings.sarif"
)

// The limits of the skill's files. Lengths of text are in UTF-16 units.
const (
	MaxFileBytes    = 5 << 20
	MaxDepth        = 64
	MaxFindings     = 1000
	MaxUnits        = 10_000
	MaxItems        = 1000
	MaxFields       = 1000
	MaxLedgerValues = 500_000
	MaxItemBytes    = 1 << 20
	MaxLedgerText   = 4096
	MaxRef          = 1024
	MaxCoverageID   = 65_536
)

// marshal leaves the choice of escaping HTML to the caller's encoder.
func marshal(v any) ([]byte, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return b.Bytes(), err
}

// list makes a nil slice marshal as [].
func list[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}

// nullable makes the empty string marshal as null.
func nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
