package task

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// maxItems keeps every list of a submission inside the contract's limit on arrays.
const maxItems = 500

// Form is the JSON Schema of a tool's arguments, derived from their Go type.
type Form[T any] struct {
	Schema   json.RawMessage
	compiled *validator.Schema
}

var forms sync.Map // reflect.Type to *Form[T]

// FormOf returns the form of T. It panics if T has no schema, which is a programming error.
func FormOf[T any]() *Form[T] {
	if form, ok := forms.Load(reflect.TypeFor[T]()); ok {
		return form.(*Form[T])
	}
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: enums()})
	if err != nil {
		panic(err)
	}
	dropNull(schema)
	text, err := json.Marshal(schema)
	if err != nil {
		panic(err)
	}
	form := &Form[T]{Schema: text, compiled: validator.MustCompileString("mem:///form.json", string(text))}
	forms.Store(reflect.TypeFor[T](), form)
	return form
}

func enums() map[reflect.Type]*jsonschema.Schema {
	all := map[reflect.Type]*jsonschema.Schema{}
	enum[Reach](all, Anyone, SignedIn, Privileged, Internal)
	enum[Level](all, High, Medium, Low)
	enum[Outcome](all, Covered, HasCandidate, Blocked)
	enum[Obstacle](all, OutsideSource, MissingTool, NoSandbox)
	enum[Opinion](all, Verified, Reworded, Changed, DifferentCause)
	enum[ConditionKind](all, contract.ConditionKinds...)
	enum[contract.Verdict](all, contract.Confirmed, contract.NeedsValidation, contract.Rejected)
	enum[contract.Severity](all, contract.Severities...)
	enum[contract.Priority](all, contract.Now, contract.Soon, contract.Later)
	return all
}

func enum[T, V ~string](all map[reflect.Type]*jsonschema.Schema, values ...V) {
	schema := &jsonschema.Schema{Type: "string"}
	for _, v := range values {
		schema.Enum = append(schema.Enum, string(v))
	}
	all[reflect.TypeFor[T]()] = schema
}

// dropNull removes the null that slices and pointers bring: providers limit union types.
func dropNull(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if len(s.Types) == 2 && s.Types[0] == "null" {
		s.Type, s.Types = s.Types[1], nil
	}
	dropNull(s.Items)
	for _, property := range s.Properties {
		dropNull(property)
	}
}

// Decode returns the arguments, or what is wrong with them. A field that is null or has no visible
// text counts as left out.
func (f *Form[T]) Decode(raw []byte) (T, []string) {
	var out T
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if json.Valid(raw) {
		_ = decoder.Decode(&value)
	}
	// Malformed arguments are saved as a string, and must get the same answer after a resumption.
	if _, isObject := value.(map[string]any); !isObject {
		return out, []string{"the arguments are not valid JSON, or not one object"}
	}
	problems := prune(value)
	var invalid *validator.ValidationError
	if errors.As(f.compiled.Validate(value), &invalid) {
		problems = append(problems, leaves(invalid)...)
	}
	if len(problems) > 0 {
		slices.Sort(problems)
		return out, problems
	}
	pruned, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(pruned, &out)
	}
	if err != nil {
		return out, []string{err.Error()}
	}
	return out, nil
}

func prune(value any) (problems []string) {
	switch v := value.(type) {
	case map[string]any:
		for name, field := range v {
			if text, ok := field.(string); field == nil || ok && !contract.IsText(text) {
				delete(v, name)
			}
			problems = append(problems, prune(field)...)
		}
	case []any:
		if len(v) > maxItems {
			return []string{fmt.Sprintf("a list has %d items, and may have %d", len(v), maxItems)}
		}
		for _, item := range v {
			problems = append(problems, prune(item)...)
		}
	}
	return problems
}

func leaves(e *validator.ValidationError) []string {
	if len(e.Causes) == 0 {
		return []string{strings.TrimPrefix(e.InstanceLocation+": "+e.Message, ": ")}
	}
	var problems []string
	for _, cause := range e.Causes {
		problems = append(problems, leaves(cause)...)
	}
	return problems
}

// conforms holds a decoded value against its form again, as the coordinator does with a result.
func conforms[T any](value *T) []string {
	if value == nil {
		return []string{"the result is not of this role's kind"}
	}
	raw, err := json.Marshal(value)
	if err != nil {
		return []string{err.Error()}
	}
	_, problems := FormOf[T]().Decode(raw)
	return problems
}
