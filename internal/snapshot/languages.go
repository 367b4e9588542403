package snapshot

import (
	"regexp"
	"strings"
	"sync"
)

// language says how to outline the files of one family.
type language struct {
	comments []string // what starts a comment that runs to the end of the line
	quotes   []string // longest first; all but " and ' may span lines
	indented bool     // a body ends where the indentation does, not at a brace
	rules    []rule
}

// rule recognises a declaration from the start of its line. Group 1 is the name.
type rule struct {
	kind    string
	pattern *regexp.Regexp
	// bare marks a declaration with no keyword. It looks like a call, so it needs a body, and
	// cannot be inside a function.
	bare bool
	// outer marks one that counts only outside every other symbol.
	outer bool
}

var languages = sync.OnceValue(func() map[string]*language {
	const (
		modifiers = `(?:(?:[a-z]+|pub\([a-z ]+\)|@\w+|\[\w+\])\s+)*`
		name      = `([\pL_$][\pL\w$]*)`
		generics  = `(?:<[^()]*>)?`
	)
	declare := func(kind, pattern string) rule { return rule{kind: kind, pattern: regexp.MustCompile(`^` + pattern)} }
	bare := func(pattern string) rule {
		r := declare(symbolFunction, pattern)
		r.bare = true
		return r
	}
	variable := func(pattern string) rule {
		r := declare(symbolVariable, pattern)
		r.outer = true
		return r
	}
	types := func(keywords string) rule {
		return declare(symbolType, modifiers+`(?:`+keywords+`)\s+`+name+`\s*(?:$|[{:<(=]|(?:extends|implements|final|where|permits|with)\b)`)
	}
	constant := variable(`([A-Z][A-Z0-9_]+)\s*(?::[^=]+)?=[^=]`)
	slashes, plain, triple := []string{"//"}, []string{`"`, `'`}, []string{`"""`, `'''`, `"`, `'`}
	families := map[string]*language{
		".py .pyi .pyw": {[]string{"#"}, triple, true, []rule{
			declare(symbolFunction, `(?:async\s+)?def\s+`+name), declare(symbolType, `class\s+`+name), constant,
		}},
		".rb .rake": {[]string{"#"}, plain, true, []rule{
			declare(symbolFunction, modifiers+`def\s+(?:self\.)?(\w+[?!]?)`),
			declare(symbolType, `(?:class|module)\s+([A-Z][\w:]*)`), constant,
		}},
		".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte": {slashes, []string{"`", `"`, `'`}, false, []rule{
			types("class|interface|enum|type"),
			declare(symbolFunction, modifiers+`function\b[\s*]*`+name),
			declare(symbolFunction, modifiers+`(?:[\w$]+\.)*`+name+`\s*(?::[^=(]+=|[=:])\s*(?:async\s*)?(?:function\b|`+generics+`\([^()]*\)\s*(?::[^=]+)?=>|[\w$]+\s*=>)`),
			variable(`(?:export\s+)?(?:const|let|var)\s+` + name + `\s*[=:]`),
			bare(modifiers + `[*#]?` + name + generics + `\s*\(`),
		}},
		".java .cs .c .h .cc .cpp .cxx .hpp .hh .dart .groovy": {slashes, triple, false, []rule{
			types("class|interface|enum|struct|union|record"),
			declare(symbolVariable, `#\s*define\s+`+name),
			bare(`(?:[\w@<>\[\],.?:*&\s]*[\s*&>])?([\w~]+(?:::[\w~]+)*)` + generics + `\s*\(`),
		}},
		".php .phtml .inc": {[]string{"//", "#"}, plain, false, []rule{
			types("class|interface|trait|enum"), declare(symbolFunction, `(?:<\?php\s+)?`+modifiers+`function\s+&?`+name),
		}},
		".rs": {slashes, []string{`"`}, false, []rule{
			declare(symbolFunction, modifiers+`fn\s+`+name),
			declare(symbolType, modifiers+`(?:struct|enum|trait|union|type)\s+`+name),
			declare(symbolType, modifiers+`impl\b(?:.*\sfor\s|<.*?>\s|\s)\s*(?:\w+::)*`+name),
			variable(modifiers + `(?:const|static)\s+` + name + `\s*:`),
		}},
		".kt .kts .scala .swift": {slashes, triple, false, []rule{
			declare(symbolFunction, modifiers+`(?:fun|def|func)\s+`+generics+`\s*(?:[\w<>?]+\.)*`+name),
			declare(symbolType, modifiers+`(?:class|interface|object|trait|struct|enum|protocol|extension)\s+`+name),
		}},
	}
	byExt := map[string]*language{}
	for exts, lang := range families {
		for ext := range strings.FieldsSeq(exts) {
			byExt[ext] = lang
		}
	}
	return byExt
})

// statements are words that open something which looks like a declaration with no keyword.
var statements = wordSet(`if else for foreach while switch catch return throw new await yield do try using lock
	synchronized function async super sizeof typeof with case fixed`)
