package access_test

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/internal/api"
)

// operation is a route as the served document describes it.
type operation struct {
	method, path string
	doc          gjson.Result
}

func (o operation) String() string { return o.method + " " + o.path }

func operations(t *testing.T, base string) (all []operation) {
	for path, methods := range fetch(t, base+"/openapi.json", "").get("paths").Map() {
		for method, doc := range methods.Map() {
			all = append(all, operation{strings.ToUpper(method), strings.TrimPrefix(path, api.Prefix), doc})
		}
	}
	if len(all) < len(api.Routes()) {
		t.Fatalf("the document has %d of the %d routes", len(all), len(api.Routes()))
	}
	slices.SortFunc(all, func(a, b operation) int { return strings.Compare(a.String(), b.String()) })
	return all
}

// input is a parameter, or a field of the body.
type input struct {
	name, place    string
	required, list bool
	// textual inputs could name something.
	textual bool
}

func (o operation) inputs() (all []input) {
	add := func(name, place string, required bool, schema gjson.Result) {
		kind := schema.Get("type").Raw
		list := strings.Contains(kind, "array")
		all = append(all, input{name, place, required, list, list || strings.Contains(kind, "string")})
	}
	for _, p := range o.doc.Get("parameters").Array() {
		add(p.Get("name").String(), p.Get("in").String(), p.Get("required").Bool(), p.Get("schema"))
	}
	body := o.doc.Get("requestBody.content.application/json.schema")
	for name, schema := range body.Get("properties").Map() {
		add(name, "body", body.Get(`required.#(=="`+name+`")`).Exists(), schema)
	}
	return all
}

// settings are the optional inputs that name nothing which belongs to a team.
var settings = strings.Fields(`from to month kind state verdict severity priority class sort coverage outcome model role person expires
	ref diff source_ref profile scope exclude domains fail_on idempotency_key successor reason ticket below ecosystem`)

// values returns what a team would put in an input, and nil for one that this test does not know.
func (e *estate) values(h holdings, o operation, name string) []any {
	if name == "id" {
		name = "/" + strings.Split(o.path, "/")[1]
	}
	if name == "/runs" && o.method != http.MethodGet {
		return []any{h.openRun}
	}
	return map[string][]any{
		"/runs": {h.run, h.openRun, h.question}, "/questions": {h.question}, "/fixes": {h.fix}, "/baselines": {h.baseline},
		"/findings": {h.finding, h.print}, "/repos": {h.repoID, h.repo}, "/sweeps": {e.sweep}, "/tokens": {h.job},
		"repo": {h.repoID, h.repo, e.bed.Path("repos", h.repo)}, "team": {h.team}, "teams": {h.team}, "run": {h.run}, "only": {h.openRun},
		"findings": {h.finding, h.print}, "agent": {h.agent}, "sweep": {e.sweep}, "file": {h.file}, "line": {3},
		"q": {h.file}, "search": {h.repo}, "owner": {h.team}, "assignee": {h.team + "-lead"}, "after": {h.run, h.finding, h.repo},
		"name": {"weekly"}, "account": {"anthropic"}, "lockfile": {strings.Repeat("ab", 32)}, "question": {"Is it safe?"}, "agree": {true},
		"/variants": {h.hunt}, "finding": {h.finding, h.print}, "repos": {h.repoID, h.repo}, "package": {"base", "common"},
		"kind": {"false_positive"}, "reason": {"It is so."},
		"claims": {object{"title": "A claim", "verdict": "confirmed", "trace": []object{{"file": h.file, "line": 3}}}},
	}[name]
}

// request is one way to call an operation. The first of each has only what is required.
type request struct {
	operation
	with object
}

// requests fills an operation with one team's ids, and then varies each input in turn with another's.
func (e *estate) requests(t *testing.T, o operation, base, varied holdings) []request {
	least := object{}
	for _, in := range o.inputs() {
		values := e.values(base, o, in.name)
		switch {
		case values == nil && (in.required || in.textual && !slices.Contains(settings, in.name)):
			t.Errorf("%s: this test cannot fill %q: add it to values, or to settings if it names nothing of a team's", o, in.name)
			return nil
		case in.required:
			least[in.name] = values[0]
		}
	}
	all := []request{{o, least}}
	for _, in := range o.inputs() {
		for _, value := range e.values(varied, o, in.name) {
			if with := maps.Clone(least); in.textual && !slices.Contains(settings, in.name) && in.name != "claims" && with[in.name] != value {
				with[in.name] = value
				all = append(all, request{o, with})
			}
		}
	}
	return all
}

func (r request) String() string { return r.operation.String() + " " + encode(r.with) }

func (r request) send(c caller) answer {
	path, query, body := r.path, url.Values{}, object{}
	for _, in := range r.inputs() {
		value, given := r.with[in.name]
		text := gjson.Get(encode(r.with), in.name).String()
		switch {
		case !given:
		case in.place == "path":
			path = strings.Replace(path, "{"+in.name+"}", url.PathEscape(text), 1)
		case in.place == "query":
			query.Set(in.name, text)
		case in.list:
			body[in.name] = []any{value}
		default:
			body[in.name] = value
		}
	}
	content := encode(body)
	if r.takesBytes() {
		content = bundleOf(c.t, map[string]string{"vendor/lib.txt": "library"})
	}
	return send(c.t, http.DefaultClient, r.method, c.f.URL+api.Prefix+path+"?"+query.Encode(), c.token, content)
}

func (o operation) takesBytes() bool {
	return o.doc.Get("requestBody").Exists() && !o.doc.Get("requestBody.content.application/json").Exists()
}

// told is an answer less what the request itself said, which an error may repeat.
func (r request) told(a answer) string {
	text := a.body
	for _, value := range r.with {
		if sent, ok := value.(string); ok && a.status != http.StatusOK {
			text = strings.ReplaceAll(text, sent, "")
		}
	}
	return text
}
