package plan

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	// maxCallers is how many files may use a changed name before the name counts as too common to follow.
	maxCallers = 25
	// Patches are a help, not the evidence: agents read the files themselves.
	maxPatchBytes   = 8 << 10
	maxPatchesBytes = 256 << 10
	maxPatches      = 500
)

// scope says which files a run is about.
type scope struct {
	snap     *snapshot.Snapshot
	patterns []string
	// asked are the patterns that select no source file, and so ask for tests or vendored code.
	asked []string
	diff  *Diff
	// leadsOnly leaves no file to hunt.
	leadsOnly bool
}

func newScope(s *State, snap *snapshot.Snapshot) scope {
	sc := scope{snap: snap, patterns: s.Scope, diff: s.Diff, leadsOnly: s.LeadsOnly}
	for _, pattern := range s.Scope {
		one := []string{pattern}
		if !slices.ContainsFunc(snap.Files, func(f snapshot.File) bool {
			return f.Kind == snapshot.KindSource && snapshot.MatchPath(one, f.Path)
		}) {
			sc.asked = append(sc.asked, pattern)
		}
	}
	return sc
}

func (sc scope) has(path string) bool {
	if sc.diff != nil {
		if _, found := slices.BinarySearch(sc.diff.Files, path); !found {
			return false
		}
	}
	return len(sc.patterns) == 0 || snapshot.MatchPath(sc.patterns, path)
}

func (sc scope) hasAny(paths []string) bool { return slices.ContainsFunc(paths, sc.has) }

func (sc scope) hunts(path string) bool {
	file, ok := sc.snap.File(path)
	if !ok || sc.leadsOnly || !sc.has(path) {
		return false
	}
	readable := file.Kind != snapshot.KindHuge && file.Kind != snapshot.KindMinified
	return file.Kind == snapshot.KindSource || readable && snapshot.MatchPath(sc.asked, path)
}

// omits reports whether a file is missing only because the snapshot left it out. That fixes nothing.
func (sc scope) omits(name string) bool {
	omitted := func(name string) bool {
		_, found := slices.BinarySearchFunc(sc.snap.Omitted, name, func(o snapshot.Omission, name string) int { return strings.Compare(o.Path, name) })
		return found
	}
	for ; name != path.Dir(name); name = path.Dir(name) {
		if omitted(name) || omitted(name+"/") {
			return true
		}
	}
	return false
}

// hunted returns, sorted, the files that must each be in a unit.
func (sc scope) hunted() []string {
	var files []string
	for _, file := range sc.snap.Files {
		if sc.hunts(file.Path) {
			files = append(files, file.Path)
		}
	}
	return files
}

// touched returns every path, old or new, that a change concerns.
func touched(c *snapshot.Changes) map[string]bool {
	paths := set(slices.Concat(c.Added, c.Modified, c.Removed))
	for from, to := range c.Renamed {
		paths[from], paths[to] = true, true
	}
	return paths
}

// newDiff scopes a run to a change, to the callers of what it altered or removed, and to whatever
// an earlier run rested on the changed files.
func newDiff(ctx context.Context, base, head *snapshot.Snapshot, changes *snapshot.Changes, prior *State) (*Diff, error) {
	changed := touched(changes)
	diff := &Diff{Lines: map[string][]int{}}
	var names []string
	for path := range changed {
		diff.Files = append(diff.Files, path)
		diff.Lines[path] = changes.ChangedLines(path)
		for _, symbol := range base.Symbols(path) {
			if before, after := symbolText(base, path, symbol.Name), symbolText(head, path, symbol.Name); before != after {
				names = append(names, symbol.Name[strings.LastIndex(symbol.Name, ".")+1:])
			}
		}
	}
	for _, name := range task.Union(names) {
		found, err := head.Search(ctx, snapshot.Query{Pattern: name, Word: true}, 20*maxCallers)
		if err != nil {
			return nil, err
		}
		var callers []string
		for _, match := range found.Matches {
			if file, _ := head.File(match.Path); file.Kind == snapshot.KindSource {
				callers = append(callers, match.Path)
			}
		}
		if callers = task.Union(callers); len(callers) <= maxCallers {
			diff.Files = append(diff.Files, callers...)
		}
	}
	if prior != nil {
		diff.Files = append(diff.Files, prior.restingOn(changed)...)
	}
	slices.Sort(diff.Files)
	diff.Files = slices.Compact(diff.Files)
	return diff, nil
}

// restingOn returns the files of the units and claims that depend on any of the paths.
func (s *State) restingOn(paths map[string]bool) []string {
	var files []string
	for _, u := range s.Units {
		if anyIn(u.Depends.Files, paths) {
			files = append(files, u.Files[0])
		}
	}
	for _, c := range s.Claims {
		if anyIn(c.Depends.Files, paths) {
			files = append(files, c.Sink().File)
		}
	}
	return files
}

// symbolText returns the text of every definition of the name in a file.
func symbolText(snap *snapshot.Snapshot, path, name string) string {
	var text strings.Builder
	for _, symbol := range snap.Symbols(path) {
		if symbol.Name == name {
			text.WriteString(lines(snap, path, symbol.Line, symbol.EndLine))
		}
	}
	return text.String()
}

// lines returns a range of a file with its white space squeezed.
func lines(snap *snapshot.Snapshot, path string, from, to int) string {
	var text strings.Builder
	for n := from; n <= to; n++ {
		line, _ := snap.Line(path, n)
		text.WriteString(line + "\n")
	}
	return task.Squeeze(text.String())
}

func patches(changes *snapshot.Changes) map[string]string {
	all, total := map[string]string{}, 0
	for _, path := range slices.Concat(changes.Modified, changes.Removed, changes.Added) {
		if total < maxPatchesBytes && len(all) < maxPatches {
			all[path] = changes.Patch(path, maxPatchBytes)
			total += len(all[path])
		}
	}
	return all
}

// change returns the patches of these files as material for an agent, and for a diff run those of
// the other changed files after them.
func (p *planner) change(files []string) []task.Material {
	if p.Diff != nil {
		files = task.Union(files, slices.Sorted(maps.Keys(p.Patches)))
	}
	var text strings.Builder
	for _, path := range files {
		if text.Len() < 4*maxPatchBytes {
			text.WriteString(p.Patches[path])
		}
	}
	if text.Len() == 0 {
		return nil
	}
	return []task.Material{{Name: task.MaterialChange, Text: text.String()}}
}

func set[T comparable](items []T) map[T]bool {
	all := make(map[T]bool, len(items))
	for _, item := range items {
		all[item] = true
	}
	return all
}

func anyIn[T comparable](items []T, in map[T]bool) bool {
	return slices.ContainsFunc(items, func(item T) bool { return in[item] })
}

// only returns, in a new slice, the items that keep accepts.
func only[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// packable reports whether a file is worth showing whole. Of a lockfile a judge needs a few lines.
func (sc scope) packable(path string) bool {
	file, _ := sc.snap.File(path)
	return file.Kind == snapshot.KindSource || file.Size <= maxPatchBytes
}
