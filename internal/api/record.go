package api

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// loggedFields are the inputs that say what a change was made to. Free text is never among them,
// since it may hold source or a secret.
var loggedFields = []string{"id", "repo", "ref", "run", "findings", "kind", "name", "teams", "role", "person", "account",
	"model", "severity", "priority", "assignee", "profile", "max_cost", "successor"}

// target gathers, for the audit log, what one request is about.
type target map[string]string

type targetKey struct{}

// serveRecorded serves a request, and writes it to the audit log unless it is a GET.
func (route Route) serveRecorded(s *fleet.Service, who access.Principal, w http.ResponseWriter, r *http.Request) error {
	if route.Method == http.MethodGet || route.Method == "" {
		return route.Serve(s, who, w, r)
	}
	about := target{}
	for _, match := range pathParameter.FindAllStringSubmatch(route.Path, -1) {
		about[match[1]] = r.PathValue(match[1])
	}
	err := route.Serve(s, who, w, r.WithContext(context.WithValue(r.Context(), targetKey{}, about)))
	s.Record(r.Context(), who, route.Method+" "+route.Path, about.String(), err)
	return err
}

func (t target) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		value := t[name]
		if config.HoldsCredential(value) {
			value = "(a URL with a credential)"
		}
		pairs = append(pairs, name+"="+value)
	}
	return strings.Join(pairs, " ")
}

func noteTarget[In any](r *http.Request, in In) { note(r, in, "", loggedFields) }

// noteResult adds the id of what the operation made or changed.
func noteResult[Out any](r *http.Request, out Out) { note(r, out, "result_", []string{"id"}) }

func note[T any](r *http.Request, value T, prefix string, fields []string) {
	about, recorded := r.Context().Value(targetKey{}).(target)
	if !recorded {
		return
	}
	data, _ := json.Marshal(value) // it came from JSON, or goes out as JSON
	for _, name := range fields {
		if text := gjson.GetBytes(data, name).String(); text != "" && text != about[name] {
			about[prefix+name] = text
		}
	}
}
