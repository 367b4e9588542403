// Package operations_test checks what deploy/ holds against real servers, and backup, restore and
// reindex. It runs no pod and no image.
package operations_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/e2e/testbed"
)

func deployed(elem ...string) string {
	return filepath.Join(testbed.Root(), "deploy", filepath.Join(elem...))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readText(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func parseYAML(t testing.TB, text string) gjson.Result {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	check(t, err)
	return gjson.ParseBytes(data)
}

func freePort(t testing.TB) string {
	_, port, err := net.SplitHostPort(testbed.FreeAddress(t))
	check(t, err)
	return port
}

// get returns status 0 if nothing answers.
func get(url string) (status int, body string) {
	response, err := http.Get(url)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

// whileRunning waits for a condition, and fails at once if the process ends.
func whileRunning(t testing.TB, p *testbed.Process, what string, holds func() bool) {
	t.Helper()
	testbed.Eventually(t, what, func() bool {
		select {
		case <-p.Done():
			t.Fatalf("it ended before %s:\n%s%s", what, p.Stdout(), p.Stderr())
		default:
		}
		return holds()
	})
}

// source differs with the name, so that no two repositories make the same requests.
func source(name, marker string) map[string]string {
	return map[string]string{"app.py": fmt.Sprintf("def handle(request):\n    return lookup(%q, request.args['id'])  # %s\n", name, marker)}
}

// gitHost serves the bed's repositories over HTTP, and returns its URL.
func gitHost(b *testbed.Bed) string {
	git, err := exec.LookPath("git")
	check(b.T, err)
	server := httptest.NewServer(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + b.Path("repos"), "GIT_HTTP_EXPORT_ALL=1"}})
	b.T.Cleanup(server.Close)
	return server.URL
}

// fleetOf is a fleet.yaml with the simulator, the repositories at these addresses and a sweep of all.
func fleetOf(b *testbed.Bed, urls ...string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "models: {default: {model: %s, base_url: %q}}\naudit: {profile: quick}\nsweeps: {all: {max_parallel: 3}}\nsources:\n", testbed.Messages, b.SimURL)
	for _, url := range urls {
		fmt.Fprintf(&text, "  - git: {url: %q, name: acme/%s}\n", url, filepath.Base(url))
	}
	return text.String()
}

// ask runs a command that must succeed, and returns its JSON.
func ask(b *testbed.Bed, args ...string) gjson.Result {
	b.T.Helper()
	return gjson.Parse(b.Run(append(args, "--json")...).Expect(0).Stdout)
}
