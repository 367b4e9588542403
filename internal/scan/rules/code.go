package rules

import (
	"path"
	"slices"
	"strings"
)

// syntax is as much of a language as it takes to tell code from comments and strings.
type syntax struct {
	lineComments []string
	blockComment bool
	// quotes end with their line at the latest, and longQuotes need not.
	quotes     string
	longQuotes []string
}

var languages = map[string]syntax{
	"csharp":     {[]string{"//"}, true, `"'`, []string{`"""`}},
	"go":         {[]string{"//"}, true, `"'`, []string{"`"}},
	"java":       {[]string{"//"}, true, `"'`, []string{`"""`}},
	"javascript": {[]string{"//"}, true, `"'`, []string{"`"}},
	"php":        {[]string{"//", "#"}, true, `"'`, nil},
	"python":     {[]string{"#"}, false, `"'`, []string{`"""`, "'''"}},
	"ruby":       {[]string{"#"}, false, `"'`, nil},
	"rust":       {[]string{"//"}, true, `"`, nil},
	"settings":   {[]string{"#"}, false, "", nil},
	"shell":      {[]string{"#"}, false, `"'`, nil},
}

func languageOf(file string) string {
	name := plainName(file)
	switch path.Ext(name) {
	case ".cs":
		return "csharp"
	case ".go":
		return "go"
	case ".java", ".kt", ".scala", ".groovy":
		return "java"
	case ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts":
		return "javascript"
	case ".php":
		return "php"
	case ".py":
		return "python"
	case ".rb":
		return "ruby"
	case ".rs":
		return "rust"
	case ".yml", ".yaml", ".toml", ".ini", ".cfg", ".properties", ".env":
		return "settings"
	case ".sh", ".bash":
		return "shell"
	}
	if strings.HasPrefix(name, ".env.") {
		return "settings"
	}
	return ""
}

// maxLine passes over minified code, where a line number tells nobody anything.
const maxLine = 2000

// matchLines costs most files only a search for keywords: they are lexed once a pattern has matched.
func matchLines(checks []check, lang syntax, text string) (found []Match) {
	lower := lowerASCII(text)
	var lexed *source
	for _, c := range checks {
		for _, word := range c.Keywords {
			for from := 0; from < len(text); {
				at := strings.Index(lower[from:], word)
				if at < 0 {
					break
				}
				start, end := strings.LastIndexByte(text[:from+at], '\n')+1, lineEnd(text, from+at)
				if from = end + 1; end-start > maxLine || !c.pattern.MatchString(text[start:end]) {
					continue
				}
				if lexed == nil {
					lexed = lang.lex(text)
				}
				if lexed.matches(c.Matcher, start, end) {
					line, _ := slices.BinarySearch(lexed.breaks, start)
					found = append(found, Match{Rule: c.rule, Line: line + 1})
				}
			}
		}
	}
	return found
}

// lowerASCII keeps every byte where it is, which strings.ToLower does not.
func lowerASCII(text string) string {
	b := []byte(text)
	for i, c := range b {
		if c-'A' < 26 {
			b[i] = c + 'a' - 'A'
		}
	}
	return string(b)
}

func lineEnd(text string, from int) int {
	if n := strings.IndexByte(text[from:], '\n'); n >= 0 {
		return from + n
	}
	return len(text)
}

// source is a file with its comments blanked.
type source struct {
	code []byte
	// quoted marks the bytes of each string after its opening quote.
	quoted []bool
	breaks []int
}

func (s *source) matches(m *Matcher, start, end int) bool {
	inCode := slices.ContainsFunc(m.pattern.FindAllIndex(s.code[start:end], -1), func(at []int) bool {
		return at[0] < at[1] && !s.quoted[start+at[0]]
	})
	if !inCode || m.unless == nil {
		return inCode
	}
	end = min(len(s.code), start+3*maxLine)
	if line, _ := slices.BinarySearch(s.breaks, start); line+2 < len(s.breaks) {
		end = min(end, s.breaks[line+2])
	}
	return !m.unless.Match(s.code[start:end])
}

func (lang syntax) lex(text string) *source {
	s := &source{code: []byte(text), quoted: make([]bool, len(text))}
	for i := 0; i < len(text); {
		end, comment := lang.span(text, i)
		for j := i; j < end; j++ {
			if text[j] == '\n' {
				s.breaks = append(s.breaks, j)
			} else if comment {
				s.code[j] = ' '
			}
			s.quoted[j] = !comment && j > i
		}
		i = end
	}
	return s
}

// span returns the end of the comment, string or single byte at i.
func (lang syntax) span(text string, i int) (end int, comment bool) {
	rest := text[i:]
	for _, mark := range lang.lineComments {
		// A # inside a word, as in $# or a URL, starts no comment.
		if strings.HasPrefix(rest, mark) && (mark != "#" || i == 0 || text[i-1] <= ' ') {
			return lineEnd(text, i), true
		}
	}
	if lang.blockComment && strings.HasPrefix(rest, "/*") {
		return after(text, i+2, "*/"), true
	}
	for _, quote := range lang.longQuotes {
		if strings.HasPrefix(rest, quote) {
			return after(text, i+len(quote), quote), false
		}
	}
	if rest[0] == '\\' { // as in the regular expression /\/*/
		return min(i+2, len(text)), false
	}
	if strings.IndexByte(lang.quotes, rest[0]) < 0 {
		return i + 1, false
	}
	for end = i + 1; end < len(text) && text[end] != rest[0] && text[end] != '\n'; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	return min(end+1, len(text)), false
}

func after(text string, from int, mark string) int {
	if n := strings.Index(text[from:], mark); n >= 0 {
		return from + n + len(mark)
	}
	return len(text)
}
