package snapshot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// Query is a search, matched against one line at a time.
type Query struct {
	Pattern    string `json:"pattern"`
	Regex      bool   `json:"regex,omitempty"` // RE2 syntax; otherwise Pattern is literal
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	Word       bool   `json:"word,omitempty"` // the match may not begin or end inside a word
	Glob       string `json:"glob,omitempty"` // as MatchPath takes it; empty for every file
}

// Match is a line that a search found. A long line is clipped around the match.
type Match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

// Found is the answer to a Query.
type Found struct {
	Matches []Match `json:"matches"` // the first few: source before other kinds, then by path and line
	Total   int     `json:"total"`   // all matching lines
	// Digest covers the path and text of all matching lines, but neither their numbers nor their
	// order. It changes when a caller appears, changes or goes, and not when lines move.
	Digest string `json:"digest"`
}

const (
	maxPatternBytes = 4096
	clipBytes       = 240
)

// kindOrder is the order in which results are shown.
var kindOrder = []Kind{KindSource, KindHuge, KindTest, KindDoc, KindData, KindVendored, KindMinified}

// Search returns the first limit matching lines, and the count and digest of all. The first search
// builds an index of about a sixth of the text's size.
func (s *Snapshot) Search(ctx context.Context, q Query, limit int) (Found, error) {
	m, err := newMatcher(q)
	if err != nil {
		return Found{}, err
	}
	files := s.candidates(m)
	counts := make([]int, len(files))
	digests := make([][sha256.Size]byte, len(files))
	parallel(len(files), func(k int) {
		if ctx.Err() == nil {
			counts[k], digests[k] = s.digestFile(m, files[k])
		}
	})
	if err := ctx.Err(); err != nil {
		return Found{}, err
	}
	var found Found
	var all []byte
	var matching []int
	for k, count := range counts {
		if count > 0 {
			found.Total += count
			all = append(all, digests[k][:]...)
			matching = append(matching, files[k])
		}
	}
	found.Digest = HashBytes(all)
	for i := range s.inKindOrder(matching) {
		if len(found.Matches) >= limit {
			break
		}
		found.Matches = append(found.Matches, s.matches(m, i, limit-len(found.Matches))...)
	}
	return found, nil
}

// candidates returns the files that the index and the glob do not rule out.
func (s *Snapshot) candidates(m *matcher) []int {
	index := s.index()
	possible := make([]bool, len(index))
	parallel(len(index), func(i int) {
		possible[i] = m.mayMatch(index[i]) && (m.glob == "" || matchPattern(m.glob, s.Files[i].Path))
	})
	var files []int
	for i, ok := range possible {
		if ok {
			files = append(files, i)
		}
	}
	return files
}

func (s *Snapshot) inKindOrder(files []int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, kind := range kindOrder {
			for _, i := range files {
				if s.Files[i].Kind == kind && !yield(i) {
					return
				}
			}
		}
	}
}

func (s *Snapshot) digestFile(m *matcher, i int) (count int, digest [sha256.Size]byte) {
	lines := make([]string, 0, 32)
	for _, line := range m.lines(s.contents[i].text, s.index()[i]) {
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return 0, digest
	}
	slices.Sort(lines)
	buf := append(append(make([]byte, 0, 4096), s.Files[i].Path...), 0)
	for _, line := range lines {
		buf = append(append(buf, line...), '\n')
	}
	return len(lines), sha256.Sum256(buf)
}

func (s *Snapshot) matches(m *matcher, i, limit int) []Match {
	var matches []Match
	text := s.contents[i].text
	number, counted := 1, 0
	for start, line := range m.lines(text, s.index()[i]) {
		number += strings.Count(text[counted:start], "\n")
		counted = start
		matches = append(matches, Match{s.Files[i].Path, number, clip(line, m.locate(line))})
		if len(matches) == limit {
			break
		}
	}
	return matches
}

