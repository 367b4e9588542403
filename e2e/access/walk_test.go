package access_test

import (
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

// jobRoutes are all that a token for one repository may use.
var jobRoutes = []string{"GET /info", "POST /runs", "POST /estimates", "GET /runs", "GET /runs/{id}", "GET /runs/{id}/result",
	"POST /runs/{id}/cancel", "PUT /repos/{id}/bundles/{lockfile}"}

// visitor is someone who may change nothing of the watched team's.
type visitor struct {
	name string
	caller
	// hidden must be in no answer.
	hidden []string
	// closed routes must answer nothing at all.
	closed func(operation) bool
}

func (e *estate) visitors() []visitor {
	foreign := e.watched.secrets()
	always := func(operation) bool { return true }
	changes := func(o operation) bool { return o.method != http.MethodGet }
	fleetWide := func(o operation) bool {
		return changes(o) || strings.HasPrefix(o.path, "/tokens") || strings.HasPrefix(o.path, "/audit-log")
	}
	source := func(o operation) bool {
		return changes(o) || slices.Contains([]string{"/tokens", "/runs/{id}/result", "/runs/{id}/source", "/runs/{id}/agents/{agent}", "/findings/{id}/check"}, o.path)
	}
	notJob := func(o operation) bool { return !slices.Contains(jobRoutes, o.String()) }
	mint := func(order object) caller {
		order["name"] = "visitor"
		return e.admin.mint(order)
	}
	revoked := mint(object{"role": "admin"})
	e.admin.post("/tokens/"+revoked.get("/info").get("you.token").String()+"/revoke", nil)
	return []visitor{
		{"nobody", caller{e.admin.t, e.admin.f, ""}, foreign, always},
		{"a revoked administrator", revoked, foreign, always},
		{"another team's viewer", mint(object{"role": "viewer", "teams": []string{e.own.team}}), foreign, fleetWide},
		{"another team's member", mint(object{"teams": []string{e.own.team}}), foreign, fleetWide},
		{"another repository's job", mint(object{"repo": e.own.repo}), foreign, func(o operation) bool { return changes(o) || notJob(o) }},
		{"the repository's own job", mint(object{"repo": e.watched.repo}), e.own.secrets()[1:], notJob},
		{"the team's own viewer", mint(object{"role": "viewer", "teams": []string{e.watched.team}}), e.own.secrets()[1:], fleetWide},
		{"an auditor", mint(object{"role": "auditor"}), []string{sourceCanary}, source},
	}
}

// TestNoRouteLeaks takes its routes from the served document, so it also covers any that is added.
func TestNoRouteLeaks(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	routes, visitors := operations(t, e.admin.f.URL), e.visitors()
	before, sent := e.state(), 0
	for _, o := range routes {
		requests := e.requests(t, o, e.watched, e.watched)
		if o.method == http.MethodGet { // one's own id in one place must not unlock another's in the next
			requests = append(requests, e.requests(t, o, e.own, e.watched)...)
		}
		for _, v := range visitors {
			if o.method != http.MethodGet && !v.closed(o) {
				continue // the job's own work
			}
			for _, r := range requests {
				v.try(t, r)
				sent++
			}
		}
	}
	account := e.admin.get("/status").get("governor.0.account").String()
	for _, v := range visitors {
		if status := fetch(t, v.f.URL+"/api/v1/status", v.token); strings.Contains(status.body, account) {
			t.Errorf("%s learns of the account %q: %s", v.name, account, status.body)
		}
	}
	if after := e.state(); after != before {
		t.Errorf("the visitors changed something:\n%s\nbecame\n%s", before, after)
	}
	t.Logf("%d requests to %d routes", sent, len(routes))
	e.replay(t, routes)
}

func (v visitor) try(t *testing.T, r request) {
	a := r.send(v.caller)
	refused := slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, a.status)
	badCursor := a.status == http.StatusBadRequest && r.with["after"] != nil
	if v.closed(r.operation) && !refused && !badCursor || a.status >= 500 {
		t.Errorf("%s: %s gave %d: %.300s", v.name, r, a.status, a.body)
	}
	for _, secret := range v.hidden {
		if at := strings.Index(r.told(a), secret); at >= 0 {
			t.Errorf("%s: %s leaks %q: %.300s", v.name, r, secret, r.told(a)[max(0, at-100):])
			return
		}
	}
}

// replay shows that the visitors were refused for who they are: the same requests are good from an
// administrator, find the canaries, and are answered as the document says.
func (e *estate) replay(t *testing.T, routes []operation) {
	order := func(o operation) int {
		if o.method == http.MethodGet {
			return -2
		}
		return slices.Index([]string{"cancel", "purge"}, path.Base(o.path)) // these leave the rest nothing to work on
	}
	slices.SortStableFunc(routes, func(a, b operation) int { return order(a) - order(b) })
	// These need a hold, a team and a database, and take nothing that is the watched team's alone.
	unfit := []string{"POST /holds/lift", "POST /tokens", "PUT /advisories"}
	var seen strings.Builder
	for _, o := range routes {
		requests := e.requests(t, o, e.watched, e.watched)
		if requests == nil {
			continue
		}
		a := requests[0].send(e.admin)
		if (a.status == http.StatusBadRequest || a.status == http.StatusNotFound || a.status >= 500) && !slices.Contains(unfit, o.String()) {
			t.Errorf("%s is no good request even from an administrator: %d %s", requests[0], a.status, a.body)
		}
		if a.status == http.StatusOK {
			seen.WriteString(a.body)
			conform(t, o, a)
		}
	}
	for _, secret := range append(e.watched.secrets(), sourceCanary, canary+"title") {
		if !strings.Contains(seen.String(), secret) {
			t.Errorf("not even an administrator sees %q, so its absence proves nothing", secret)
		}
	}
}

func conform(t *testing.T, o operation, a answer) {
	described := o.doc.Get("responses.200.content.application/json.schema")
	if !described.Exists() {
		return
	}
	var schema jsonschema.Schema
	var body any
	if json.Unmarshal([]byte(described.Raw), &schema) != nil || json.Unmarshal([]byte(a.body), &body) != nil {
		t.Fatalf("%s: its schema or its answer is no JSON", o)
	}
	resolved, err := schema.Resolve(nil)
	if err == nil {
		err = resolved.Validate(body)
	}
	if err != nil {
		t.Errorf("%s does not answer as the document says: %.600v", o, err)
	}
}
