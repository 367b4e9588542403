// Package deps reads which packages a repository uses and publishes, from its lockfiles and
// manifests. It runs no package manager and opens no connection.
package deps

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Package is one package at the place that names it.
type Package struct {
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"`
	// Version is empty when no file resolves it, as for a range in a manifest without a lockfile.
	Version string `json:"version,omitempty"`
	File    string `json:"file"`
	Line    int    `json:"line"`
}

// Inventory is what a repository uses, and what it publishes itself.
type Inventory struct {
	Packages []Package `json:"packages"`
	Provides []Package `json:"provides"`
}

// Sort orders both lists by file, name and version, and keeps the first line of each repeat.
func (inv *Inventory) Sort() {
	inv.Packages, inv.Provides = sorted(inv.Packages), sorted(inv.Provides)
}

func sorted(pkgs []Package) []Package {
	identity := func(a, b Package) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	}
	slices.SortFunc(pkgs, func(a, b Package) int { return cmp.Or(identity(a, b), a.Line-b.Line) })
	return slices.CompactFunc(pkgs, func(a, b Package) bool { return identity(a, b) == 0 })
}

// Reading is what one file says.
type Reading struct {
	Inventory
	// Unresolved says, when not empty, which of the file's requirements have no known version.
	Unresolved string
}

// IsLockfile reports whether the path names a file that a package manager writes to record versions.
func IsLockfile(file string) bool {
	base := path.Base(file)
	return lockfileOf(file).generated || isNPMLock(file) || base == "go.sum" || base == "go.work.sum" || unsupported(file) != ""
}

// Reads reports whether Read has anything to say about the path.
func Reads(file string) bool {
	return lockfileOf(file).extractor != nil || isNPMLock(file) || manifestOf(file).parse != nil || unsupported(file) != ""
}

// Read reads one lockfile or manifest of the tree. An error, which a parser's panic becomes too,
// concerns that file alone, and may come with the part that could be read.
func Read(ctx context.Context, tree fs.FS, file string) (r Reading, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			r, err = Reading{}, fmt.Errorf("its parser failed: %v", cause)
		}
	}()
	if tool := unsupported(file); tool != "" {
		return Reading{Unresolved: "lockfiles of " + tool + " are not read"}, nil
	}
	data, err := readText(tree, file)
	if err != nil {
		return r, err
	}
	if isNPMLock(file) {
		r.Packages, err = readNPMLock(tree, file, data)
	} else if lock := lockfileOf(file); lock.extractor != nil {
		r.Packages, err = lock.extract(ctx, tree, file, data)
	}
	if err == nil && isRequirements(file) {
		err = reviewRequirements(tree, file, data, &r)
	}
	if err != nil {
		return r, err
	}
	if m := manifestOf(file); m.parse != nil {
		declared, err := m.read(tree, file, data)
		if err != nil {
			return r, err
		}
		r.Provides, r.Unresolved = declared.Provides, declared.Unresolved
		r.Packages = append(r.Packages, declared.Packages...)
	}
	r.Sort()
	r.Unresolved = cmp.Or(r.Unresolved, describeUnresolved(r.Packages))
	return r, nil
}

func describeUnresolved(pkgs []Package) string {
	var names []string
	for _, p := range pkgs {
		if p.Version == "" {
			names = append(names, p.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	const shown = 3
	list := strings.Join(names[:min(shown, len(names))], ", ")
	if len(names) > shown {
		list += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return "no exact version of " + list + ": pin versions or commit a lockfile"
}
