package auditfleet_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/auditfleet/auditfleet/"

// layers lists the packages from the bottom up. A package may import its own layer and those below.
// One that is not listed belongs to the layer "*".
var layers = [][]string{
	{"internal/contract"},
	{"internal/playbook", "internal/snapshot", "internal/patch"},
	{"internal/task"},
	{"internal/plan"},
	{"*"},
	{"activities"},
	{"workflows"},
	{"internal/fleet"},
	{"internal/api", "internal/access/session", "internal/web", "internal/mcp", "internal/metrics", "internal/eval"},
	{"internal/node", "internal/server", "internal/cli", "internal/worker/daemon", "cmd"},
	{"tools", "e2e"},
}

func layer(pkg string) int {
	if pkg == "internal/model" { // plain types, on the standard library alone
		return 0
	}
	at := slices.IndexFunc(layers, func(names []string) bool { return slices.Contains(names, pkg) })
	if top, _, _ := strings.Cut(pkg, "/"); at < 0 {
		at = slices.IndexFunc(layers, func(names []string) bool { return slices.Contains(names, top) })
	}
	if at < 0 {
		at = slices.IndexFunc(layers, func(names []string) bool { return names[0] == "*" })
	}
	return at
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	output, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func TestImportsPointDown(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		names := strings.Fields(line)
		pkg := strings.TrimPrefix(names[0], module)
		for _, imported := range names[1:] {
			if ours, ok := strings.CutPrefix(imported, module); ok && layer(ours) > layer(pkg) {
				t.Errorf("%s imports %s, which is above it", pkg, ours)
			}
			io := slices.Contains([]string{"os", "net", "net/http", module + "internal/blob", module + "internal/catalog", module + "internal/queue"}, imported)
			if io && (pkg == "internal/plan" || pkg == "workflows") {
				t.Errorf("%s must do no I/O, and imports %s", pkg, imported)
			}
		}
	}
}

func TestBinariesLinkOnlyWhatTheyShould(t *testing.T) {
	for binary, banned := range map[string][]string{
		"./cmd/coordinator": {module + "tools/", module + "e2e/"},
		"./cmd/worker": {module + "tools/", module + "e2e/", "go.temporal.io/server", "github.com/nats-io/nats-server", "github.com/versity/", "modernc.org/sqlite",
			"github.com/jackc/pgx", module + "internal/catalog", module + "internal/checkout"},
	} {
		for _, pkg := range goList(t, "-deps", binary) {
			if slices.ContainsFunc(banned, func(prefix string) bool { return strings.HasPrefix(pkg, prefix) }) {
				t.Errorf("%s links %s", binary, pkg)
			}
		}
	}
}
