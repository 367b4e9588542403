package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestHostFilesAreHidden(t *testing.T) {
	outside := folder(t, map[string]string{"secret": "hidden"})
	h := readyHost(t, Config{})
	s := open(t, h, source(map[string]string{"link": "-> " + outside + "/secret", "a": "shown"}))
	wantOutput(t, s, "cat a; echo; pwd; echo $HOME $TMPDIR; id -un", "shown\n/src\n/scratch /scratch\nsandbox")
	inherited, err := syscall.Open(outside+"/secret", syscall.O_RDONLY, 0) // not closed on exec
	must(t, err)
	high, err := unix.FcntlInt(uintptr(inherited), unix.F_DUPFD, 100)
	must(t, errors.Join(err, syscall.Close(inherited)))
	defer func() { must(t, syscall.Close(high)) }()
	wantOutput(t, s, "ls /proc/self/fd; ls /proc/1/fd", "0\n1\n2\n3\n0\n1\n2")
	wantFailure(t, s, "cat link", "cat "+outside+"/secret", "cat /proc/1/root"+outside+"/secret", fmt.Sprintf("ls %q", h.config.Dir),
		"ls /root", "ls /home", "ls /sys", "ls /var", "ls /etc/shadow", "ls /etc/ssh",
		"touch /x", "touch /dev/x", "touch /usr/x", "touch /etc/x", "echo >>/etc/passwd", "echo >>/run/script", "test -w /proc/1/mem")
}

func TestPrivateFolderAmongTheToolchainsIsCovered(t *testing.T) {
	h := readyHost(t, Config{Private: []string{"/usr/include", "/usr/include/linux"}})
	wantOutput(t, open(t, h, source(nil)), "ls -A /usr/include | wc -l", "0")
}

func worker(t *testing.T, script string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(), workerScript + "=" + script}
	return cmd
}

func TestModelKeyCannotBeRead(t *testing.T) {
	key := "dummy-" + strings.Repeat("k", 12)
	cmd := worker(t, "env; cat /proc/*/environ /proc/*/task/*/environ /proc/*/cmdline")
	cmd.Env = append(cmd.Env, "ANTHROPIC_API_KEY="+key)
	out, err := cmd.CombinedOutput()
	must(t, err)
	if strings.Count(string(out), "HOME=/scratch") < 3 || strings.Contains(string(out), key) {
		t.Errorf("want every process's environment, without the key:\n%s", out)
	}
}

func TestOnlyAPrivateLoopback(t *testing.T) {
	s := open(t, readyHost(t, Config{}), source(nil))
	const connect = `python3 -c 'import socket; socket.socket(socket.%s).connect(%s)'`
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer tcp.Close()
	scripts := []string{fmt.Sprintf(connect, "AF_INET", fmt.Sprintf(`("127.0.0.1", %d)`, tcp.Addr().(*net.TCPAddr).Port))}
	for _, name := range []string{filepath.Join(t.TempDir(), "s"), fmt.Sprintf("@sandbox-test-%d", os.Getpid())} {
		l, err := net.Listen("unix", name)
		must(t, err)
		defer l.Close()
		scripts = append(scripts, fmt.Sprintf(connect, "AF_UNIX", `"`+strings.Replace(name, "@", `\0`, 1)+`"`))
	}
	for _, script := range scripts {
		if out, err := exec.Command("/bin/sh", "-c", "PATH="+systemPath+"; "+script).CombinedOutput(); err != nil {
			t.Fatalf("%s should work outside: %v %s", script, err, out)
		}
	}
	wantFailure(t, s, scripts...)
	wantOutput(t, s, `python3 -c '
import socket
server = socket.create_server(("localhost", 0))
socket.create_connection(server.getsockname()).send(b"own")
print(server.accept()[0].recv(3).decode())'`, "own")
}

