// Package access_test drives `coordinator serve` as the people and jobs who use it.
package access_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
)

type object = map[string]any

// answer is a whole response.
type answer struct {
	status int
	header http.Header
	body   string
}

func (a answer) get(path string) gjson.Result { return gjson.Get(a.body, path) }

func send(t testing.TB, client *http.Client, method, url, token, body string, header ...string) answer {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{response.StatusCode, response.Header, string(text)}
}

func fetch(t testing.TB, url, token string) answer {
	t.Helper()
	return send(t, http.DefaultClient, http.MethodGet, url, token, "")
}

func encode(body object) string {
	data, _ := json.Marshal(body) // plain data
	return string(data)
}

// caller uses the API with one token, and fails the test on any status but the expected one.
type caller struct {
	t     testing.TB
	f     *testbed.Fleet
	token string
}

func (c caller) expect(status int, method, path string, body object) answer {
	c.t.Helper()
	a := send(c.t, http.DefaultClient, method, c.f.URL+api.Prefix+path, c.token, encode(body))
	if a.status != status {
		c.t.Fatalf("%s %s gave %d, not %d: %s\n%s", method, path, a.status, status, a.body, c.f.Stderr())
	}
	return a
}

func (c caller) get(path string) answer {
	c.t.Helper()
	return c.expect(http.StatusOK, http.MethodGet, path, nil)
}

func (c caller) post(path string, body object) answer {
	c.t.Helper()
	return c.expect(http.StatusOK, http.MethodPost, path, body)
}

// mint makes a token, and returns a caller that uses it.
func (c caller) mint(order object) caller {
	c.t.Helper()
	return caller{c.t, c.f, c.post("/tokens", order).get("secret").String()}
}

// await returns a run once it has ended.
func (c caller) await(id string) (run answer) {
	c.t.Helper()
	testbed.Eventually(c.t, "run "+id+" has ended", func() bool {
		run = c.get("/runs/" + id)
		return run.get("ended").Exists()
	})
	return run
}

// fleetOf configures the simulator, and one repository for each pair of a path and its team.
func fleetOf(b *testbed.Bed, pathsAndTeams ...string) string {
	var sources, teams string
	for i := 0; i < len(pathsAndTeams); i += 2 {
		path, team := pathsAndTeams[i], pathsAndTeams[i+1]
		sources += fmt.Sprintf("  - git: {url: %q, name: %s, team: %s}\n", path, path[strings.LastIndexByte(path, '/')+1:], team)
		teams += fmt.Sprintf("  %s: {groups: [%[1]s-devs], quota: {usd: 500}}\n", team)
	}
	return fmt.Sprintf("models:\n  default: {model: %s, base_url: %q}\naudit: {profile: quick}\nsources:\n%steams:\n%s",
		testbed.Messages, b.SimURL, sources, teams)
}

func wantAll(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}
