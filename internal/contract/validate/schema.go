package validate

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/auditfleet/auditfleet/internal/contract"
)

//go:embed schema/*.json
var schemaFiles embed.FS

// formats are the kinds of string that the schemas name.
var formats = map[string]struct {
	holds func(string) bool
	rule  string
}{
	"text":        {contract.IsText, "must have a visible character"},
	"ledger-text": {contract.IsLedgerText, "must have a visible character, no white space at either end, and at most 4,096 characters"},
	"reference":   {contract.IsRef, "must be trimmed, visible text in NFC, of at most 1,024 characters, with no control or invisible character"},
	"fingerprint": {contract.IsFingerprint, "must start with a letter or digit, and hold only those and . _ : / @ + -"},
	"agent-id":    {contract.IsAgentID, "must be 1 to 64 of a-z 0-9 _ -, start with a letter or digit, and be no Windows device name"},
	"path": {contract.IsPath, `must be a relative path with "/", with no empty, "." or ".." segment, no leading "~", ` +
		`no backslash, colon or invisible character, and no segment that is a Windows device name or ends in a space or dot`},
}

// schemas has one element's schema for each array, so that checking can stop at MaxProblems.
type schemas struct{ record, unit, metadata *jsonschema.Schema }

var compiled = sync.OnceValues(func() (*schemas, error) {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat = true
	for name, format := range formats {
		compiler.Formats[name] = func(v any) bool {
			s, isString := v.(string)
			return !isString || format.holds(s)
		}
	}
	var errs []error
	compile := func(name, fragment string) *jsonschema.Schema {
		data, err := schemaFiles.ReadFile("schema/" + name)
		errs = append(errs, err, compiler.AddResource("embedded:///"+name, bytes.NewReader(data)))
		schema, err := compiler.Compile("embedded:///" + name + fragment)
		errs = append(errs, err)
		return schema
	}
	s := &schemas{
		record:   compile("findings.schema.json", "#/$defs/item"),
		unit:     compile("coverage-ledger.schema.json", "#/$defs/item"),
		metadata: compile("run-metadata.schema.json", ""),
	}
	return s, errors.Join(errs...)
})

// conforms reports each way in which v breaks the schema, in a stable order.
func (p place) conforms(schema *jsonschema.Schema, v any) bool {
	err := schema.Validate(v)
	var invalid *jsonschema.ValidationError
	if !errors.As(err, &invalid) {
		if err != nil {
			p.errorf("%v", err)
		}
		return err == nil
	}
	problems := leaves(invalid)
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(strings.Compare(a.Pointer, b.Pointer), strings.Compare(a.Message, b.Message))
	})
	for _, problem := range slices.Compact(problems) {
		at := p
		at.pointer += problem.Pointer
		at.errorf("%s", problem.Message)
	}
	return false
}

func leaves(e *jsonschema.ValidationError) []Problem {
	if len(e.Causes) == 0 {
		return []Problem{{Pointer: e.InstanceLocation, Message: reword(e)}}
	}
	var all []Problem
	for _, cause := range e.Causes {
		all = append(all, leaves(cause)...)
	}
	return all
}

// reword states the rule behind a format, and sorts the names of fields that are not allowed.
func reword(e *jsonschema.ValidationError) string {
	switch path.Base(e.KeywordLocation) {
	case "format":
		for name, format := range formats {
			if value, ok := strings.CutSuffix(e.Message, " is not valid '"+name+"'"); ok {
				return fmt.Sprintf("%s %s", contract.Clip(value, 80), format.rule)
			}
		}
	case "additionalProperties":
		names := strings.Split(strings.TrimSuffix(strings.TrimPrefix(e.Message, "additionalProperties "), " not allowed"), ", ")
		slices.Sort(names)
		return "fields not allowed here: " + strings.Join(names, ", ")
	}
	return e.Message
}

// sorted checks that the items rise strictly by the given field.
func (p place) sorted(items []any, key string) {
	seen := make(map[string]int, len(items))
	previous := ""
	for i, item := range items {
		id := asObject(item).text(key)
		if id == "" {
			continue
		}
		if first, twice := seen[id]; twice {
			p.index(i).field(key).errorf("the same as that of item %d", first)
			continue
		}
		if id < previous {
			p.index(i).field(key).errorf("out of order: the file must be sorted by %s", key)
		}
		seen[id], previous = i, id
	}
}
