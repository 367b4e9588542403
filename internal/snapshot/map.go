package snapshot

import (
	"container/heap"
	"fmt"
	"strconv"
	"strings"
)

// Map draws the tree for an agent in at most maxBytes, with each file's line count, and its kind
// unless that is source. Directories that do not fit are collapsed to their totals, those with the
// least source first, and the last line then says so.
func (s *Snapshot) Map(maxBytes int) string {
	const notice = "(Shortened to fit: a directory shown with totals is collapsed. List it to see its files.)\n"
	root := s.tree()
	if collapsed := root.expand(maxBytes); collapsed {
		root = s.tree()
		root.expand(maxBytes - len(notice))
		var b strings.Builder
		root.draw(&b)
		if b.Len()+len(notice) > maxBytes {
			return notice[:max(0, min(len(notice), maxBytes))]
		}
		return b.String() + notice
	}
	var b strings.Builder
	root.draw(&b)
	return b.String()
}

// directory is drawn as its totals, as its subdirectories and a count of its files, or in full.
type directory struct {
	name                      string
	depth                     int
	dirs                      []*directory
	files                     []File
	count, lines, sourceLines int // of everything beneath
	showDirs, showFiles       bool
}

func (s *Snapshot) tree() *directory {
	root := &directory{name: "."}
	for _, f := range s.Files {
		d := root
		for rest := f.Path; ; {
			d.count++
			d.lines += f.Lines
			if f.Kind == KindSource {
				d.sourceLines += f.Lines
			}
			name, below, isDir := strings.Cut(rest, "/")
			if !isDir {
				f.Path = name
				d.files = append(d.files, f)
				break
			}
			if len(d.dirs) == 0 || d.dirs[len(d.dirs)-1].name != name { // Files is sorted
				d.dirs = append(d.dirs, &directory{name: name, depth: d.depth + 1})
			}
			d, rest = d.dirs[len(d.dirs)-1], below
		}
	}
	return root
}

// expand opens as much beneath d as fits, and reports whether anything stays collapsed.
func (d *directory) expand(budget int) (collapsed bool) {
	budget -= d.size()
	queue := &byWeight{d}
	for queue.Len() > 0 {
		next := heap.Pop(queue).(*directory)
		step := &next.showFiles
		if !next.showDirs {
			step = &next.showDirs
		}
		before := next.size()
		*step = true
		cost := next.size() - before
		if step == &next.showDirs {
			for _, sub := range next.dirs {
				cost += sub.size()
			}
		}
		if cost > budget {
			*step, collapsed = false, true
			continue
		}
		budget -= cost
		if step == &next.showDirs {
			for _, sub := range append(next.dirs[:len(next.dirs):len(next.dirs)], next) {
				heap.Push(queue, sub)
			}
		}
	}
	return collapsed
}

func (d *directory) size() int {
	var b strings.Builder
	d.drawOwn(&b)
	return b.Len()
}

func (d *directory) draw(b *strings.Builder) {
	d.drawOwn(b)
	if d.showDirs {
		for _, sub := range d.dirs {
			sub.draw(b)
		}
	}
}

func (d *directory) drawOwn(b *strings.Builder) {
	indent := strings.Repeat(" ", d.depth)
	b.WriteString(indent + printable(d.name) + "/")
	if !d.showDirs || !d.showFiles && len(d.files) > 0 {
		fmt.Fprintf(b, " (%d files, %d lines, %d of source)", d.count, d.lines, d.sourceLines)
	}
	b.WriteByte('\n')
	if !d.showFiles {
		return
	}
	for _, f := range d.files {
		fmt.Fprintf(b, "%s %s %d", indent, printable(f.Path), f.Lines)
		if f.Kind != KindSource {
			b.WriteString(" " + string(f.Kind))
		}
		b.WriteByte('\n')
	}
}

// printable quotes a name that could pass for more than one line.
func printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

// byWeight is a heap that yields first the step that shows most: subdirectories count for more than
// the files beside them, and the root comes before all.
type byWeight []*directory

func (d *directory) weight() int {
	weight := 50*d.sourceLines + d.count
	if d.showDirs && d.depth > 0 {
		return weight * len(d.files) / d.count / 4
	}
	return weight
}

func (h byWeight) Len() int           { return len(h) }
func (h byWeight) Less(i, j int) bool { return h[i].weight() > h[j].weight() }
func (h byWeight) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byWeight) Push(d any)        { *h = append(*h, d.(*directory)) }

func (h *byWeight) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
