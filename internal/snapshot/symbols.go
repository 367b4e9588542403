package snapshot

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"strings"
)

// Symbol is a definition in a file.
type Symbol struct {
	Name    string `json:"name"` // qualified by its type where it has one: Server.Close
	Kind    string `json:"kind"` // function, method, type or variable
	Line    int    `json:"line"`
	EndLine int    `json:"end_line"`
}

const (
	symbolFunction = "function"
	symbolMethod   = "method"
	symbolType     = "type"
	symbolVariable = "variable"
)

// Symbols returns a file's definitions in order of their first line; callers must not modify them.
// Go is parsed. Other languages are outlined from their layout, which misses unusual declarations.
func (s *Snapshot) Symbols(path string) []Symbol {
	i, ok := s.find(path)
	if !ok {
		return nil
	}
	return s.symbols(i)
}

func (s *Snapshot) symbols(i int) []Symbol {
	c := &s.contents[i]
	if cached := c.symbols.Load(); cached != nil {
		return *cached
	}
	var symbols []Symbol
	ext := strings.ToLower(path.Ext(s.Files[i].Path))
	if ext == ".go" {
		symbols = goSymbols(c.text)
	} else if lang := languages()[ext]; lang != nil && s.Files[i].Kind != KindMinified {
		symbols = lang.outline(c.text)
	}
	c.symbols.Store(&symbols)
	return symbols
}

// Enclosing returns the name of the innermost symbol that holds the line, or "".
func (s *Snapshot) Enclosing(path string, line int) string {
	name := ""
	for _, symbol := range s.Symbols(path) {
		if symbol.Line <= line && line <= symbol.EndLine {
			name = symbol.Name
		}
	}
	return name
}

// Definitions returns the first line of each symbol of this name, source before other kinds. The
// name may be qualified, as Server.Close or Server::close; a qualifier that names no type, such as a
// package or a variable, is dropped. It returns nil once ctx is done.
func (s *Snapshot) Definitions(ctx context.Context, name string) []Match {
	name = strings.NewReplacer("::", ".", "->", ".", "#", ".").Replace(strings.TrimSuffix(strings.TrimSpace(name), "()"))
	short := name[strings.LastIndexByte(name, '.')+1:]
	m, err := newMatcher(Query{Pattern: short, Word: true})
	if err != nil {
		return nil // no symbol has a name that cannot be searched for
	}
	files := s.candidates(m)
	defined := make([][]Symbol, len(s.Files))
	parallel(len(files), func(k int) {
		if i := files[k]; ctx.Err() == nil && s.mayDefine(m, i, short) {
			defined[i] = named(s.symbols(i), short)
		}
	})
	if ctx.Err() != nil {
		return nil
	}
	for _, wanted := range []string{name, short} {
		var matches []Match
		for i := range s.inKindOrder(files) {
			for _, symbol := range named(defined[i], wanted) {
				line, _ := s.Line(s.Files[i].Path, symbol.Line)
				matches = append(matches, Match{s.Files[i].Path, symbol.Line, clip(line, 0)})
			}
		}
		if matches != nil {
			return matches
		}
	}
	return nil
}

// mayDefine spares outlining the many files that mention a name only as a member, as in log.Printf.
func (s *Snapshot) mayDefine(m *matcher, i int, name string) bool {
	isGo := strings.HasSuffix(s.Files[i].Path, ".go")
	for _, line := range m.lines(s.contents[i].text, s.index()[i]) {
		if !isGo || strings.Count(line, name) > strings.Count(line, "."+name) {
			return true
		}
	}
	return false
}

func named(symbols []Symbol, name string) []Symbol {
	var found []Symbol
	for _, symbol := range symbols {
		if prefix, ok := strings.CutSuffix(symbol.Name, name); ok && (prefix == "" || strings.HasSuffix(prefix, ".")) {
			found = append(found, symbol)
		}
	}
	return found
}

func goSymbols(text string) []Symbol {
	fset := token.NewFileSet()
	// A file with syntax errors still yields the declarations that parsed.
	file, _ := parser.ParseFile(fset, "", text, parser.SkipObjectResolution)
	var symbols []Symbol
	add := func(name, kind string, node ast.Node) {
		// Positions are unadjusted, because a //line comment must not move a symbol.
		line, end := fset.PositionFor(node.Pos(), false).Line, fset.PositionFor(node.End(), false).Line
		symbols = append(symbols, Symbol{name, kind, line, max(line, end)})
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.File, *ast.GenDecl:
			return true
		case *ast.FuncDecl:
			if n.Recv == nil || len(n.Recv.List) == 0 {
				add(n.Name.Name, symbolFunction, n)
			} else {
				add(firstIdent(n.Recv.List[0].Type)+"."+n.Name.Name, symbolMethod, n)
			}
		case *ast.TypeSpec:
			add(n.Name.Name, symbolType, n)
		case *ast.ValueSpec:
			for _, name := range n.Names {
				add(name.Name, symbolVariable, n)
			}
		}
		return false
	})
	return symbols
}

func firstIdent(expr ast.Expr) string {
	for node := range ast.Preorder(expr) {
		if ident, ok := node.(*ast.Ident); ok {
			return ident.Name
		}
	}
	return ""
}
