package graph

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// looseReach is how many lines on either side stand for code that is in no function.
const looseReach = 5

// Shape is a finding's two keys in the index of copies.
type Shape struct {
	// Exact is shared by findings of one kind on the same line of the same code, with the same code
	// on the way there. Paths, line numbers and layout do not count.
	Exact string
	// Near is shared by findings of one kind that make the same calls in functions of the same name.
	Near string
}

// ShapeOf returns the shape of a record of the snapshot.
func ShapeOf(snap *snapshot.Snapshot, record contract.Record, details contract.RecordDetails) Shape {
	file, line := details.File, details.Line
	from, to := Region(snap, file, line)
	way := []string{normalised(snap, file, from, to)}
	// A helper such as "run this query" is the same everywhere, and the mistake is in its callers.
	for _, step := range record.Trace {
		if step.File != file || step.Line < from || step.Line > to {
			first, last := Region(snap, step.File, step.Line)
			way = append(way, normalised(snap, step.File, first, last))
		}
	}
	slices.Sort(way[1:])
	sink, _ := snap.Line(file, line)
	scope := snap.Enclosing(file, line)
	return Shape{Exact: digest(details.CWE, normalised(snap, file, from, line), task.Union(way)),
		Near: digest(details.CWE, scope[strings.LastIndex(scope, ".")+1:], skeleton(sink))}
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

// Region returns the first and last line of the innermost function around a line, or of its neighbours.
func Region(snap *snapshot.Snapshot, file string, line int) (from, to int) {
	from, to = max(1, line-looseReach), line+looseReach
	for _, symbol := range snap.Symbols(file) {
		if symbol.Line <= line && line <= symbol.EndLine && (symbol.Kind == "function" || symbol.Kind == "method") {
			from, to = symbol.Line, symbol.EndLine
		}
	}
	return from, to
}

// normalised returns lines without their layout. Each keeps its depth, which in some languages says
// what a guard covers.
func normalised(snap *snapshot.Snapshot, file string, from, to int) string {
	var text strings.Builder
	var indents []int
	for n := from; n <= to; n++ {
		line, _ := snap.Line(file, n)
		code := strings.TrimLeft(line, " \t")
		if code == "" {
			continue
		}
		indent := len(line) - len(code)
		indents = append(slices.DeleteFunc(indents, func(outer int) bool { return outer >= indent }), indent)
		fmt.Fprintln(&text, len(indents), task.Squeeze(code))
	}
	// Two secrets may have the same dummy, so code with one is equal only in equal files.
	if slices.ContainsFunc(snap.Secrets, func(s snapshot.Secret) bool { return s.File == file && s.Line <= to && max(s.Line, s.EndLine) >= from }) {
		original, _ := snap.File(file)
		text.WriteString(original.Hash)
	}
	return text.String()
}

var token = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\pL\pN_$]+\(?`)

// skeleton keeps of a line its punctuation and the names of what it calls.
func skeleton(line string) string {
	return token.ReplaceAllStringFunc(bare(trailingComment.ReplaceAllString(line, "")), func(word string) string {
		if strings.HasSuffix(word, "(") {
			return word
		}
		return "_"
	})
}
