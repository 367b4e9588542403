package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/scan/rules"
)

func TestAppendAllow(t *testing.T) {
	entry, noVariables := rules.Allow{Hit: "hit-1", Repo: "acme/a", Reason: `It: "is" <fine> # really`}, func(string) string { return "" }
	for text, fits := range map[string]bool{
		"# kept\npublic_url: https://example.com":                                     true,
		"rules: # kept\n    disable:\n    - {rule: plaintext-rpc, reason: r}\n":       true,
		"\ufeff# kept\r\nrules:\r\n  allow:\r\n  - rule: a\r\n    reason: r\r\n":      true,
		"rules:\n  allow:\n     # kept\n     - {rule: a, reason: r}\ndue: {high: 1h}": true,
		"rules: {allow: [{rule: a, reason: r}]} # kept\n":                             false,
	} {
		path := filepath.Join(t.TempDir(), "fleet.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, want := range []int{1, 0} {
			if n, err := config.AppendAllow(path, []rules.Allow{entry}, noVariables); (err == nil) != fits || fits && n != want {
				t.Fatalf("%q: added %d: %v", text, n, err)
			}
		}
		after, _ := os.ReadFile(path)
		loaded, err := config.Load(path, noVariables)
		if err != nil || slices.Contains(loaded.Rules.Allow, entry) != fits || !strings.Contains(string(after), "# kept") {
			t.Errorf("%q became %q: %v", text, after, err)
		}
	}
}