func TestNoWayToGainPrivilege(t *testing.T) {
	h := readyHost(t, Config{})
	h.tools.disableUserns = false // as with an older bwrap, where the filter stands alone
	s := open(t, h, source(nil))
	wantFailure(t, s, "unshare -Urm true", "unshare -m true", "mount -t tmpfs x /tmp", "umount /src", "prlimit --nproc=9999 true")
	wantOutput(t, s, `python3 -c '
import errno, os, socket
for call in (lambda: os.memfd_create("x"), lambda: socket.socket(socket.AF_VSOCK)):
    try: call()
    except OSError as e: print(errno.errorcode[e.errno])'`, "ENOSYS\nEAFNOSUPPORT")
}

func TestLimits(t *testing.T) {
	limits := Limits{TimeSeconds: 60, OutputBytes: 200, DiskMB: 4, FileSizeMB: 1, Processes: 16, MemoryMB: 48, CPUSeconds: 1}
	h := readyHost(t, Config{Limits: limits})
	for name, c := range map[string]struct {
		Command
		stopped string
	}{
		"time":               {Command{Script: "sleep 30", Timeout: 50 * time.Millisecond}, StoppedTime},
		"output":             {Command{Script: "head -c 1000000 /dev/zero; sleep 30"}, StoppedOutput},
		"file size":          {Command{Script: "head -c 2000000 /dev/zero >big"}, StoppedFileSize},
		"disk, all together": {Command{Script: "for d in /src /scratch /tmp /dev/shm /gocache; do head -c 1000000 /dev/zero >$d/f || exit; done"}, StoppedDisk},
		"inodes":             {Command{Script: "seq 3000 | xargs touch 2>/dev/null"}, StoppedDisk},
		"given files":        {Command{Files: []File{{"f", strings.Repeat("x", 2<<20)}}}, StoppedFileSize},
		"processes":          {Command{Script: "for i in $(seq 24); do sleep 30 & done; wait"}, StoppedProcesses},
		"memory, summed":     {Command{Script: "for i in 1 2 3 4; do dd if=/dev/zero bs=16M count=1 | sleep 30 & done; wait"}, StoppedMemory},
		"memory, within":     {Command{Script: "dd if=/dev/zero bs=16M count=1 | sleep 0.1"}, ""},
		"cpu, summed":        {Command{Script: "for i in 1 2; do (while :; do :; done) & done; wait"}, StoppedCPU},
	} {
		t.Run(name, func(t *testing.T) {
			got, _, err := h.Once(t.Context(), source(nil), c.Command, Overrides{})
			must(t, err)
			if got.Stopped != c.stopped || got.Limits != limits || (got.Exit == 0) != (c.stopped == "") {
				t.Errorf("got %+v, want it stopped by %q", got, c.stopped)
			}
		})
	}
	t.Run("head and tail", func(t *testing.T) {
		got := run(t, open(t, h, source(nil)), `printf 'first\377\0'; seq 1000; echo last >/dev/stderr; exit 7`)
		if !got.Truncated || got.Exit != 7 || len(got.Output) > 250 || !strings.HasPrefix(got.Output, "first??1") || !strings.HasSuffix(got.Output, "1000\nlast\n") {
			t.Errorf("got %+v", got)
		}
	})
	t.Run("a full or locked session recovers", func(t *testing.T) {
		s := open(t, h, source(nil))
		run(t, s, "for i in 1 2 3 4 5; do head -c 1000000 /dev/zero >~/$i; done; chmod 0 ~ /src")
		run(t, s, "rm ~/[1-5]; chmod 755 /src")
		wantOutput(t, s, "cat ~/f; pwd", "room/src", File{"f", "room"})
	})
}

