package playbook_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/playbook"
)

func TestFitting(t *testing.T) {
	for question, want := range map[string]string{
		"Is the search open to SQL injection?":         "injection",
		"Are JWT tokens verified properly?":            "token",
		"Can an upload cause path traversal?":          "file",
		"Could a pull request steal our CI's secrets?": "supply",
	} {
		refs := playbook.Fitting(question, 3)
		if !slices.ContainsFunc(refs, func(ref string) bool { return strings.Contains(strings.ToLower(ref), want) }) {
			t.Errorf("%q got %q, and no class about %s", question, refs, want)
		}
	}
	if refs := playbook.Fitting("Is it the one?", 3); len(refs) != 1 || playbook.Render(refs) == "" {
		t.Errorf("a question about nothing got %q, not access control alone", refs)
	}
}
