package web

import (
	"path"
	"strings"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/auditfleet/auditfleet/internal/fleet"
)

// sourceLine is a highlighted line. Its tokens are plain text, which the template escapes.
type sourceLine struct {
	Number int
	// Anchor is set on the one line that a page scrolls to.
	Cited, Anchor bool
	Tokens        []sourceToken
}

type sourceToken struct{ Class, Text string }

// highlighter remembers each file name's lexer, because finding one tries every language's patterns.
type highlighter struct {
	lexers *lru.Cache[string, chroma.Lexer]
}

func newHighlighter() highlighter {
	cache, _ := lru.New[string, chroma.Lexer](1024) // fails only for a size below 1
	return highlighter{cache}
}

func (h highlighter) lexer(file string) chroma.Lexer {
	name := path.Base(file)
	lexer, known := h.lexers.Get(name)
	if !known {
		if lexer = lexers.Match(name); lexer == nil {
			lexer = lexers.Fallback
		}
		h.lexers.Add(name, lexer)
	}
	return lexer
}

// lines highlights an excerpt line by line. An excerpt may begin inside a comment or a string, and
// a lexer that was led astray by that would colour code as if it were none.
func (h highlighter) lines(excerpt fleet.Excerpt, cited int) ([]sourceLine, error) {
	lexer := chroma.Coalesce(h.lexer(excerpt.File))
	lines := make([]sourceLine, len(excerpt.Lines))
	for i, text := range excerpt.Lines {
		tokens, err := chroma.Tokenise(lexer, nil, text+"\n")
		if err != nil {
			return nil, err
		}
		lines[i] = sourceLine{Number: excerpt.First + i, Cited: excerpt.First+i == cited}
		for _, token := range tokens {
			lines[i].Tokens = append(lines[i].Tokens, sourceToken{tokenClass(token.Type), strings.ReplaceAll(token.Value, "\n", "")})
		}
	}
	return lines, nil
}

func tokenClass(t chroma.TokenType) string {
	switch t.Category() {
	case chroma.Keyword, chroma.Comment:
		t = t.Category()
	case chroma.Literal:
		t = t.SubCategory()
	}
	return chroma.StandardTypes[t]
}
