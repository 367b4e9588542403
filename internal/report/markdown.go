package report

import (
	_ "embed"
	"regexp"
	"strings"
	"text/template"
	"unicode"

	"github.com/auditfleet/auditfleet/internal/contract"
)

//go:embed page.md.tmpl
var markdownText string

var markdownTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
	"inline": func(l line) string { return inline(l, false) },
	"cell":   func(l line) string { return inline(l, true) },
	"fenced": fenced,
	"next":   func(i int) int { return i + 1 },
}).Parse(markdownText))

func (d document) markdown() string {
	var b strings.Builder
	if err := markdownTemplate.Execute(&b, d); err != nil {
		panic(err) // the template is ours, and a strings.Builder never fails
	}
	return strings.TrimSpace(b.String()) + "\n"
}

// blockStart matches a beginning that would make a heading, quote, list, rule, definition or command.
var blockStart = regexp.MustCompile(`^(?:[-+*#>=|:/\[~]|\d+[.)](?: |$))`)

func inline(l line, inCell bool) string {
	var b strings.Builder
	for _, s := range l {
		switch s.Style {
		case "code":
			b.WriteString(codeSpan(s.Text, inCell))
		case "strong":
			b.WriteString("**" + s.Text + "**")
		default:
			b.WriteString(escape(s.Text, inCell))
		}
	}
	out := strings.TrimSpace(b.String())
	if start := strings.TrimSpace(blockStart.FindString(out)); start != "" && !inCell && l[0].Style != "strong" {
		return out[:len(start)-1] + `\` + out[len(start)-1:]
	}
	return out
}

var entity = regexp.MustCompile(`^&#?\w{1,32};`)

// escape defuses only the characters that could be markup where they stand, so that the file still
// reads well as plain text.
func escape(s string, inCell bool) string {
	runes := []rune(s)
	at := func(i int) rune {
		if i < 0 || i >= len(runes) {
			return 0
		}
		return runes[i]
	}
	word := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	math := strings.Count(s, "$") > 1
	var b strings.Builder
	for i, r := range runes {
		before, after := at(i-1), at(i+1)
		switch {
		case r == '<' && after != ' ' && after != '=':
			b.WriteString("&lt;")
		case r == '`':
			b.WriteString("&#96;")
		case r == '&' && entity.MatchString(string(runes[i:min(i+36, len(runes))])):
			b.WriteString("&amp;")
		case r == '\\', r == '(' && before == ']', r == '|' && inCell, r == '$' && math,
			(r == '*' || r == '~') && (before != ' ' || after != ' '),
			r == '_' && (!word(before) || !word(after)):
			b.WriteString(`\` + string(r))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// ticks returns a run of backticks longer than any in s.
func ticks(s string, least int) string {
	run := 0
	for _, r := range s {
		if run++; r != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// cellPipes keeps a pipe inside its cell. Viewers disagree on one that follows a backslash.
var cellPipes = strings.NewReplacer(`\|`, `\ \|`, `|`, `\|`)

func codeSpan(s string, inCell bool) string {
	if inCell {
		s = cellPipes.Replace(s)
	}
	if !strings.Contains(s, "`") {
		return "`" + s + "`"
	}
	// Three backticks at the start of a line open no fence here, because the line has more of them.
	mark := ticks(s, 1)
	return mark + " " + s + " " + mark
}

func fenced(s string) string {
	mark := ticks(s, 3)
	return mark + "text\n" + s + "\n" + mark
}

const (
	noArchitecture     = "# Architecture\n\nThis run has no reconnaissance summary.\n"
	quotedArchitecture = "# Architecture\n\nThe summary has links or markup, so it is shown as plain text.\n\n"
)

// active matches whatever could make Markdown load, link, draw or notify anything.
var active = regexp.MustCompile("(?i)<[a-z/!?]|\\][(:]|://|www\\.|@\\w|&#|(?:```|~~~) *[a-z]")

// Architecture renders architecture.md. A model wrote it, so it is fenced if anything in it is active.
func Architecture(run *contract.Run) []byte {
	s := cleanLines(run.Architecture)
	switch {
	case !contract.IsText(s):
		s = noArchitecture
	case active.MatchString(s):
		s = quotedArchitecture + fenced(s) + "\n"
	}
	return []byte(s)
}

// ArchitectureText is the inverse of Architecture.
func ArchitectureText(file []byte) string {
	s, quoted := strings.CutPrefix(string(file), quotedArchitecture)
	if s == noArchitecture {
		return ""
	}
	if mark, body, ok := strings.Cut(s, "text\n"); quoted && ok {
		return strings.TrimSuffix(body, "\n"+mark+"\n")
	}
	return s
}
