package osv

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/internal/scan/deps"
)

// record is the part of OSV's schema that matching needs.
type record struct {
	ID        string
	Modified  time.Time
	Withdrawn string
	Aliases   []string
	Summary   string
	Details   string
	Affected  []affected
	// The schema leaves the shape of the "specific" fields to each publisher.
	Database json.RawMessage `json:"database_specific"`
}

type affected struct {
	Package struct{ Ecosystem, Name string }
	Ranges  []struct {
		Type   string
		Events []event
	}
	Versions  []string
	Database  json.RawMessage `json:"database_specific"`
	Ecosystem json.RawMessage `json:"ecosystem_specific"`
}

// maxSummary keeps a hit's message to a few lines when an advisory has only its long description.
const maxSummary = 300

// lines returns the record's lines of the database: none if it is withdrawn or concerns no ecosystem
// that is read.
func (r *record) lines() ([]string, error) {
	if r.Withdrawn != "" {
		return nil, nil
	}
	var lines []string
	for _, a := range r.Affected {
		if !slices.Contains(deps.Ecosystems(), a.Package.Ecosystem) {
			continue
		}
		value, err := json.Marshal(r.entry(a))
		if err != nil {
			return nil, err
		}
		lines = append(lines, packageKey(a.Package.Ecosystem, a.Package.Name)+string(value))
	}
	if len(lines) > 0 {
		for _, id := range append(r.Aliases, r.ID) {
			lines = append(lines, idKey(id))
		}
	}
	return lines, nil
}

func (r *record) entry(a affected) entry {
	summary := []rune(strings.Join(strings.Fields(cmp.Or(r.Summary, r.Details)), " "))
	if len(summary) > maxSummary {
		summary = append(summary[:maxSummary], '…')
	}
	e := entry{Versions: a.Versions, Advisory: Advisory{
		ID:       r.ID,
		Aliases:  unique(slices.Clone(r.Aliases)),
		Summary:  string(summary),
		Severity: strings.ToLower(cmp.Or(gjson.GetBytes(r.Database, "severity").Str, gjson.GetBytes(a.Database, "informational").Str)),
		CWE:      gjson.GetBytes(r.Database, "cwe_ids.0").Str,
		Symbols:  symbols(gjson.ParseBytes(a.Ecosystem)),
	}}
	if strings.HasPrefix(r.ID, "MAL-") {
		e.Severity, e.CWE = "malicious", "CWE-506"
	}
	// GitHub gives an upper bound here when a range has no fix.
	bound := gjson.GetBytes(a.Database, "last_known_affected_version_range").Str
	for _, span := range a.Ranges {
		if span.Type == "GIT" {
			continue
		}
		events := slices.DeleteFunc(span.Events, func(e event) bool { return e.version() == "" })
		if last, ok := strings.CutPrefix(bound, "<= "); ok && len(events) == 1 {
			events = append(events, event{LastAffected: last})
		}
		e.Ranges = append(e.Ranges, events)
	}
	return e
}

// symbols reads the forms that the Go, RustSec, PyPA and GitHub databases use.
func symbols(specific gjson.Result) (names []string) {
	for _, imported := range specific.Get("imports").Array() {
		prefix := cmp.Or(imported.Get("path").Str, imported.Get("modules.0").Str)
		list := append(imported.Get("symbols").Array(), imported.Get("attribute").Array()...)
		if len(list) == 0 {
			names = append(names, prefix)
		}
		for _, symbol := range list {
			names = append(names, prefix+"."+symbol.Str)
		}
	}
	for _, function := range append(specific.Get("affects.functions").Array(), specific.Get("affected_functions").Array()...) {
		names = append(names, function.Str)
	}
	return unique(names)
}
