// Package testbed runs the real binaries for end-to-end tests, with the simulator as the only
// stand-in. They get a bare environment: a dummy key, and no model address but a loopback one.
package testbed

import (
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/runfolder"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// Key is the model key that the binaries are given.
const Key = "dummy-model-key"

// A priced model on each protocol.
const (
	Messages  = "anthropic/claude-sonnet-5-6"
	Responses = "openai/gpt-6.2-sol"
	Chat      = "compatible/gpt-6.2-sol"
)

// Root is the module's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// binaries are built from this checkout, unless AUDITFLEET_TEST_BIN names a folder that holds both.
var binaries = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("AUDITFLEET_TEST_BIN"); dir != "" {
		return filepath.Abs(dir)
	}
	return build("./cmd/...")
})

// build puts programs into bin/test, which test packages share so that they link once.
func build(packages string) (string, error) {
	dir := filepath.Join(Root(), "bin", "test")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir+"/", packages)
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return dir, nil
}

// Binary returns the path of "coordinator" or "worker".
func Binary(t testing.TB, program string) string {
	t.Helper()
	dir, err := binaries()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, program)
}

// Bed is one machine with a simulated provider.
type Bed struct {
	T   testing.TB
	Dir string
	Sim *sim.Server
	// SimURL has no path.
	SimURL string
	// Env is the whole environment of every process. A later entry replaces an earlier one.
	Env []string

	folders int
}

// New returns a bed. Without a brain of its own, the simulator plays well.
func New(t testing.TB, options sim.Options) *Bed {
	t.Helper()
	if options.Brain == nil {
		options.Brain = brain.New(brain.Options{})
	}
	b := &Bed{T: t, Dir: t.TempDir(), Sim: sim.New(options)}
	server := httptest.NewServer(b.Sim)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	b.SimURL = server.URL
	b.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.Path("home"), "AUDITFLEET_DATA_DIR=" + b.Path("data"),
		"ANTHROPIC_API_KEY=" + Key, "OPENAI_API_KEY=" + Key}
	t.Cleanup(func() {
		if stats := b.Sim.Stats(); stats.Invalid+stats.DroppedReasoning > 0 {
			t.Errorf("%d requests broke a provider's rule (%s), and %d dropped reasoning", stats.Invalid, stats.LastInvalid, stats.DroppedReasoning)
		}
	})
	return b
}

// Path returns a path inside the bed.
func (b *Bed) Path(elem ...string) string { return filepath.Join(append([]string{b.Dir}, elem...)...) }

// BaseURL is the simulator's address as the model's SDK takes it.
func (b *Bed) BaseURL(model string) string {
	if strings.HasPrefix(model, "anthropic/") {
		return b.SimURL
	}
	return b.SimURL + "/v1"
}

// Model returns the flags that name a model on the simulator.
func (b *Bed) Model(model string) []string {
	return []string{"--model", model, "--base-url", b.BaseURL(model)}
}

// Audit audits a target on the Messages protocol into a new folder, expects the exit code, and
// returns the run once `validate` has passed it. Later flags replace earlier ones.
func (b *Bed) Audit(code int, target string, flags ...string) (*contract.Run, string) {
	b.T.Helper()
	b.folders++
	out := b.Path(fmt.Sprintf("out-%d", b.folders))
	b.Run(append(append([]string{"audit", target, "--out", out}, b.Model(Messages)...), flags...)...).Expect(code)
	return b.Folder(out), out
}

// Folder validates a run folder, and reads it.
func (b *Bed) Folder(dir string) *contract.Run {
	b.T.Helper()
	b.Run("validate", dir).Expect(0)
	run, err := runfolder.Read(dir)
	if err != nil {
		b.T.Fatal(err)
	}
	return run
}

// Write writes files below dir. An empty text deletes its file.
func (b *Bed) Write(dir string, files map[string]string) {
	b.T.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil && text == "" {
			err = os.Remove(path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o644)
		}
		if err != nil {
			b.T.Fatal(err)
		}
	}
}

// Repo makes a git repository with one commit on main, and returns its path.
func (b *Bed) Repo(name string, files map[string]string) string {
	b.T.Helper()
	dir := b.Path("repos", name)
	b.Git(b.Dir, "init", "--quiet", "--initial-branch=main", "--template=", dir)
	b.Commit(dir, files)
	return dir
}

// Commit writes files as Write does, and commits the whole folder.
func (b *Bed) Commit(dir string, files map[string]string) {
	b.T.Helper()
	b.Write(dir, files)
	b.Git(dir, "add", "--all")
	b.Git(dir, "commit", "--quiet", "--allow-empty", "--message=Change")
}

// Git runs git in dir, and returns its output.
func (b *Bed) Git(dir string, args ...string) string {
	b.T.Helper()
	git := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	git.Dir, git.Env = dir, b.Env
	output, err := git.CombinedOutput()
	if err != nil {
		b.T.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
