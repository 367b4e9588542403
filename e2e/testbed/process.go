package testbed

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience is how long anything may take before it counts as hung. It allows for a loaded machine.
const patience = 4 * time.Minute

// Process is a running program. It is killed when the test ends.
type Process struct {
	t              testing.TB
	Cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
}

// Result is how a process ended.
type Result struct {
	t              testing.TB
	args           []string
	Code           int
	Stdout, Stderr string
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// Run runs the coordinator to its end.
func (b *Bed) Run(args ...string) Result {
	b.T.Helper()
	return b.Start(args...).Wait()
}

// Start starts the coordinator.
func (b *Bed) Start(args ...string) *Process {
	b.T.Helper()
	return b.Exec(Binary(b.T, "coordinator"), args...)
}

// Exec starts any program in the bed's folder and environment.
func (b *Bed) Exec(program string, args ...string) *Process {
	b.T.Helper()
	p := &Process{t: b.T, Cmd: exec.Command(program, args...), done: make(chan struct{})}
	p.Cmd.Dir, p.Cmd.Env, p.Cmd.Stdout, p.Cmd.Stderr, p.Cmd.WaitDelay = b.Dir, b.Env, &p.stdout, &p.stderr, time.Second
	if err := p.Cmd.Start(); err != nil {
		b.T.Fatal(err)
	}
	go func() {
		_ = p.Cmd.Wait() // the exit code says it
		close(p.done)
	}()
	b.T.Cleanup(p.Kill)
	return p
}

// Signal sends a signal, if the process still runs.
func (p *Process) Signal(signal os.Signal) { _ = p.Cmd.Process.Signal(signal) }

// Kill ends the process as kill -9 does, and waits for it.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.done
}

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stdout and Stderr return what the process has written so far.
func (p *Process) Stdout() string { return p.stdout.String() }

func (p *Process) Stderr() string { return p.stderr.String() }

// Wait fails the test if the process does not end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatalf("%v hangs:\n%s", p.Cmd.Args[1:], p.Stderr())
	}
	return Result{t: p.t, args: p.Cmd.Args[1:], Code: p.Cmd.ProcessState.ExitCode(), Stdout: p.Stdout(), Stderr: p.Stderr()}
}

// Expect fails the test unless the process exited with the code, and wrote each of the texts.
func (r Result) Expect(code int, texts ...string) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("%v exited with %d, not %d:\n%s%s", r.args, r.Code, code, r.Stdout, r.Stderr)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			r.t.Fatalf("%v did not say %q:\n%s%s", r.args, text, r.Stdout, r.Stderr)
		}
	}
	return r
}

// Eventually fails the test unless the condition comes to hold.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