func TestTimeoutCannotExceedTheLimit(t *testing.T) {
	h := readyHost(t, Config{Limits: Limits{TimeSeconds: 1}})
	got, _, err := h.Once(t.Context(), source(nil), Command{Script: "sleep 30", Timeout: time.Hour}, Overrides{})
	if err != nil || got.Stopped != StoppedTime {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestNothingOutlivesRun(t *testing.T) {
	sleep, running := sleeper()
	s := open(t, readyHost(t, Config{}), source(nil))
	wantOutput(t, s, "setsid "+sleep+" >/dev/null 2>&1 & until grep -q ^sleep /proc/$!/cmdline; do :; done; echo started", "started")
	if running() != 0 {
		t.Error("a background process outlived Run")
	}
}

func TestNothingOutlivesAKilledWorker(t *testing.T) {
	sleep, running := sleeper()
	cmd := worker(t, "setsid "+sleep+" & "+sleep)
	must(t, cmd.Start())
	eventually(t, "both run", func() bool { return running() == 2 })
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	eventually(t, "both are gone", func() bool { return running() == 0 })

	tmp := strings.TrimPrefix(cmd.Env[1], "TMPDIR=")
	left, _ := filepath.Glob(tmp + "/" + cachePrefix + "*")
	if len(left) != 1 {
		t.Fatalf("want the killed worker's cache, got %q", left)
	}
	must(t, os.Chtimes(left[0], time.Time{}, time.Now().Add(-time.Hour)))
	readyHost(t, Config{Dir: tmp})
	eventually(t, "its cache is swept", func() bool { _, err := os.Stat(left[0]); return err != nil })
}

func TestConcurrencyCancelAndClose(t *testing.T) {
	sleep, running := sleeper()
	h := readyHost(t, Config{MaxConcurrent: 1})
	first, second := open(t, h, source(nil)), open(t, h, source(nil))
	run(t, second, "true")
	done := make(chan error)
	go func() {
		_, err := first.Run(t.Context(), Command{Script: sleep})
		done <- err
	}()
	eventually(t, "the first runs", func() bool { return running() == 1 })
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := second.Run(ctx, Command{Script: "touch ~/ran"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the second command should wait, got %v", err)
	}
	must(t, first.Close())
	if err := <-done; !errors.Is(err, context.Canceled) || running() != 0 {
		t.Errorf("after Close: %v, %d still running", err, running())
	}
	wantOutput(t, second, "ls ~; echo free", "free")
}

func TestMissingControlIsNamed(t *testing.T) {
	bwrap, err := exec.LookPath("bwrap")
	must(t, err)
	// without stands in for a bwrap that ignores one option.
	without := func(option string) string {
		return fmt.Sprintf("#!/bin/sh\nfor a; do shift; [ \"$a\" = %s ] || set -- \"$@\" \"$a\"; done\nexec %s \"$@\"\n", option, bwrap)
	}
	for missing, program := range map[string]string{
		"bubblewrap":      "",
		"user namespaces": "#!/bin/sh\n[ \"$1\" = --help ] && echo --clearenv\n",
		"network":         without("--unshare-net"),
	} {
		dir, err := os.MkdirTemp("", "sandbox-path-")
		must(t, err)
		defer os.RemoveAll(dir)
		must(t, os.Chmod(dir, 0o755))
		if program != "" {
			must(t, os.WriteFile(dir+"/bwrap", []byte(program), 0o755))
		}
		t.Setenv("PATH", dir)
		h := New(t.Context(), Config{})
		status := h.Status()
		failed := slices.ContainsFunc(status.Probes, func(p Probe) bool { return p.Name == missing && !p.OK })
		if status.Ready || status.Missing != missing || status.Remedy == "" || !failed {
			t.Errorf("want %s missing, got %+v", missing, status)
		}
		if _, err := h.Replay(t.Context(), source(nil), Check{Observation: "x", Cited: []string{"a"}}); !errors.Is(err, ErrUnavailable) {
			t.Errorf("Replay without %s: %v", missing, err)
		}
		if text := h.Describe(t.Context(), "", nil); !strings.Contains(text, missing) || h.Capabilities("") != nil {
			t.Errorf("without %s: %q, %q", missing, text, h.Capabilities(""))
		}
		must(t, h.Close())
	}
}
