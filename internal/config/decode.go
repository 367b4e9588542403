package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	// maxValues is several times what the largest file holds without aliases.
	maxValues = 2_000_000
	// maxDepth is far deeper than any key lies, so only an alias to itself reaches it.
	maxDepth = 32
)

// decoder fills a Fleet from the parser's tree. The library's own decoder
// would stop at the first fault, forget the lines that later checks need, quote
// lines that may hold a secret, and turn the branch 1.10 into "1.1".
type decoder struct {
	*loader
	anchors       map[string]ast.Node
	values, depth int
}

var indentingTab = regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`)

func (l *loader) decode(text string, f *Fleet) {
	if strings.TrimSpace(text) == "" { // as a failed save leaves it; a reload would drop every sweep and quota
		l.failAt(0, "", "the file is empty: for the defaults, write {} in it")
		return
	}
	tokens := lexer.Tokenize(text)
	if line := tooDeep(tokens); line > 0 {
		l.failAt(line, "", "the values are nested more than %d deep: look for a bracket that is not closed", maxDepth)
		return
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		l.syntaxError(text, err)
		return
	}
	docs := slices.DeleteFunc(file.Docs, func(d *ast.DocumentNode) bool {
		return d.Body == nil || d.Body.Type() == ast.DirectiveType || d.Body.Type() == ast.NullType
	})
	if len(docs) > 1 {
		l.failAt(lineOf(docs[1].Body), "", "a second YAML document starts here: remove the --- above it")
	}
	if len(docs) != 1 {
		return
	}
	d := &decoder{loader: l, anchors: map[string]ast.Node{}}
	d.value("", docs[0].Body, reflect.ValueOf(f).Elem())
	if f.Format > Format {
		l.faults = nil // they are probably keys that the newer format has
		l.fail("format", "the file has format %d, and this build reads up to %d: upgrade it", f.Format, Format)
	}
}

// tooDeep returns the line on which brackets or a run of hyphens pass maxDepth,
// or zero. The parser's memory grows with the square of the depth.
func tooDeep(tokens token.Tokens) int {
	brackets, hyphens := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType:
			hyphens++
		default:
			hyphens = 0
		}
		if brackets+hyphens > maxDepth {
			return t.Position.Line
		}
	}
	return 0
}

func (l *loader) syntaxError(text string, err error) {
	line, cause := 0, "this is not YAML"
	if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
		line, cause = e.GetToken().Position.Line, e.GetMessage()
	}
	if at := indentingTab.FindStringIndex(text); at != nil {
		if tabLine := 1 + strings.Count(text[:at[0]], "\n"); tabLine <= line+1 {
			line, cause = tabLine, "this line is indented with a tab, which YAML forbids: use spaces"
		}
	}
	if strings.Contains(cause, "already defined") {
		cause = "duplicate key: " + cause
	}
	l.failAt(line, "", "%s", cause)
}

func lineOf(n ast.Node) int { return n.GetToken().Position.Line }

// resolve looks through anchors, aliases and tags. It returns nil after a fault.
func (d *decoder) resolve(key string, n ast.Node) ast.Node {
	switch n := n.(type) {
	case *ast.AnchorNode:
		target := d.resolve(key, n.Value)
		d.anchors[n.Name.GetToken().Value] = target
		return target
	case *ast.AliasNode:
		target, ok := d.anchors[n.Value.GetToken().Value]
		if !ok {
			d.failAt(lineOf(n), key, "a value that starts with * is an alias, and this one has no anchor: if it is a glob, put it in quotes")
		}
		return target
	case *ast.TagNode:
		if !strings.HasPrefix(n.Start.Value, "!!") {
			d.failAt(lineOf(n), key, "a value that starts with ! is a YAML tag, and none is known: put it in quotes")
			return nil
		}
		return d.resolve(key, n.Value)
	}
	return n
}

// enter accounts for one more value, and reports whether decoding may go on.
func (d *decoder) enter(key string) bool {
	if d.values++; d.values > maxValues || d.depth >= maxDepth {
		if len(d.faults) == 0 {
			d.fail(key, "the aliases expand too far: write the values out")
		}
		d.values = maxValues
		return false
	}
	if len(d.faults) > maxErrors {
		return false
	}
	d.depth++
	return true
}

func (d *decoder) leave() { d.depth-- }

func (d *decoder) value(key string, n ast.Node, v reflect.Value) {
	if !d.enter(key) {
		return
	}
	defer d.leave()
	if n = d.resolve(key, n); n == nil {
		return
	}
	if n.Type() == ast.NullType {
		// A section whose entries are commented out is empty. A forgotten value is a fault.
		if k := v.Kind(); k != reflect.Struct && k != reflect.Map && k != reflect.Slice {
			d.fail(key, "has no value: give one, or remove it")
		}
		return
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch v.Kind() {
	case reflect.Struct, reflect.Map:
		d.mapping(key, n, v)
	case reflect.Slice:
		d.list(key, n, v)
	default:
		d.scalar(key, n, v)
	}
}

// itemsOf takes a single value as a list of one.
func itemsOf(n ast.Node) []ast.Node {
	if seq, ok := n.(*ast.SequenceNode); ok {
		return seq.Values
	}
	return []ast.Node{n}
}

func (d *decoder) list(key string, n ast.Node, v reflect.Value) {
	items := itemsOf(n)
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		d.lines[index(key, i)] = lineOf(item)
		d.value(index(key, i), item, v.Index(i))
	}
}

func index(key string, i int) string { return fmt.Sprintf("%s[%d]", key, i) }

func (d *decoder) mapping(key string, n ast.Node, v reflect.Value) {
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
	}
	d.entries(key, n, v, map[string]bool{})
}

// entries reads a mapping's own keys, and then those merged in with << that are not taken yet.
func (d *decoder) entries(key string, n ast.Node, v reflect.Value, taken map[string]bool) {
	m, ok := n.(*ast.MappingNode)
	if !ok {
		d.failAt(lineOf(n), key, "expected keys with values, as in \"key: value\", and found %s", describe(n))
		return
	}
	var merged []ast.Node
	for _, pair := range m.Values {
		if name := pair.Key.GetToken().Value; pair.Key.IsMergeKey() {
			merged = append(merged, itemsOf(pair.Value)...)
		} else if d.values++; !taken[name] {
			taken[name] = true
			d.entry(key, pair, v)
		}
	}
	for _, item := range merged {
		if item = d.resolve(key, item); item != nil && d.enter(key) {
			d.entries(key, item, v, taken)
			d.leave()
		}
	}
}

func (d *decoder) entry(parent string, pair *ast.MappingValueNode, v reflect.Value) {
	name := pair.Key.GetToken().Value
	key := strings.TrimPrefix(parent+"."+name, ".")
	d.lines[key] = lineOf(pair.Key)
	if v.Kind() == reflect.Map {
		item := reflect.New(v.Type().Elem()).Elem()
		d.value(key, pair.Value, item)
		v.SetMapIndex(reflect.ValueOf(name), item)
		return
	}
	fields := fieldsOf(v.Type())
	switch {
	case fields[name] != nil:
		d.value(key, pair.Value, v.FieldByIndex(fields[name]))
	case fields[name+"_env"] != nil:
		d.fail(key, "a secret does not belong in this file: put it in an environment variable, and give that variable's name as %s_env", name)
	case fields[name+"_file"] != nil:
		d.fail(key, "unknown key: put the value in a file, and give its path as %s_file", name)
	case strings.ContainsAny(name, ":="): // the rest of it may be a secret
		d.failAt(d.lines[key], parent, "write a colon and a space between a key and its value")
	default:
		d.fail(key, "unknown key: %s", Suggest(name, slices.Sorted(maps.Keys(fields))))
	}
}

// fieldsOf maps a struct's keys, which are its JSON names, to their fields.
func fieldsOf(t reflect.Type) map[string][]int {
	fields := map[string][]int{}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = f.Index
		}
	}
	return fields
}

func (d *decoder) scalar(key string, n ast.Node, v reflect.Value) {
	text := n.GetToken().Value
	switch n := n.(type) {
	case *ast.LiteralNode:
		text = n.Value.Value
	case *ast.MappingNode, *ast.SequenceNode:
		d.fail(key, "expected a single value, and found %s", describe(n))
		return
	}
	if err := setScalar(key, text, v); err != nil {
		d.fail(key, "%v", err)
	}
}

func describe(n ast.Node) string {
	switch n.Type() {
	case ast.MappingType:
		return "keys with values"
	case ast.SequenceType:
		return "a list"
	}
	return "a single value"
}
