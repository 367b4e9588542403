package patch_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/patch"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

const secret, dummy = "the-real-value", "REDACTEDx7Kq2m"

func snap(files map[string]string) *snapshot.Snapshot {
	var entries []snapshot.Entry
	for path, content := range files {
		entry := snapshot.Entry{Path: path, Data: []byte(strings.ReplaceAll(content, secret, dummy))}
		for i, line := range strings.Split(content, "\n") {
			if strings.Contains(line, secret) {
				entry.Secrets = append(entry.Secrets, snapshot.Secret{Line: i + 1, EndLine: i + 1})
			}
		}
		entries = append(entries, entry)
	}
	return snapshot.New(entries, []snapshot.Omission{{Path: "private", Reason: snapshot.ReasonExcluded}})
}

func diff(files map[string]string, edits ...patch.Edit) (string, error) {
	s := snap(files)
	edited, err := patch.Apply(s, edits)
	if err != nil {
		return "", err
	}
	return patch.Diff(s, edited)
}

// expectApplied has git apply the edits to the real files, in a folder within a repository.
func expectApplied(t *testing.T, files, want map[string]string, edits ...patch.Edit) {
	t.Helper()
	text, err := diff(files, edits...)
	if err != nil || strings.Contains(text, dummy) {
		t.Fatalf("%v\n%s", err, text)
	}
	dir := filepath.Join(t.TempDir(), "part")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	git := exec.Command("sh", "-c", "git init --quiet --template= .. && git apply")
	git.Dir, git.Stdin, git.Env = dir, strings.NewReader("# A header\n\n"+text), []string{"PATH=" + os.Getenv("PATH")}
	if output, err := git.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s\n%s", err, output, text)
	}
	for name, content := range want {
		if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != content {
			t.Errorf("%s is %q (%v), not %q:\n%s", name, got, err, content, text)
		}
	}
}

func TestGitAppliesTheDiff(t *testing.T) {
	for name, c := range map[string]struct{ before, old, new, after string }{
		"CRLF":                   {"a\r\nb\r\nc\r\n", "a\nb\n", "a\nx\ny\n", "a\r\nx\r\ny\r\nc\r\n"},
		"mixed line ends":        {"a\r\nb\nc\r\n", "c", "x\ny", "a\r\nb\nx\r\ny\r\n"},
		"no final newline":       {"a\nb", "b", "c", "a\nc"},
		"none, as context":       {"a\r\nb", "a", "c", "c\r\nb"},
		"final newline added":    {"a\nb", "b", "b\nc\n", "a\nb\nc\n"},
		"byte order mark":        {"\uFEFFa\nb\n", "a", "c", "\uFEFFc\nb\n"},
		"lines like a diff's":    {"-- a/x\nb\n", "-- a/x", "++ b/x", "++ b/x\nb\n"},
		"directly below secret":  {secret + "\nb\nc\n", "b", "x", secret + "\nx\nc\n"},
		"added below secret":     {secret + "\nb\n", "b", "x\nb", secret + "\nx\nb\n"},
		"on both sides of one":   {"a\nb\n" + secret + "\nc\n", "a\nb\n" + dummy + "\nc", "x\nb\n" + dummy + "\ny", "x\nb\n" + secret + "\ny\n"},
		"everything is replaced": {"a\n", "a\n", "b\n", "b\n"},
	} {
		t.Run(name, func(t *testing.T) {
			const file, created = "it's é.txt", "new dir/test.txt"
			expectApplied(t, map[string]string{file: c.before}, map[string]string{file: c.after, created: "no newline"},
				patch.Edit{File: file, Old: c.old, New: c.new}, patch.Edit{File: created, New: "no newline"})
		})
	}
}

func TestScatteredEditsAroundSecrets(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		var before, after strings.Builder
		var edits []patch.Edit
		for n, changed := 0, false; n < 60; n++ {
			line := fmt.Sprintf("line %d.\n", n)
			result := line
			switch roll := random.IntN(8); {
			case roll == 0 && !changed:
				line, result = secret+line, secret+line
			case roll <= 2:
				result = strings.Repeat("new "+strings.ToUpper(line), random.IntN(3))
				edits = append(edits, patch.Edit{File: "f", Old: line, New: result})
			}
			changed = result != line
			before.WriteString(line)
			after.WriteString(result)
		}
		expectApplied(t, map[string]string{"f": before.String()}, map[string]string{"f": after.String()}, edits...)
	}
}

func TestRefusals(t *testing.T) {
	files := map[string]string{"f": "top\nabove\nkey = " + secret + "\ntwice\ntwice\n", "latin": "caf\xe9\n"}
	for _, c := range []struct {
		edit patch.Edit
		want string
	}{
		{patch.Edit{File: "f", Old: "key = ", New: "KEY = "}, "line 3 holds a secret"},
		{patch.Edit{File: "f", Old: "above", New: "x"}, "line 3 holds a secret"},
		{patch.Edit{File: "g", New: "copy = " + dummy}, "the dummy of a secret"},
		{patch.Edit{File: "f", Old: "twice", New: "x"}, "more than once"},
		{patch.Edit{File: "f", Old: "absent", New: "x"}, "does not contain"},
		{patch.Edit{File: "f", Old: "top", New: "top"}, "as it was"},
		{patch.Edit{File: "f", Old: "top", New: "a\u202Eb"}, "invisible"},
		{patch.Edit{File: "f", New: "x"}, "it exists"},
		{patch.Edit{File: "latin", Old: "caf", New: "x"}, "not UTF-8"},
		{patch.Edit{File: "../x", New: "x"}, "plain path"},
		{patch.Edit{File: ".git/hooks/pre-commit", New: "x"}, "plain path"},
		{patch.Edit{File: "private/x", New: "x"}, "something else"},
		{patch.Edit{File: "F", New: "x"}, "something else"},
	} {
		if _, err := diff(files, c.edit); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.edit, err, c.want)
		}
	}
}
