package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// span is a run of text in one style: "" for plain, "code" or "strong".
type span struct{ Style, Text string }

// line is inline content. It holds no control character.
type line []span

func text(s string) line                    { return line{}.text(s) }
func textf(format string, args ...any) line { return text(fmt.Sprintf(format, args...)) }
func code(s string) line                    { return line{}.code(s) }

// label starts a line with a bold name. Names are our own words, never a run's.
func label(name string) line { return line{{"strong", name}, {"", " "}} }

// literal matches what prose shows as code: what its writer put in backticks, and each word that a
// Markdown viewer would turn into a link, a mention or a reference to an issue.
var literal = regexp.MustCompile("`[^`]+`|(?i)[^\\s`]*(?:://|www\\.|@|[#!]\\d|\\bGH-\\d)[^\\s`]*")

func (l line) text(s string) line {
	l, s = slices.Clone(l), contract.Plain(s)
	done := 0
	for _, m := range literal.FindAllStringIndex(s, -1) {
		l = l.add("", s[done:m[0]])
		word := s[m[0]:m[1]]
		if word[0] == '`' {
			l = l.add("code", strings.Trim(word, "`"))
		} else {
			bare := strings.TrimRight(word, ",;")
			l = l.add("code", bare).add("", word[len(bare):])
		}
		done = m[1]
	}
	return l.add("", s[done:])
}

func (l line) code(s string) line { return slices.Clone(l).add("code", contract.Plain(s)) }

// add changes l. It joins neighbors of one style, so that escaping sees them together.
func (l line) add(style, s string) line {
	if s == "" {
		return l
	}
	if last := len(l) - 1; last >= 0 && l[last].Style == style {
		l[last].Text += s
		return l
	}
	return append(l, span{style, s})
}

// String is the line with no markup.
func (l line) String() string {
	var b strings.Builder
	for _, s := range l {
		b.WriteString(s.Text)
	}
	return b.String()
}

// block is one element of a page. Kind names its template.
type block struct {
	Kind string
	// Tone is the style of a notice or card.
	Tone  string
	Line  line
	Items []line
	Head  []string
	Rows  [][]line
	Code  string
	Body  document
}

type document []block

func (d *document) add(b block)      { *d = append(*d, b) }
func (d *document) title(l line)     { d.add(block{Kind: "title", Line: l}) }
func (d *document) section(s string) { d.add(block{Kind: "section", Line: text(s)}) }
func (d *document) heading(s string) { d.add(block{Kind: "heading", Line: text(s)}) }
func (d *document) para(l line)      { d.add(block{Kind: "para", Line: l}) }
func (d *document) code(s string)    { d.add(block{Kind: "code", Code: cleanLines(s)}) }

// prose adds a paragraph for each line of s, the first after the name. Empty text adds nothing.
func (d *document) prose(name, s string) {
	var start line
	if name != "" {
		start = label(name)
	}
	for p := range strings.Lines(s) {
		if contract.IsText(strings.ToValidUTF8(p, "?")) {
			d.para(start.text(strings.TrimSpace(p)))
			start = nil
		}
	}
}

// list adds a "bullets" or "steps" list, after its introduction if it has one. An empty list adds nothing.
func (d *document) list(kind string, intro line, items []line) {
	if len(items) == 0 {
		return
	}
	if intro != nil {
		d.para(intro)
	}
	d.add(block{Kind: kind, Items: items})
}

func (d *document) table(rows [][]line, head ...string) {
	if len(rows) > 0 {
		d.add(block{Kind: "table", Head: head, Rows: rows})
	}
}

// more says how many of total items a cap has left out, and where they are.
func (d *document) more(total, limit int, file string) {
	if total > limit {
		d.para(moreLine(total-limit, file))
	}
}

func moreLine(n int, file string) line { return textf("… and %d more in `%s`.", n, file) }

// each maps items.
func each[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

func first[T any](items []T, limit int) []T { return items[:min(limit, len(items))] }

// capped gives a line for each of the first items of details.json, and one that counts the rest.
func capped[T any](items []T, limit int, f func(T) line) []line {
	lines := each(first(items, limit), f)
	if len(items) > limit {
		lines = append(lines, moreLine(len(items)-limit, contract.DetailsFile))
	}
	return lines
}

// cleanLines is contract.Plain for text whose line feeds and tabs matter.
func cleanLines(s string) string {
	lines := strings.Split(strings.ReplaceAll(s, "\r\n", "\n"), "\n")
	for i, l := range lines {
		lines[i] = strings.Join(each(strings.Split(l, "\t"), contract.Plain), "\t")
	}
	return strings.Join(lines, "\n")
}
