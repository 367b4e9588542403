// Package graph holds the rules of work across repositories, as pure code: who is exposed to a
// library's flaw, where a mistake recurs, and which findings are copies of one another.
package graph

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/scan/deps"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Past maxNames or maxMentions, a flaw counts as reachable through any use of its package.
const (
	maxNames    = 200
	maxMentions = 2000
)

// Flaw is a library's confirmed finding, as far as tracing needs it.
type Flaw struct {
	// Packages are those that the flawed file is published in.
	Packages []deps.Package `json:"packages"`
	CWE      string         `json:"cwe,omitempty"`
	Class    string         `json:"class"`
	File     string         `json:"file"`
	// Sink is the flawed line without its white space and trailing comment.
	Sink string `json:"sink"`
	// Imports are words of which a consumer must write one. With none, it need import nothing.
	Imports []string `json:"imports,omitempty"`
	// Symbols lead to the flaw. With none, any use of the package may.
	Symbols []string `json:"symbols,omitempty"`
}

// Describe returns a record as a flaw. It has no Packages if its file is in none of those provided.
func Describe(ctx context.Context, snap *snapshot.Snapshot, provides []deps.Package, record contract.Record, details contract.RecordDetails) (Flaw, error) {
	flaw := Flaw{Packages: holding(provides, details.File), CWE: details.CWE, File: details.File, Class: "Wildcard"}
	if len(flaw.Packages) == 0 {
		return flaw, nil
	}
	if _, known := task.ResolveClass(details.AttackClass, nil); known { // any other is the library team's own text
		flaw.Class = details.AttackClass
	}
	line, _ := snap.Line(details.File, details.Line)
	flaw.Sink = bare(trailingComment.ReplaceAllString(line, ""))
	w := &walk{snap: snap, seen: map[string]bool{}, files: []string{details.File}}
	w.whole = snap.Enclosing(details.File, details.Line) == ""
	w.reach(snap.Enclosing(details.File, details.Line))
	for _, step := range record.Trace {
		w.reach(snap.Enclosing(step.File, step.Line))
	}
	traced := len(w.names)
	if err := w.climb(ctx); err != nil {
		return flaw, err
	}
	for i, name := range w.names {
		if !w.whole && (i < traced || exported(name, details.File)) {
			flaw.Symbols = append(flaw.Symbols, name)
		}
	}
	flaw.Imports = imports(snap, flaw.Packages, task.Union(w.files))
	return flaw, nil
}

// holding returns the packages whose manifests are nearest above a file.
func holding(provides []deps.Package, file string) []deps.Package {
	for dir := path.Dir(file); ; dir = path.Dir(dir) {
		here := slices.DeleteFunc(slices.Clone(provides), func(p deps.Package) bool { return path.Dir(p.File) != dir })
		if len(here) > 0 || dir == path.Dir(dir) {
			return here
		}
	}
}

var (
	trailingComment = regexp.MustCompile(`\s(#|//|/\*).*`)
	identifier      = regexp.MustCompile(`[\pL_$][\pL\pN_$]*`)
	// implicit methods run without a consumer naming them, so their type stands for them.
	implicit = regexp.MustCompile(`^(__\w+|constructor|initialize|new|call|init|Invoke|ServeHTTP|RoundTrip|Read|Write|String|(Unm|M)arshal\w+|doFilter)$`)
	// unnamed exports are called by whatever name a consumer likes.
	unnamed   = regexp.MustCompile(`export\s+default|module\.exports\s*=\s*[^{\s]`)
	alias     = regexp.MustCompile(`\bas\s+(\w+)|(\w+)\s*[:=]`)
	namespace = regexp.MustCompile(`(?m)^\s*(?:package|namespace)\s+([\w.\\]+)`)
)

func bare(text string) string { return strings.Join(strings.Fields(text), "") }

func exported(name, file string) bool {
	if path.Ext(file) == ".go" {
		return unicode.IsUpper([]rune(name)[0])
	}
	return name[0] != '_'
}

// walk gathers the names that lead to a flaw, by following mentions upwards.
type walk struct {
	snap         *snapshot.Snapshot
	names, files []string
	seen         map[string]bool
	// whole says that the way in cannot be named.
	whole bool
}

