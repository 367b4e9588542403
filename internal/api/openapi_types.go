package api

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/model"
)

// wireTypes has the schemas of the types whose JSON is not what their Go shape suggests.
type wireTypes map[reflect.Type]*jsonschema.Schema

func newWireTypes() (wireTypes, error) {
	instant := &jsonschema.Schema{Type: "string", Format: "date-time"}
	types := wireTypes{
		reflect.TypeFor[time.Time]():       instant,
		reflect.TypeFor[catalog.Time]():    instant,
		reflect.TypeFor[time.Duration]():   {Type: "integer", Title: "nanoseconds"},
		reflect.TypeFor[model.USD]():       {Type: "number", Title: "US dollars"},
		reflect.TypeFor[model.Price]():     {Type: "object", Title: "prices, as in the configuration"}, // it refers to itself
		reflect.TypeFor[[]byte]():          {Types: []string{"null", "string"}, ContentEncoding: "base64"},
		reflect.TypeFor[json.RawMessage](): {Types: []string{"null", "object", "array", "string", "number", "boolean"}},
	}
	// The ledger writes these strings as null when they are empty. A Unit holds Checks, so they go first.
	for _, nullable := range []struct {
		of     reflect.Type
		fields []string
	}{
		{reflect.TypeFor[contract.Check](), []string{"artifact"}},
		{reflect.TypeFor[contract.Unit](), []string{"agent_id", "ordinary_attack_class_block"}},
	} {
		schema, err := types.schema(nullable.of)
		if err != nil {
			return nil, err
		}
		for _, field := range nullable.fields {
			allowNull(schema.Properties[field])
		}
		types[nullable.of] = schema
	}
	var err error
	types[reflect.TypeFor[contract.Run]()], err = types.schema(nested(reflect.TypeFor[contract.Run]()))
	return types, err
}

// nested makes ordinary fields of the embedded structs that have a JSON name, which the schema
// library would otherwise flatten.
func nested(t reflect.Type) reflect.Type {
	var fields []reflect.StructField
	for field := range t.Fields() {
		if field.Anonymous = field.Anonymous && field.Tag.Get("json") == ""; field.IsExported() {
			fields = append(fields, field)
		}
	}
	return reflect.StructOf(fields)
}

func (w wireTypes) schema(t reflect.Type) (*jsonschema.Schema, error) {
	if t == nil {
		return &jsonschema.Schema{}, nil
	}
	return jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: w})
}

// answer is the schema of a response. Its objects stay open, since a later release may add fields.
func (w wireTypes) answer(t reflect.Type) (*jsonschema.Schema, error) {
	schema, err := w.schema(t)
	loosen(schema)
	return schema, err
}

func loosen(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if isMap := s.AdditionalProperties != nil && s.AdditionalProperties.Not == nil; isMap {
		allowNull(s)
	} else {
		s.AdditionalProperties = nil
	}
	loosen(s.Items)
	loosen(s.AdditionalProperties)
	for _, property := range s.Properties {
		loosen(property)
	}
}

func allowNull(s *jsonschema.Schema) {
	if s.Type != "" {
		s.Type, s.Types = "", []string{"null", s.Type}
	}
}
