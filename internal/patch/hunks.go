package patch

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const contextLines = 3

// fileDiff writes one file's part of a diff. It makes its own hunks, because their context must
// stop short of secrets. Lines count from 0, and keep their line ends.
type fileDiff struct {
	name     string
	created  bool
	old, new []string
	secret   map[int]bool
	dummies  map[string]bool
}

func (d *fileDiff) write(out *strings.Builder, content string) error {
	d.new = slices.Collect(strings.Lines(content))
	changes := lcs.DiffLines(d.old, d.new)
	if len(changes) == 0 {
		return errors.New("the edits leave it as it was")
	}
	for _, change := range changes {
		if err := d.spares(change); err != nil {
			return err
		}
	}
	// There is no "diff --git" line. With one, git takes paths from the top of the repository, and
	// silently skips the patch of a target that is a folder within it.
	from, to := quoted("a/"+d.name), quoted("b/"+d.name)
	if d.created {
		from = "/dev/null"
	}
	fmt.Fprintf(out, "--- %s\n+++ %s\n", from, to)
	for len(changes) > 0 {
		n := 1
		for n < len(changes) && d.reach(changes[n-1].End, 1) >= d.reach(changes[n].Start, -1) {
			n++
		}
		d.hunk(out, changes[:n])
		changes = changes[n:]
	}
	return nil
}

// spares refuses a change that would remove a secret or copy its dummy. The line after a change
// must be free of secrets too: git applies a hunk that ends without context only at the end of a file.
func (d *fileDiff) spares(change lcs.Diff) error {
	for n := change.Start; n <= change.End; n++ {
		if d.secret[n] {
			return fmt.Errorf("line %d holds a secret, of which you see a dummy, so a patch can change neither it nor what is directly above it; make the change elsewhere", n+1)
		}
	}
	for _, found := range dummyPattern.FindAllString(strings.Join(d.new[change.ReplStart:change.ReplEnd], ""), -1) {
		if d.dummies[found] {
			return errors.New("the new text holds the dummy of a secret, which means nothing in the real repository; refer to the secret by name")
		}
	}
	return nil
}

// reach returns how far context goes from a boundary between lines: down for step 1, up for -1.
func (d *fileDiff) reach(at, step int) int {
	for range contextLines {
		if line := min(at, at+step); line < 0 || line >= len(d.old) || d.secret[line] {
			break
		}
		at += step
	}
	return at
}

func (d *fileDiff) hunk(out *strings.Builder, changes []lcs.Diff) {
	first, last := changes[0], changes[len(changes)-1]
	from, to := d.reach(first.Start, -1), d.reach(last.End, 1)
	fmt.Fprintf(out, "@@ -%s +%s @@\n", span(from, to), span(from+first.ReplStart-first.Start, to+last.ReplEnd-last.End))
	for _, change := range changes {
		writeLines(out, " ", d.old[from:change.Start])
		writeLines(out, "-", d.old[change.Start:change.End])
		writeLines(out, "+", d.new[change.ReplStart:change.ReplEnd])
		from = change.End
	}
	writeLines(out, " ", d.old[from:to])
}

func span(from, to int) string {
	if from == to {
		return fmt.Sprintf("%d,0", from)
	}
	return fmt.Sprintf("%d,%d", from+1, to-from)
}

func writeLines(out *strings.Builder, sign string, lines []string) {
	for _, line := range lines {
		out.WriteString(sign + line)
		if !strings.HasSuffix(line, "\n") {
			out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}

func quoted(path string) string {
	if strings.ContainsAny(path, " \t\n\"\\") {
		return strconv.Quote(path)
	}
	return path
}
