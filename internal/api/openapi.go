package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/version"
)

const jsonType = "application/json"

// The parts of OpenAPI 3.1 that the document uses.
type (
	openAPIDocument struct {
		OpenAPI    string                                 `json:"openapi"`
		Info       map[string]string                      `json:"info"`
		Security   []map[string][]string                  `json:"security"`
		Paths      map[string]map[string]openAPIOperation `json:"paths"`
		Components struct {
			Schemas         map[string]*jsonschema.Schema `json:"schemas"`
			SecuritySchemes map[string]map[string]string  `json:"securitySchemes"`
		} `json:"components"`
	}
	openAPIOperation struct {
		ID         string                 `json:"operationId"`
		Summary    string                 `json:"summary"`
		Tags       []string               `json:"tags"`
		Parameters []openAPIParameter     `json:"parameters,omitempty"`
		Body       *openAPIBody           `json:"requestBody,omitempty"`
		Responses  map[string]openAPIBody `json:"responses"`
	}
	openAPIParameter struct {
		Name        string             `json:"name"`
		In          string             `json:"in"`
		Description string             `json:"description,omitempty"`
		Required    bool               `json:"required,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
	openAPIBody struct {
		Description string                  `json:"description"`
		Content     map[string]openAPIMedia `json:"content"`
	}
	openAPIMedia struct {
		Schema *jsonschema.Schema `json:"schema,omitempty"`
	}
)

// OpenAPI describes Routes, from their Go types.
func OpenAPI() ([]byte, error) {
	types, err := newWireTypes()
	if err != nil {
		return nil, err
	}
	failure, err := types.answer(reflect.TypeFor[fault.Error]())
	if err != nil {
		return nil, err
	}
	doc := openAPIDocument{OpenAPI: "3.1.0", Info: map[string]string{"title": "auditfleet", "version": version.String()},
		Security: []map[string][]string{{"token": {}}}, Paths: map[string]map[string]openAPIOperation{}}
	doc.Components.Schemas = map[string]*jsonschema.Schema{"Error": failure}
	doc.Components.SecuritySchemes = map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}}
	for _, route := range Routes() {
		path := Prefix + route.Path
		if doc.Paths[path] == nil {
			doc.Paths[path] = map[string]openAPIOperation{}
		}
		if doc.Paths[path][strings.ToLower(route.Method)], err = route.describe(types); err != nil {
			return nil, fmt.Errorf("describe %s %s: %w", route.Method, path, err)
		}
	}
	return json.Marshal(doc)
}

func (route Route) describe(types wireTypes) (op openAPIOperation, err error) {
	words := strings.FieldsFunc(route.Path, func(r rune) bool { return strings.ContainsRune("/{}-.", r) })
	op = openAPIOperation{ID: strings.ToLower(route.Method) + "_" + strings.Join(words, "_"), Summary: route.Summary, Tags: words[:1]}
	answer := map[string]openAPIMedia{route.Produces: {}}
	if route.Produces == "" {
		out, err := types.answer(route.Out)
		if err != nil {
			return op, err
		}
		answer = map[string]openAPIMedia{jsonType: {out}}
	}
	op.Responses = map[string]openAPIBody{
		"200":     {"Done", answer},
		"default": {"Refused or failed", map[string]openAPIMedia{jsonType: {&jsonschema.Schema{Ref: "#/components/schemas/Error"}}}},
	}
	in, err := types.schema(route.In)
	if err != nil {
		return op, err
	}
	for _, name := range slices.Clone(in.PropertyOrder) {
		if inPath := strings.Contains(route.Path, "{"+name+"}"); inPath {
			op.Parameters = append(op.Parameters, takeParameter(in, name, "path"))
		} else if route.Method == http.MethodGet {
			op.Parameters = append(op.Parameters, takeParameter(in, name, "query"))
		}
	}
	if route.Consumes != "" {
		op.Body = &openAPIBody{"The content", map[string]openAPIMedia{route.Consumes: {}}}
	} else if len(in.Properties) > 0 {
		op.Body = &openAPIBody{"The request", map[string]openAPIMedia{jsonType: {in}}}
	}
	return op, nil
}

// takeParameter moves a property out of a request's body.
func takeParameter(body *jsonschema.Schema, name, place string) openAPIParameter {
	schema := body.Properties[name]
	p := openAPIParameter{Name: name, In: place, Description: schema.Description, Schema: schema, Required: place == "path" || slices.Contains(body.Required, name)}
	named := func(other string) bool { return other == name }
	delete(body.Properties, name)
	schema.Description, body.Required, body.PropertyOrder = "", slices.DeleteFunc(body.Required, named), slices.DeleteFunc(body.PropertyOrder, named)
	return p
}
