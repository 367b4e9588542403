package snapshot

import (
	"slices"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff"
	"github.com/aymanbagabas/go-udiff/lcs"
)

// Changes is the difference between two snapshots, by the files' original hashes. The lists are
// sorted. It is safe for concurrent use.
type Changes struct {
	Added    []string
	Modified []string // by new path; a renamed file is here too if its content changed
	Removed  []string
	Renamed  map[string]string // old path to new; these are in neither Added nor Removed

	old, new    *Snapshot
	renamedFrom map[string]string
	diffs       sync.Map // new path to []lcs.Diff
}

// Compare finds what changed from old to new. It needs no history: renames are found by content.
func Compare(old, new *Snapshot) *Changes {
	c := &Changes{old: old, new: new, Renamed: map[string]string{}, renamedFrom: map[string]string{}}
	c.Added, c.Removed = onlyIn(new, old), onlyIn(old, new)
	c.pairIdentical()
	c.pairSimilar()
	for _, f := range new.Files {
		if before, ok := old.File(c.oldPath(f.Path)); ok && before.Hash != f.Hash {
			c.Modified = append(c.Modified, f.Path)
		}
	}
	return c
}

func onlyIn(a, b *Snapshot) []string {
	var paths []string
	for _, f := range a.Files {
		if _, ok := b.find(f.Path); !ok {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

func (c *Changes) oldPath(newPath string) string {
	if from, ok := c.renamedFrom[newPath]; ok {
		return from
	}
	return newPath
}

// MapLine returns where a line of the old snapshot now is. It reports false if the line was changed
// or removed; path is still set if its file remains. A change of indentation alone keeps a line.
func (c *Changes) MapLine(oldPath string, oldLine int) (path string, line int, ok bool) {
	path = oldPath
	if to, renamed := c.Renamed[oldPath]; renamed {
		path = to
	}
	before, wasThere := c.old.File(oldPath)
	if _, isThere := c.new.File(path); !wasThere || !isThere {
		return "", 0, false
	}
	if oldLine < 1 || oldLine > before.Lines {
		return path, 0, false
	}
	line = oldLine
	for _, d := range c.diff(path) {
		if oldLine <= d.Start {
			break
		}
		if oldLine <= d.End {
			line, ok = c.findMoved(oldPath, oldLine, path)
			return path, line, ok
		}
		line = oldLine - d.End + d.ReplEnd
	}
	return path, line, true
}

// findMoved looks for a line that the diff removed among those that it added, where it must be alone.
func (c *Changes) findMoved(oldPath string, oldLine int, newPath string) (int, bool) {
	text, _ := c.old.Line(oldPath, oldLine)
	text = strings.TrimSpace(text)
	same := slices.DeleteFunc(c.ChangedLines(newPath), func(n int) bool {
		line, _ := c.new.Line(newPath, n)
		return strings.TrimSpace(line) != text
	})
	if len(same) != 1 || text == "" {
		return 0, false
	}
	return same[0], true
}

// ChangedLines returns the added and altered lines of a file in the new snapshot. Lines that were
// only removed leave no number; Patch shows them.
func (c *Changes) ChangedLines(newPath string) []int {
	var lines []int
	for _, d := range c.diff(newPath) {
		for n := d.ReplStart; n < d.ReplEnd; n++ {
			lines = append(lines, n+1)
		}
	}
	return lines
}

// Patch returns the unified diff of an added, modified or removed file, or "" if its text is the
// same. One longer than maxBytes is cut at a line and ends by saying so.
func (c *Changes) Patch(newPath string, maxBytes int) string {
	before, after := c.texts(newPath)
	oldStarts := append(lineStarts(before), int32(len(before)))
	newStarts := append(lineStarts(after), int32(len(after)))
	var edits []udiff.Edit
	for _, d := range c.diff(newPath) {
		edits = append(edits, udiff.Edit{
			Start: int(oldStarts[d.Start]), End: int(oldStarts[d.End]), New: after[newStarts[d.ReplStart]:newStarts[d.ReplEnd]],
		})
	}
	// The edits are ordered and within the text, which is all that ToUnified can object to.
	patch, _ := udiff.ToUnified(label(c.old, "a/", c.oldPath(newPath)), label(c.new, "b/", newPath), before, edits, udiff.DefaultContextLines)
	if len(patch) <= maxBytes {
		return patch
	}
	const notice = "(The rest of this diff is cut. Read the file.)\n"
	patch = patch[:max(0, maxBytes-len(notice))]
	return patch[:strings.LastIndexByte(patch, '\n')+1] + notice
}

func label(s *Snapshot, prefix, path string) string {
	if _, ok := s.find(path); !ok {
		return "/dev/null"
	}
	return printable(prefix + path)
}

func (c *Changes) texts(newPath string) (before, after string) {
	before, _ = c.old.Text(c.oldPath(newPath))
	after, _ = c.new.Text(newPath)
	return before, after
}

func (c *Changes) diff(newPath string) []lcs.Diff {
	if cached, ok := c.diffs.Load(newPath); ok {
		return cached.([]lcs.Diff)
	}
	var diffs []lcs.Diff
	if before, after := c.texts(newPath); before != after {
		diffs = diffLines(slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after)))
	}
	c.diffs.Store(newPath, diffs)
	return diffs
}

// diffLines cuts both sides at their shared unique lines and diffs the pieces. The library alone
// gives up after about a hundred edits and calls the whole middle of a file changed.
func diffLines(a, b []string) []lcs.Diff {
	var diffs []lcs.Diff
	i, j := 0, 0
	for _, anchor := range append(anchors(a, b), [2]int{len(a), len(b)}) {
		if x, y := a[i:anchor[0]], b[j:anchor[1]]; !slices.Equal(x, y) {
			for _, d := range lcs.DiffLines(x, y) {
				diffs = append(diffs, lcs.Diff{Start: i + d.Start, End: i + d.End, ReplStart: j + d.ReplStart, ReplEnd: j + d.ReplEnd})
			}
		}
		i, j = anchor[0]+1, anchor[1]+1
	}
	return diffs
}

// anchors returns the longest run, in order on both sides, of lines that occur once in each.
func anchors(a, b []string) [][2]int {
	inA, inB := uniqueLines(a), uniqueLines(b)
	type link struct {
		at   [2]int
		prev *link
	}
	var tails []*link // tails[n] ends the best run of length n+1
	for i, line := range a {
		if inA[line] <= 0 || inB[line] <= 0 {
			continue
		}
		l := &link{at: [2]int{i, inB[line] - 1}}
		n, _ := slices.BinarySearchFunc(tails, l.at[1], func(t *link, j int) int { return t.at[1] - j })
		if n > 0 {
			l.prev = tails[n-1]
		}
		tails = slices.Replace(tails, n, min(n+1, len(tails)), l)
	}
	run := make([][2]int, len(tails))
	for n := len(tails) - 1; n >= 0; n-- {
		run[n] = tails[n].at
		if n > 0 {
			tails[n-1] = tails[n].prev
		}
	}
	return run
}

// uniqueLines maps each line to its number, or to -1 if it is repeated.
func uniqueLines(lines []string) map[string]int {
	numbers := make(map[string]int, len(lines))
	for i, line := range lines {
		if numbers[line] != 0 {
			numbers[line] = -1
		} else {
			numbers[line] = i + 1
		}
	}
	return numbers
}
