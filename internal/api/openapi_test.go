package api_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/internal/api"
)

func TestOpenAPIDescribesEveryRoute(t *testing.T) {
	data, err := api.OpenAPI()
	if err != nil {
		t.Fatal(err)
	}
	paths, ids := gjson.GetBytes(data, "paths").Map(), map[string]bool{}
	for _, route := range api.Routes() {
		op := paths[api.Prefix+route.Path].Get(strings.ToLower(route.Method))
		id := op.Get("operationId").String()
		if id == "" || ids[id] || op.Get("summary").String() == "" {
			t.Errorf("%s %s needs an id of its own and a summary", route.Method, route.Path)
		}
		ids[id] = true
		if described := op.Get(`parameters.#(in=="path")#`).Array(); len(described) != strings.Count(route.Path, "{") {
			t.Errorf("%s %s has path parameters that its input lacks: only %v", route.Method, route.Path, described)
		}
	}
	run := paths[api.Prefix+"/runs/{id}"].Get("get.responses.200.content.application/json.schema.properties")
	for field, want := range map[string]string{"spent.type": "number", "created.format": "date-time", "working.type": "integer"} {
		if got := run.Get(field).String(); got != want {
			t.Errorf("a run's %s is %q, not %q", field, got, want)
		}
	}
}
