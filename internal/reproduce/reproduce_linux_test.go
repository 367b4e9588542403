package reproduce_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/reproduce"
	"github.com/auditfleet/auditfleet/internal/sandbox"
)

func TestGoneIsToldFromBroken(t *testing.T) {
	host, dir := sandbox.New(t.Context(), sandbox.Config{}), t.TempDir()
	defer host.Close()
	write := func(text string) {
		if err := os.WriteFile(filepath.Join(dir, "app.sh"), []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("echo leaked")
	git := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm Flaw && git rev-parse HEAD")
	git.Dir, git.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	commit, err := git.Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		app, command string
		want         reproduce.Outcome
	}{
		{"echo leaked; exit 3", "sh app.sh", reproduce.Appears},
		{"echo denied", "sh app.sh", reproduce.Gone},
		{"echo denied", "sh app.sh | grep leaked", reproduce.Gone},
		{"if then (", "sh app.sh", reproduce.CouldNotRun},
		{"echo no such module; exit 1", "sh app.sh", reproduce.CouldNotRun},
		{"echo denied", "no-such-tool app.sh 2>/dev/null | cat", reproduce.CouldNotRun},
	} {
		write(c.app)
		check := reproduce.Check{Commit: strings.TrimSpace(string(commit)), Files: []string{"app.sh"}, Observation: "leaked", Receipt: contract.Receipt{Command: c.command}}
		if got, err := check.Run(t.Context(), host, checkout.Request{Target: dir}); err != nil || got.Outcome != c.want {
			t.Errorf("%+v: got %+v: %v", c, got, err)
		}
	}
}