func (w *walk) reach(symbol string) {
	parts := identifier.FindAllString(symbol, -1)
	if len(parts) > 1 && implicit.MatchString(parts[len(parts)-1]) {
		parts = parts[:len(parts)-1]
	}
	if len(parts) == 0 || w.seen[parts[len(parts)-1]] {
		return
	}
	name := parts[len(parts)-1]
	w.seen[name], w.names = true, append(w.names, name)
	w.whole = w.whole || name == "init" || name == "default" || len(w.names) > maxNames
}

func (w *walk) climb(ctx context.Context) error {
	for i := 0; i < len(w.names) && !w.whole; i++ {
		found, err := w.snap.Search(ctx, snapshot.Query{Pattern: w.names[i], Word: true}, maxMentions)
		if err != nil {
			return err
		}
		w.whole = found.Total > maxMentions
		for _, m := range found.Matches {
			if isSource(w.snap, m.Path) {
				w.mention(m)
			}
		}
	}
	return nil
}

func (w *walk) mention(m snapshot.Match) {
	w.files, w.whole = append(w.files, m.Path), w.whole || unnamed.MatchString(m.Text)
	if symbol := w.snap.Enclosing(m.Path, m.Line); symbol != "" {
		w.reach(symbol)
		return
	}
	for _, named := range alias.FindAllStringSubmatch(m.Text, -1) {
		if name := named[1] + named[2]; name != "exports" && name != "__all__" {
			w.reach(name)
		}
	}
}

func isSource(snap *snapshot.Snapshot, name string) bool {
	file, _ := snap.File(name)
	return file.Kind == snapshot.KindSource || file.Kind == snapshot.KindHuge
}

// imports returns the words by which the files are imported, or none where that cannot be told.
func imports(snap *snapshot.Snapshot, packages []deps.Package, files []string) (words []string) {
	for _, p := range packages {
		switch p.Ecosystem {
		case deps.Go, deps.NPM:
			words = append(words, p.Name)
		case deps.Cargo:
			words = append(words, strings.ReplaceAll(p.Name, "-", "_"))
		case deps.PyPI:
			for _, file := range files {
				inside := strings.TrimPrefix(strings.TrimSuffix(file, ".py"), path.Dir(p.File)+"/")
				words = append(words, strings.Split(inside, "/")...)
			}
		case deps.RubyGems: // Bundler loads every gem
			return nil
		default:
			text, _ := snap.Text(files[0])
			declared := namespace.FindStringSubmatch(text)
			if declared == nil {
				return nil
			}
			words = append(words, identifier.FindString(declared[1]))
		}
	}
	return task.Union(words)
}

// pseudoVersion is how Go names a commit that has no tag.
var pseudoVersion = regexp.MustCompile(`\d{14}-([0-9a-f]{12})$`)

// Revisions returns the git revisions that a version of a package may have, the likeliest first.
func Revisions(p deps.Package, version string) []string {
	version = strings.TrimSuffix(strings.TrimPrefix(version, "v"), "+incompatible")
	if commit := pseudoVersion.FindStringSubmatch(version); commit != nil {
		return commit[1:]
	}
	tags := []string{p.Name + "@" + version, path.Base(p.Name) + "-v" + version, path.Base(p.Name) + "-" + version}
	if dir := path.Dir(p.File); dir == "." {
		tags = append([]string{"v" + version, version}, tags...)
	} else { // a plain tag may be the version of another package of the repository
		tags = append([]string{dir + "/v" + version}, tags...)
	}
	for i, tag := range tags {
		tags[i] = "refs/tags/" + tag
	}
	return tags
}

// AbsentFrom reports whether a version of the library certainly lacks the flawed line, however it
// is laid out and wherever it may have moved.
func (f Flaw) AbsentFrom(version *snapshot.Snapshot) bool {
	for _, o := range version.Omitted {
		if strings.HasPrefix(f.File+"/", strings.TrimSuffix(o.Path, "/")+"/") {
			return false
		}
	}
	return !slices.ContainsFunc(version.Files, func(file snapshot.File) bool {
		if file.Path != f.File && !isSource(version, file.Path) {
			return false
		}
		text, _ := version.Text(file.Path)
		return strings.Contains(bare(text), f.Sink)
	})
}
