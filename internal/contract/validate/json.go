package validate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// object is a JSON object. Rules read these rather than Go structs, whose decoding ignores letter
// case and trips over other people's extra fields. A missing or mistyped field reads as zero.
type object map[string]any

func asObject(v any) object { o, _ := v.(map[string]any); return o }

func (o object) has(key string) bool       { _, ok := o[key]; return ok }
func (o object) text(key string) string    { s, _ := o[key].(string); return s }
func (o object) number(key string) float64 { n, _ := o[key].(float64); return n }
func (o object) object(key string) object  { return asObject(o[key]) }
func (o object) list(key string) []any     { l, _ := o[key].([]any); return l }

func (o object) texts(key string) []string {
	out := make([]string, len(o.list(key)))
	for i, v := range o.list(key) {
		out[i], _ = v.(string)
	}
	return out
}

func (o object) objects(key string) []object {
	out := make([]object, len(o.list(key)))
	for i, v := range o.list(key) {
		out[i] = asObject(v)
	}
	return out
}

// escapes matches, in order, an escaped backslash, a surrogate pair, and half of one.
var escapes = regexp.MustCompile(`\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|u[dD][89a-fA-F]..)`)

// parse reads JSON, refusing what lenient readers would each understand differently. When limited,
// the contract's limits on arrays and objects apply to everything below the top level.
func parse(data []byte, limited bool) (any, error) {
	switch {
	case bytes.HasPrefix(data, []byte("\xEF\xBB\xBF")):
		return nil, errors.New("the file starts with a byte order mark: save it as UTF-8 without one")
	case !utf8.Valid(data):
		return nil, errors.New("the file is not UTF-8: save it as UTF-8")
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("the file is empty")
	}
	var syntax *json.SyntaxError
	if err := json.Unmarshal(data, new(json.RawMessage)); errors.As(err, &syntax) {
		return nil, fmt.Errorf("line %d: not valid JSON: %w", lineAt(data, syntax.Offset), err)
	}
	for _, m := range escapes.FindAllIndex(data, -1) {
		if m[1]-m[0] == len(`\ud800`) {
			return nil, fmt.Errorf("line %d: %s is a lone surrogate, which is not valid Unicode", lineAt(data, int64(m[0])), data[m[0]:m[1]])
		}
	}
	p := parser{json.NewDecoder(bytes.NewReader(data)), limited}
	v, err := p.value(1)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", lineAt(data, p.InputOffset()), err)
	}
	return v, nil
}

func lineAt(data []byte, offset int64) int {
	return 1 + bytes.Count(data[:min(offset, int64(len(data)))], []byte{'\n'})
}

type parser struct {
	*json.Decoder
	limited bool
}

func (p parser) value(depth int) (any, error) {
	token, err := p.Token()
	delim, nested := token.(json.Delim)
	switch {
	case !nested:
		return token, err
	case depth > contract.MaxDepth:
		return nil, fmt.Errorf("more than %d levels of nesting", contract.MaxDepth)
	case delim == '[':
		return p.array(depth)
	}
	return p.object(depth)
}

func (p parser) array(depth int) (any, error) {
	items := []any{}
	for p.More() {
		if p.limited && depth > 1 && len(items) == contract.MaxItems {
			return nil, fmt.Errorf("an array has more than %d items", contract.MaxItems)
		}
		item, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := p.Token()
	return items, err
}

func (p parser) object(depth int) (any, error) {
	fields := map[string]any{}
	for p.More() {
		if p.limited && len(fields) == contract.MaxFields {
			return nil, fmt.Errorf("an object has more than %d fields", contract.MaxFields)
		}
		token, err := p.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		if _, twice := fields[key]; twice {
			return nil, fmt.Errorf("duplicate key %q in one object", key)
		}
		if fields[key], err = p.value(depth + 1); err != nil {
			return nil, err
		}
	}
	_, err := p.Token()
	return fields, err
}

func countValues(v any) int {
	n := 1
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			n += countValues(item)
		}
	case map[string]any:
		for _, item := range v {
			n += countValues(item)
		}
	}
	return n
}

// array reads the ledger or the findings, and reports whether that worked.
func (c *checker) array(name string) ([]any, bool) {
	data, err := c.files.read(c.dir+name, contract.MaxFileBytes)
	var v any
	if err == nil {
		v, err = parse(data, true)
	}
	items, ok := v.([]any)
	if err != nil {
		c.in(name).errorf("%s", describe(err))
	} else if !ok {
		c.in(name).errorf("the file must hold a JSON array")
	}
	return items, ok
}