// clip shortens a long line to the part around offset at.
func clip(line string, at int) string {
	if len(line) <= clipBytes {
		return line
	}
	start := max(0, min(at-clipBytes/3, len(line)-clipBytes))
	part := strings.ToValidUTF8(line[start:start+clipBytes], "")
	if start > 0 {
		part = "…" + part
	}
	if start+clipBytes < len(line) {
		part += "…"
	}
	return part
}

// matcher runs a query in three steps: the index picks files, needles pick lines, and the pattern
// itself is tried on those lines only.
type matcher struct {
	glob     string
	word     bool
	required []anyOf
	re       *regexp.Regexp // nil when the one needle is the whole pattern
}

func newMatcher(q Query) (*matcher, error) {
	if q.Pattern == "" || len(q.Pattern) > maxPatternBytes {
		return nil, fmt.Errorf("the pattern must be 1 to %d bytes long", maxPatternBytes)
	}
	if strings.Contains(q.Pattern, "\n") {
		return nil, errors.New("the pattern holds a line break, but lines are matched one at a time")
	}
	if q.Glob != "" {
		if err := CheckPatterns([]string{q.Glob}); err != nil {
			return nil, err
		}
	}
	expr := q.Pattern
	if !q.Regex {
		expr = regexp.QuoteMeta(expr)
	}
	if q.IgnoreCase {
		expr = "(?i)" + expr
	}
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, err
	}
	m := &matcher{glob: q.Glob, word: q.Word, required: required(tree.Simplify())}
	isASCII := utf8.RuneCountInString(string(tree.Rune)) == len(string(tree.Rune))
	if tree.Op == syntax.OpLiteral && isASCII {
		return m, nil
	}
	if m.re, err = regexp.Compile(expr); err != nil {
		return nil, err
	}
	if q.Word {
		m.re.Longest() // so that get|getAll finds the word getAll
	}
	return m, nil
}

func (m *matcher) mayMatch(t trigrams) bool {
	for _, needles := range m.required {
		if !slices.ContainsFunc(needles, func(n needle) bool { return t.mayHold(n.text) }) {
			return false
		}
	}
	return true
}

// lines yields the offset and text of each matching line.
func (m *matcher) lines(text string, t trigrams) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		needles := anyOf{{}} // the empty needle is on every line
		if len(m.required) > 0 {
			needles = m.required[0]
		}
		next := make([]int, len(needles)) // where each needle next occurs
		for k, n := range needles {
			if next[k] = -1; !t.mayHold(n.text) {
				next[k] = len(text)
			}
		}
		for from := 0; from < len(text); {
			for k, n := range needles {
				if next[k] >= from {
					continue
				}
				next[k] = len(text)
				if at := n.index(text[from:]); at >= 0 {
					next[k] = from + at
				}
			}
			at := slices.Min(next)
			if at == len(text) {
				return
			}
			start := from + strings.LastIndexByte(text[from:at], '\n') + 1
			line, _, _ := strings.Cut(text[start:], "\n")
			if m.locate(line) >= 0 && !yield(start, line) {
				return
			}
			from = start + len(line) + 1
		}
	}
}

// locate returns the offset of the first match in line, or -1.
func (m *matcher) locate(line string) int {
	if m.re == nil {
		return m.locateLiteral(line)
	}
	for _, needles := range m.required[min(1, len(m.required)):] {
		if !slices.ContainsFunc(needles, func(n needle) bool { return n.index(line) >= 0 }) {
			return -1
		}
	}
	count := 1
	if m.word {
		count = -1
	}
	for _, span := range m.re.FindAllStringIndex(line, count) {
		if m.fits(line, span[0], span[1]) {
			return span[0]
		}
	}
	return -1
}

func (m *matcher) locateLiteral(line string) int {
	n := m.required[0][0]
	for start := 0; ; start++ {
		skip := n.index(line[start:])
		if skip < 0 {
			return -1
		}
		if start += skip; m.fits(line, start, start+len(n.text)) {
			return start
		}
	}
}

func (m *matcher) fits(line string, start, end int) bool {
	return !m.word || !insideWord(line, start) && !insideWord(line, end)
}

func insideWord(line string, at int) bool {
	return at > 0 && at < len(line) && isWordByte(line[at-1]) && isWordByte(line[at])
}
