package snapshot

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// A line in more removed files than this is boilerplate. Ignoring it keeps pairing linear.
const maxFilesPerLine = 8

func (c *Changes) rename(from, to string) {
	if c.Renamed[from] == "" && c.renamedFrom[to] == "" {
		c.Renamed[from], c.renamedFrom[to] = to, from
	}
}

func (c *Changes) dropRenamed() {
	c.Added = slices.DeleteFunc(c.Added, func(p string) bool { return c.renamedFrom[p] != "" })
	c.Removed = slices.DeleteFunc(c.Removed, func(p string) bool { return c.Renamed[p] != "" })
}

// pairIdentical pairs files of equal content, first those that also kept their base name.
func (c *Changes) pairIdentical() {
	for _, key := range []func(File) string{
		func(f File) string { return f.Hash + path.Base(f.Path) },
		func(f File) string { return f.Hash },
	} {
		removed := map[string][]string{}
		for _, p := range c.Removed {
			if f, _ := c.old.File(p); f.Size > 0 {
				removed[key(f)] = append(removed[key(f)], p)
			}
		}
		for _, p := range c.Added {
			f, _ := c.new.File(p)
			if from := removed[key(f)]; len(from) > 0 {
				c.rename(from[0], p)
				removed[key(f)] = from[1:]
			}
		}
		c.dropRenamed()
	}
}

// pairSimilar pairs files that share at least half of their distinct lines, the closest first.
func (c *Changes) pairSimilar() {
	if len(c.Added) == 0 || len(c.Removed) == 0 {
		return
	}
	holders := map[string][]int{}
	for i, p := range c.Removed {
		for line := range c.old.lineSet(p) {
			if len(holders[line]) <= maxFilesPerLine {
				holders[line] = append(holders[line], i)
			}
		}
	}
	sizes := make([]int, len(c.Removed)) // in lines that are not boilerplate
	for _, files := range holders {
		if len(files) <= maxFilesPerLine {
			for _, i := range files {
				sizes[i]++
			}
		}
	}
	type pair struct {
		from, to string
		score    float64
	}
	var pairs []pair
	for _, p := range c.Added {
		shared, size := map[int]int{}, 0
		for line := range c.new.lineSet(p) {
			if files := holders[line]; len(files) <= maxFilesPerLine {
				size++
				for _, i := range files {
					shared[i]++
				}
			}
		}
		for i, n := range shared {
			if score := float64(n) / float64(max(size, sizes[i])); score >= 0.5 {
				pairs = append(pairs, pair{c.Removed[i], p, score})
			}
		}
	}
	slices.SortFunc(pairs, func(a, b pair) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to))
	})
	for _, p := range pairs {
		c.rename(p.from, p.to)
	}
	c.dropRenamed()
}

// lineSet returns a file's distinct lines, less indentation and lines of mere punctuation.
func (s *Snapshot) lineSet(path string) map[string]bool {
	text, _ := s.Text(path)
	set := map[string]bool{}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); len(line) > 2 {
			set[line] = true
		}
	}
	return set
}
