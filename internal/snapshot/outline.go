package snapshot

import (
	"slices"
	"strings"
)

const (
	maxDeclarationBytes = 300 // of a line, enough to reach the name
	maxHeaderLines      = 40  // from a name to its body
	maxNesting          = 16  // deeper symbols are left to the one around them
)

// outline finds declarations line by line, in text whose comments and strings are blanked.
func (l *language) outline(text string) []Symbol {
	lines := strings.Split(l.blank(text), "\n")
	var symbols, open []Symbol
	for i, line := range lines {
		open = slices.DeleteFunc(open, func(s Symbol) bool { return s.EndLine <= i })
		line = strings.TrimSpace(line)
		if len(line) < 4 || len(open) >= maxNesting {
			continue
		}
		symbol, ok := l.declaration(line[:min(len(line), maxDeclarationBytes)], lines, i, open)
		if !ok {
			continue
		}
		if n := len(open); n > 0 && open[n-1].Kind == symbolType {
			symbol.Name = open[n-1].Name + "." + symbol.Name
		}
		if symbol.Kind == symbolFunction && strings.Contains(symbol.Name, ".") {
			symbol.Kind = symbolMethod
		}
		symbols, open = append(symbols, symbol), append(open, symbol)
	}
	return symbols
}

// declaration reads the symbol that starts at lines[i], inside the symbols that are open.
func (l *language) declaration(line string, lines []string, i int, open []Symbol) (Symbol, bool) {
	inFunction := slices.ContainsFunc(open, func(s Symbol) bool { return s.Kind == symbolFunction || s.Kind == symbolMethod })
	if n := len(open); n > 0 && open[n-1].Kind == symbolType {
		inFunction = false
	}
	for _, r := range l.rules {
		if r.bare && inFunction || r.outer && (len(open) > 0 || indentation(lines[i]) > 0) {
			continue
		}
		groups := r.pattern.FindStringSubmatch(line)
		if groups == nil {
			continue
		}
		first, _, _ := strings.Cut(line, " ")
		if r.bare && (statements[groups[1]] || statements[first] && first != "async" && first != "synchronized") {
			continue
		}
		end, hasBody := l.extent(lines, i)
		if r.bare && !hasBody {
			continue
		}
		name := strings.Clone(strings.ReplaceAll(groups[1], "::", "."))
		return Symbol{name, r.kind, i + 1, end + 1}, true
	}
	return Symbol{}, false
}

// extent returns the index of the last line of the declaration at lines[i].
func (l *language) extent(lines []string, i int) (end int, hasBody bool) {
	if l.indented {
		return indentedEnd(lines, i), true
	}
	depth := 0
	for j := i; j < len(lines) && (hasBody || j < i+maxHeaderLines); j++ {
		for _, b := range []byte(lines[j]) {
			switch b {
			case '{', '(', '[':
				hasBody = hasBody || b == '{' && depth == 0
				depth++
			case '}', ')', ']':
				depth--
			}
		}
		if depth <= 0 && (hasBody || !continues(lines, j)) {
			return j, hasBody || j == i && strings.Contains(lines[j], ") =>")
		}
	}
	if hasBody {
		return len(lines) - 1, true
	}
	return i, false
}

// continues reports whether a declaration with no body so far goes on after lines[j].
func continues(lines []string, j int) bool {
	line := strings.TrimSpace(lines[j])
	if line == "" || j+1 == len(lines) || strings.HasSuffix(line, ";") {
		return false
	}
	next := strings.TrimSpace(lines[j+1])
	return strings.ContainsAny(line[len(line)-1:], `=>:\`) || strings.HasPrefix(next, "where") ||
		strings.HasPrefix(next, "{") || next != "" && indentation(lines[j+1]) > indentation(lines[j])
}

func indentedEnd(lines []string, i int) int {
	end, indent := i, indentation(lines[i])
	for j := i + 1; j < len(lines); j++ {
		line := strings.TrimSpace(lines[j])
		if line == "" {
			continue
		}
		if depth := indentation(lines[j]); depth <= indent {
			word, _, _ := strings.Cut(line, " ")
			if word == "end" && depth == indent && end > i {
				return j
			}
			if !strings.ContainsAny(line[:1], ")]}") && word != "rescue" && word != "ensure" {
				break
			}
		}
		end = j
	}
	return end
}

func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// blank replaces comments and strings by spaces, keeping line breaks.
func (l *language) blank(text string) string {
	out := []byte(text)
	for i := 0; i < len(text); {
		length := 0
		if strings.IndexByte("/#\"'`", text[i]) >= 0 {
			length = l.opaque(text[i:])
		}
		for j := i; j < i+length; j++ {
			if out[j] != '\n' {
				out[j] = ' '
			}
		}
		i += max(length, 1)
	}
	return string(out)
}

// opaque returns the length of the comment or string that text starts with, or 0.
func (l *language) opaque(text string) int {
	starts := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	if slices.ContainsFunc(l.comments, starts) {
		line, _, _ := strings.Cut(text, "\n")
		return len(line)
	}
	if !l.indented && starts("/*") {
		body, _, _ := strings.Cut(text[2:], "*/")
		return min(len(body)+4, len(text))
	}
	if len(text) >= 3 && text[0] == '\'' && text[2] == '\'' && text[1] != '\'' && text[1] != '\\' {
		return 3 // a character, also where a lone apostrophe opens no string
	}
	k := slices.IndexFunc(l.quotes, starts)
	if k < 0 {
		return 0
	}
	quote := l.quotes[k]
	for i := len(quote); i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case strings.HasPrefix(text[i:], quote):
			return i + len(quote)
		case text[i] == '\n' && (quote == `"` || quote == `'`):
			if i > maxDeclarationBytes {
				return i // so that a long line is not read again for each of its quotes
			}
			return 0 // an apostrophe, or part of a regular expression
		}
	}
	return len(text)
}
