package agent

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Every tool caps its output, and says when it did.
const (
	maxReadBytes = 64 << 10
	maxLineChars = 2000
	maxEntries   = 300
	maxMatches   = 60
)

// inRepository reads a path as agents write it: relative, or as the sandbox shows it.
func inRepository(name string) string {
	if name == "/src" {
		return ""
	}
	return strings.TrimPrefix(path.Clean("/"+strings.TrimPrefix(name, "/src/")), "/")
}

type listArguments struct {
	Path string `json:"path,omitempty" jsonschema:"the root if left out"`
}

func (a *agent) list(_ context.Context, args listArguments) (string, error) {
	prefix := strings.TrimPrefix(inRepository(args.Path)+"/", "/")
	files := a.Snapshot.Files
	at, _ := slices.BinarySearchFunc(files, prefix, func(f snapshot.File, prefix string) int { return strings.Compare(f.Path, prefix) })
	var entries []string
	for at < len(files) && strings.HasPrefix(files[at].Path, prefix) {
		file, first := files[at], at
		name, _, isDirectory := strings.Cut(file.Path[len(prefix):], "/")
		if at++; !isDirectory {
			entries = append(entries, fmt.Sprintf("%q %d lines, %s", name, file.Lines, file.Kind))
			continue
		}
		for inside := prefix + name + "/"; at < len(files) && strings.HasPrefix(files[at].Path, inside); {
			at++
		}
		entries = append(entries, fmt.Sprintf("%q %s", name+"/", contract.Plural(at-first, "file")))
	}
	for _, o := range a.Snapshot.Omitted {
		if name, ok := strings.CutPrefix(o.Path, prefix); ok && !strings.Contains(strings.TrimSuffix(name, "/"), "/") {
			entries = append(entries, fmt.Sprintf("%q cannot be read: %s", name, o.Reason))
		}
	}
	if len(entries) == 0 {
		return "", misusef("There is no directory %q.", args.Path)
	}
	if extra := len(entries) - maxEntries; extra > 0 {
		entries = append(entries[:maxEntries], fmt.Sprintf("[%d more entries; use search to find a file]", extra))
	}
	return strings.Join(entries, "\n"), nil
}

type readArguments struct {
	Path string `json:"path"`
	From int    `json:"from,omitempty" jsonschema:"first line"`
	To   int    `json:"to,omitempty" jsonschema:"last line"`
}

func (a *agent) read(_ context.Context, args readArguments) (string, error) {
	name := inRepository(args.Path)
	a.pending.Read = task.Union(a.pending.Read, []string{name})
	file, ok := a.Snapshot.File(name)
	if !ok {
		return "", misusef("There is no readable file %q. Use list or search.", args.Path)
	}
	from, to := max(args.From, 1), min(cmp.Or(args.To, file.Lines), file.Lines)
	if file.Lines == 0 {
		return "[the file is empty]", nil
	}
	if from > to {
		return "", misusef("%q has %d lines, and none in that range.", name, file.Lines)
	}
	var text strings.Builder
	n := from
	for ; n <= to && text.Len() < min(maxReadBytes, a.Context/2); n++ {
		line, _ := a.Snapshot.Line(name, n)
		if len(line) > maxLineChars {
			line = contract.Clip(line, maxLineChars) + " [line cut]"
		}
		writeLine(&text, n, line)
	}
	a.pending.Show(name, task.Span{From: from, To: n - 1})
	if n <= to {
		fmt.Fprintf(&text, "[stopped at line %d of %d; read on from %d]", n-1, file.Lines, n)
	}
	return text.String(), nil
}

type searchArguments struct {
	Pattern    string `json:"pattern" jsonschema:"literal text, unless regex is set"`
	Regex      bool   `json:"regex,omitempty" jsonschema:"RE2 syntax"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	Glob       string `json:"glob,omitempty" jsonschema:"a directory or glob to search in, such as api/ or *.py"`
}

func (a *agent) search(ctx context.Context, args searchArguments) (string, error) {
	return a.find(ctx, snapshot.Query{Pattern: args.Pattern, Regex: args.Regex, IgnoreCase: args.IgnoreCase, Glob: args.Glob})
}

func (a *agent) find(ctx context.Context, query snapshot.Query) (string, error) {
	found, err := a.Snapshot.Search(ctx, query, maxMatches)
	if err != nil {
		return "", cmp.Or(ctx.Err(), misusef("%v", err))
	}
	a.pending.Searches = task.Union(a.pending.Searches, []task.Search{{Query: query, Digest: found.Digest}})
	switch {
	case found.Total == 0:
		return "No line matches.", nil
	case found.Total > len(found.Matches):
		return a.show(found.Matches) + fmt.Sprintf("[%d of %d matching lines; narrow the search]", len(found.Matches), found.Total), nil
	}
	return a.show(found.Matches), nil
}

func (a *agent) show(matches []snapshot.Match) string {
	var text strings.Builder
	for i, match := range matches {
		if i == 0 || matches[i-1].Path != match.Path {
			fmt.Fprintf(&text, "file %q\n", match.Path)
		}
		writeLine(&text, match.Line, match.Text)
		a.pending.Show(match.Path, task.Span{From: match.Line, To: match.Line})
	}
	return text.String()
}

type symbolArguments struct {
	Name string `json:"name" jsonschema:"such as checkOwner or Store.Get"`
}

func (a *agent) symbol(ctx context.Context, args symbolArguments) (string, error) {
	definitions := a.Snapshot.Definitions(ctx, args.Name)
	defined := "No definition was found.\n"
	if len(definitions) > 0 {
		defined = "Defined at:\n" + a.show(definitions[:min(len(definitions), maxMatches)])
	}
	uses, err := a.find(ctx, snapshot.Query{Pattern: args.Name[strings.LastIndexAny(args.Name, ".:")+1:], Word: true})
	return defined + "Named at:\n" + uses, err
}
