package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/scan/deps"
	"github.com/auditfleet/auditfleet/internal/scan/hitid"
	"github.com/auditfleet/auditfleet/internal/scan/osv"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

func (s *scanner) dependencies(ctx context.Context) deps.Inventory {
	inventory, gaps := s.inventory(ctx)
	if s.Advisories == nil {
		d := examined(Dependencies, "no advisory database: run `coordinator advisories update`, or `coordinator advisories import FILE`", gaps)
		d.State = NotChecked
		s.states[Dependencies] = d
		return inventory
	}
	matched, ids := 0, hitid.Namer{}
	for _, p := range inventory.Packages {
		if p.Version == "" || ctx.Err() != nil {
			continue // its file has a gap already
		}
		advisories, err := s.Advisories.Match(p)
		switch {
		case errors.Is(err, osv.ErrNotCovered):
			gaps = append(gaps, gap(p.File, "not checked: the advisory database has nothing for "+p.Ecosystem))
		case err != nil:
			gaps = append(gaps, gap(p.File, err.Error()))
		default:
			matched++
		}
		for _, a := range advisories {
			h := advisoryHit(p, a)
			ids.Name(&h, p.Name+"@"+p.Version)
			s.hits = append(s.hits, h)
		}
	}
	d := examined(Dependencies, fmt.Sprintf("%d of %s matched against advisories of %s",
		matched, contract.Plural(len(inventory.Packages), "package"), s.Advisories.Date().Format(time.DateOnly)), gaps)
	if slices.ContainsFunc(inventory.Packages, func(p deps.Package) bool { return path.Base(p.File) == "pom.xml" }) {
		d.Detail += "; a pom.xml gives direct dependencies only"
	}
	if matched == 0 && len(gaps) > 0 {
		d.State = NotChecked
	}
	s.states[Dependencies] = d
	return inventory
}

// unparsed begins the gap of a file that could not be read.
const unparsed = "does not parse: "

// Inventory reads only the packages, from the files in scope. Whole is false if one of those files
// does not parse, or is not in the snapshot for any reason but the operator's choice.
func Inventory(ctx context.Context, snap *snapshot.Snapshot, inScope func(path string) bool) (inventory deps.Inventory, whole bool) {
	inventory, gaps := (&scanner{snap: snap, Options: Options{InScope: inScope}}).inventory(ctx)
	return inventory, !slices.ContainsFunc(gaps, func(g contract.Omission) bool { return strings.HasPrefix(g.Reason, unparsed) }) &&
		!slices.ContainsFunc(snap.Omitted, func(o snapshot.Omission) bool {
			return o.Reason != snapshot.ReasonExcluded && deps.Reads(o.Path) && inScope(o.Path)
		})
}

// inventory reads every lockfile and manifest but those inside vendored code, which describe how
// somebody else builds it.
func (s *scanner) inventory(ctx context.Context) (deps.Inventory, []contract.Omission) {
	var files []snapshot.File
	for _, f := range s.snap.Files {
		if f.Kind != snapshot.KindVendored && deps.Reads(f.Path) && s.InScope(f.Path) {
			files = append(files, f)
		}
	}
	tree := s.snap.FS()
	readings, errs := make([]deps.Reading, len(files)), make([]error, len(files))
	inParallel(ctx, len(files), func(i int) { readings[i], errs[i] = deps.Read(ctx, tree, files[i].Path) })

	all := deps.Inventory{Packages: []deps.Package{}, Provides: []deps.Package{}}
	gaps := s.omitted(func(o snapshot.Omission) bool { return deps.Reads(o.Path) })
	for i, r := range readings {
		all.Packages = append(all.Packages, r.Packages...)
		if files[i].Kind != snapshot.KindTest {
			all.Provides = append(all.Provides, r.Provides...)
		}
		if errs[i] != nil {
			gaps = append(gaps, gap(files[i].Path, unparsed+errs[i].Error()))
		} else if r.Unresolved != "" {
			gaps = append(gaps, gap(files[i].Path, r.Unresolved))
		}
	}
	all.Sort()
	return all, gaps
}

// maxSymbols bounds a message: some advisories list every exported function of a package.
const maxSymbols = 20

var advisoryLevels = map[string]string{
	"malicious": "error", "critical": "error", "high": "error", "low": "note", "unmaintained": "note", "notice": "note",
}

func advisoryHit(p deps.Package, a osv.Advisory) contract.Hit {
	message := fmt.Sprintf("%s %s is affected by %s: %s", p.Name, p.Version, a.ID, strings.TrimSuffix(cmp.Or(a.Summary, "no summary"), ".")+".")
	if n := len(a.Symbols); n > maxSymbols {
		message += fmt.Sprintf(" Affected: %s and %d more.", strings.Join(a.Symbols[:maxSymbols], ", "), n-maxSymbols)
	} else if n > 0 {
		message += " Affected: " + strings.Join(a.Symbols, ", ") + "."
	}
	remedy := "No fixed version is known: replace the package, or avoid the affected code."
	if a.Severity == "malicious" {
		remedy = "Remove the package, and replace the credentials of every machine that installed it."
	} else if a.FixedIn != "" {
		remedy = fmt.Sprintf("Upgrade %s to %s or later.", p.Name, a.FixedIn)
	}
	return contract.Hit{
		Domain: Dependencies, Rule: a.ID, Level: cmp.Or(advisoryLevels[a.Severity], "warning"), CWE: cmp.Or(a.CWE, "CWE-1395"),
		File: p.File, Line: p.Line, Message: contract.Plain(message), Remedy: contract.Plain(remedy),
		Package: p.Name, Version: p.Version, Advisory: a.ID, Aliases: a.Aliases, FixedIn: a.FixedIn,
	}
}
