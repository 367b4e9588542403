package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// workerScript makes the test binary act as a worker that runs this script.
const workerScript = "SANDBOX_TEST_WORKER_SCRIPT"

func TestMain(m *testing.M) {
	if script := os.Getenv(workerScript); script != "" {
		h := New(context.Background(), Config{})
		result, _, err := h.Once(context.Background(), source(nil), Command{Script: script}, Overrides{})
		fmt.Println(result.Output, err, h.Close())
		return
	}
	os.Exit(m.Run())
}

// TestAsOrdinaryUser repeats the suite without root. For an ordinary user,
// the suite itself is that run.
func TestAsOrdinaryUser(t *testing.T) {
	if !privileged() {
		return
	}
	t.Parallel()
	const uid = 54321
	home, err := os.MkdirTemp("", "sandbox-user-")
	must(t, err)
	defer os.RemoveAll(home)
	binary, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	// A child that another test forks meanwhile would keep the copy open for writing.
	syscall.ForkLock.RLock()
	err = os.WriteFile(home+"/test", binary, 0o755)
	syscall.ForkLock.RUnlock()
	must(t, err)
	must(t, os.Chown(home+"/test", uid, uid))
	must(t, os.Chown(home, uid, uid))
	cmd := exec.CommandContext(t.Context(), home+"/test", "-test.v")
	cmd.Dir, cmd.Env = home, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: TestReplay") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readyHost(t testing.TB, config Config) *Host {
	t.Helper()
	if config.Dir == "" {
		config.Dir = filepath.Join(t.TempDir(), "odd, name: here") // below a 0700 folder
	}
	h := New(t.Context(), config)
	t.Cleanup(func() { must(t, h.Close()) })
	if !h.Status().Ready {
		t.Fatalf("no sandbox: %+v", h.Status())
	}
	return h
}

func writeTree(dir string, files map[string]string) error {
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		var err error
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			err = os.Symlink(target, name)
		} else {
			err = os.WriteFile(name, []byte(content), 0o444)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// folder makes a readable folder of files. Content "-> X" is a link to X.
func folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o755))
	must(t, writeTree(dir, files))
	return dir
}

func source(files map[string]string) Source {
	return Source{ID: digest(files), Repo: "acme/shop", Extract: func(dir string) error { return writeTree(dir, files) }}
}

func open(t testing.TB, h *Host, src Source) *Session {
	t.Helper()
	s, err := h.Open(t.Context(), src)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func run(t testing.TB, s *Session, script string, files ...File) Result {
	t.Helper()
	result, err := s.Run(t.Context(), Command{Script: script, Files: files})
	must(t, err)
	return result
}

func wantOutput(t testing.TB, s *Session, script, want string, files ...File) {
	t.Helper()
	if got := run(t, s, script, files...); strings.TrimSpace(got.Output) != want {
		t.Errorf("%s\ngot %+v\nwant output %q", script, got, want)
	}
}

func wantFailure(t testing.TB, s *Session, scripts ...string) {
	t.Helper()
	for _, script := range scripts {
		if got := run(t, s, script); got.Exit == 0 || got.Exit == 127 {
			t.Errorf("%s\nshould be refused, got %+v", script, got)
		}
	}
}

// sleeper returns a command that waits, and a count of the processes running it.
func sleeper() (command string, running func() int) {
	seconds := fmt.Sprintf("60.%d", time.Now().UnixNano())
	return "sleep " + seconds, func() (n int) {
		names, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, name := range names {
			if line, _ := os.ReadFile(name); string(line) == "sleep\x00"+seconds+"\x00" {
				n++
			}
		}
		return n
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until " + what)
		}
	}
}
