package osv

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/auditfleet/auditfleet/internal/scan/deps"
)

// Advisory is one flaw as it concerns one package. Reports of the same flaw by several databases are merged.
type Advisory struct {
	ID      string   `json:"id"`
	Aliases []string `json:"aliases,omitempty"`
	Summary string   `json:"summary,omitempty"`
	// Severity is the publisher's word in lower case, such as "high" or "unmaintained", if it gave one.
	Severity string `json:"severity,omitempty"`
	CWE      string `json:"cwe,omitempty"`
	// Symbols are the affected functions or import paths, where the publisher lists them.
	Symbols []string `json:"symbols,omitempty"`
	// FixedIn is the nearest later version without the flaw, if there is one.
	FixedIn string `json:"fixed_in,omitempty"`
}

// entry is an advisory with the versions of one package that it affects.
type entry struct {
	Advisory
	Versions []string  `json:"versions,omitempty"`
	Ranges   [][]event `json:"ranges,omitempty"`
}

type event struct {
	Introduced   string `json:"introduced,omitempty"`
	Fixed        string `json:"fixed,omitempty"`
	LastAffected string `json:"last_affected,omitempty"`
}

func (e event) version() string { return cmp.Or(e.Introduced, e.Fixed, e.LastAffected) }

func packageKey(ecosystem, name string) string {
	return ecosystem + strconv.Quote(deps.Normalize(ecosystem, name)) + "\t"
}

// ErrNotCovered means that the database was built without the package's ecosystem.
var ErrNotCovered = errors.New("the advisory database lacks this ecosystem")

// Match returns the advisories that affect the package, sorted by id. With an error, the package is
// not known to be clean, and the advisories are those that could still be decided.
func (db *DB) Match(p deps.Package) ([]Advisory, error) {
	if !slices.Contains(db.header.Ecosystems, p.Ecosystem) {
		return nil, ErrNotCovered
	}
	if p.Version == "" {
		return nil, fmt.Errorf("%s has no exact version", p.Name)
	}
	var found []Advisory
	var failure error
	for _, value := range db.lookup(packageKey(p.Ecosystem, p.Name)) {
		var e entry
		if err := json.Unmarshal(value, &e); err != nil {
			return nil, fmt.Errorf("the advisory database is damaged: %w", err)
		}
		affected, err := e.affects(p)
		if affected {
			found = append(found, e.Advisory)
		} else if err != nil {
			failure = fmt.Errorf("%s cannot be compared with %s: %w", p.Name, e.ID, err)
		}
	}
	return merge(p.Ecosystem, found), failure
}

// affects follows OSV's evaluation, and sets FixedIn.
func (e *entry) affects(p deps.Package) (bool, error) {
	var failure error
	order := func(a, b string) int {
		n, err := deps.Compare(p.Ecosystem, a, b)
		failure = cmp.Or(failure, err)
		return n
	}
	for _, events := range e.Ranges {
		if inside, fixed := within(events, p.Version, order); inside && failure == nil {
			e.FixedIn = fixed
			return true, nil
		}
	}
	return slices.ContainsFunc(e.Versions, func(v string) bool {
		// Spellings such as 1.0 and 1.0.0 matter only where no range has spoken.
		return v == p.Version || len(e.Ranges) == 0 && order(p.Version, v) == 0 && failure == nil
	}), failure
}

// within walks a range's events, which OSV allows in any order, from the oldest up to the version.
func within(events []event, version string, order func(a, b string) int) (inside bool, fixed string) {
	slices.SortStableFunc(events, func(a, b event) int {
		switch {
		case a.Introduced == "0":
			return -1
		case b.Introduced == "0":
			return 1
		}
		return order(a.version(), b.version())
	})
	for _, e := range events {
		if e.Introduced != "0" {
			if n := order(version, e.version()); n < 0 || n == 0 && e.LastAffected != "" {
				return inside, e.Fixed
			}
		}
		inside = e.Introduced != ""
	}
	return inside, ""
}

// merge joins advisories that share an id or alias. GitHub's id leads, because its records have a severity.
func merge(ecosystem string, found []Advisory) []Advisory {
	var merged []Advisory
	for _, a := range found {
		var apart []Advisory
		for _, b := range merged {
			if slices.ContainsFunc(b.names(), func(id string) bool { return id == a.ID || slices.Contains(a.Aliases, id) }) {
				a = join(ecosystem, a, b)
			} else {
				apart = append(apart, b)
			}
		}
		merged = append(apart, a)
	}
	slices.SortFunc(merged, func(a, b Advisory) int { return cmp.Compare(a.ID, b.ID) })
	return merged
}

func (a Advisory) names() []string { return append([]string{a.ID}, a.Aliases...) }

func join(ecosystem string, a, b Advisory) Advisory {
	if strings.TrimPrefix(b.ID, "GHSA") < strings.TrimPrefix(a.ID, "GHSA") { // "-" sorts before any letter
		a, b = b, a
	}
	a.Aliases = slices.DeleteFunc(unique(slices.Concat(a.Aliases, b.names())), func(id string) bool { return id == a.ID })
	a.Symbols = unique(slices.Concat(a.Symbols, b.Symbols))
	a.Summary, a.Severity, a.CWE = cmp.Or(a.Summary, b.Summary), cmp.Or(a.Severity, b.Severity), cmp.Or(a.CWE, b.CWE)
	if order, _ := deps.Compare(ecosystem, a.FixedIn, b.FixedIn); order < 0 || a.FixedIn == "" {
		a.FixedIn = b.FixedIn
	}
	return a
}

func unique(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}
