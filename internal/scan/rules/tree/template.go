package tree

import (
	"regexp"
	"strings"
)

var (
	action = regexp.MustCompile(`(?s)\{\{-?\s*/\*.*?\*/\s*-?\}\}|\{\{.*?\}\}+(?::| *)|\{%.*?%\}`)
	// A silent action gives no text on its own line.
	silentAction = regexp.MustCompile(`^(?:\{%|\{\{-?\s*(?:/\*|\$[\w.]+\s*:?=|(?:if|else|end|range|with|define)\b))|\bnindent\b.*[^:]$`)
	inlineElse   = regexp.MustCompile(`\{\{-?\s*else\s*-?\}\}.*?\{\{-?\s*end\s*-?\}\}`)
	condition    = regexp.MustCompile(`^\s*\{\{-?\s*if\s`)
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
	lines = strings.Split(action.ReplaceAllStringFunc(strings.Join(lines, "\n"), replaceAction), "\n")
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

func replaceAction(a string) string {
	end := strings.LastIndexByte(a, '}') + 1
	rest := strings.Repeat("\n", strings.Count(a, "\n")) + a[end:]
	if !silentAction.MatchString(a) {
		return Unknown + rest
	}
	if strings.HasSuffix(a[:end], "-}}") {
		return strings.TrimRight(rest, " ")
	}
	return rest
}
