package tree

import (
	"regexp"
	"strings"
)

var (
	opener        = regexp.MustCompile(`\{\{-?\s*/\*|\{[{%]`)
	controlAction = regexp.MustCompile(`^(?:\{%|\{\{-?\s*(?:/\*|\$[\w.]+\s*:?=|(?:if|else|end|range|with|define)\b))`)
	inlineElse    = regexp.MustCompile(`\{\{-?\s*else\s*-?\}\}.*?\{\{-?\s*end\s*-?\}\}`)
	condition     = regexp.MustCompile(`^\s*\{\{-?\s*if\s`)
)

// Untemplate makes a Helm or Jinja template readable as YAML, keeping its line numbers. A value that
// an action gives becomes Unknown. The text of every branch stays, but for an else within one line.
func Untemplate(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if strings.Contains(line, "else") {
			lines[i] = inlineElse.ReplaceAllString(line, "")
		}
		if key, ok := strings.CutSuffix(line, ": true"); ok && i > 0 && isSwitch(lines[i-1], strings.TrimSpace(key)) {
			lines[i] = key + ": " + Unknown
		}
	}
	lines = strings.Split(replaceActions(strings.Join(lines, "\n")), "\n")
	for i, line := range lines {
		if strings.TrimSpace(strings.ReplaceAll(line, Unknown, "")) == "" {
			lines[i] = ""
		}
	}
	return strings.Join(lines, "\n")
}

// isSwitch recognises `{{ if .Values.hostPID }}` above `hostPID: true`, which only passes a setting on.
func isSwitch(above, key string) bool {
	return condition.MatchString(above) && strings.Contains(strings.ToLower(above), "."+strings.ToLower(key))
}

func replaceActions(text string) string {
	var b strings.Builder
	for {
		at := opener.FindStringIndex(text)
		if at == nil {
			return b.String() + text
		}
		closers := map[byte][]string{'{': {"}}"}, '%': {"%}"}, '*': {"*/", "}}"}}[text[at[1]-1]]
		rest := text[at[1]:]
		for _, closer := range closers {
			var closed bool
			if _, rest, closed = strings.Cut(rest, closer); !closed {
				return b.String() + text
			}
		}
		action := text[at[0] : len(text)-len(rest)]
		b.WriteString(text[:at[0]])
		// What nindent gives starts on the next line, where it is left out unless it is a key.
		if !controlAction.MatchString(action) && (!strings.Contains(action, "nindent") || strings.HasPrefix(rest, ":")) {
			b.WriteString(Unknown)
		} else if strings.HasSuffix(action, "-}}") {
			rest = strings.TrimLeft(rest, " ")
		}
		b.WriteString(strings.Repeat("\n", strings.Count(action, "\n")))
		text = rest
	}
}
