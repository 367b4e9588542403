package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// outerScript makes the sandbox the kernel's first choice when memory runs out.
const outerScript = `echo 1000 >/proc/self/oom_score_adj || :; exec "$@"`

// initScript is process 1: when it ends, the kernel kills all the others. It
// says that the sandbox is built, then waits until the watchdog is in place.
// If the worker has died by then, the read fails and nothing runs.
const initScript = `echo >&8 && read -r _ || exit; exec 8>&- </dev/null; umask 022; cd ` + srcDir + `; "$@"; exit $?`

// process is a started sandbox, with the worker's ends of its pipes.
type process struct {
	cmd                        *exec.Cmd
	output, info, built, begin *os.File
}

func (s *Session) launch(ctx context.Context, c Command, limits Limits) (Result, error) {
	// The sandbox dies with the thread that started it, so keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	p, err := s.spawn(ctx, c.Script, limits)
	if err != nil {
		return Result{}, fmt.Errorf("start the sandbox: %w", err)
	}
	defer func() { closeAll(p.output, p.info, p.built, p.begin) }()
	out := newOutput(limits.OutputBytes)
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_, _ = io.Copy(out, p.output) // ends when the last writer is gone
		_ = p.cmd.Wait()              // the status is read from ProcessState
	}()

	dog, err := p.attach(ctx)
	if err != nil {
		closeAll(p.begin)
		_ = p.cmd.Process.Kill()
		<-exited
		text, _ := out.text()
		return Result{}, fmt.Errorf("start the sandbox: %w: %s", err, strings.TrimSpace(text))
	}
	defer dog.close()
	timeout := time.Duration(limits.TimeSeconds) * time.Second
	if c.Timeout > 0 {
		timeout = min(timeout, c.Timeout)
	}
	began := time.Now()
	_, _ = p.begin.WriteString("\n") // fails only if the sandbox is already dead
	stopped, err := dog.watch(ctx, limits, timeout, out.flooded, exited)
	_ = dog.init.Kill() // fails only if it has ended by itself
	<-exited
	if err != nil {
		return Result{}, err
	}
	if p.cmd.ProcessState.ExitCode() < 0 {
		return Result{}, fmt.Errorf("the sandbox was ended from outside: %s", p.cmd.ProcessState)
	}
	result := Result{Exit: p.cmd.ProcessState.ExitCode(), Stopped: stopped, Duration: time.Since(began), Limits: limits}
	result.Output, result.Truncated = out.text()
	return result, nil
}

func (s *Session) spawn(ctx context.Context, script string, limits Limits) (*process, error) {
	filter, err := syscallFilter()
	if err != nil {
		return nil, err
	}
	var (
		p                                                     process
		output, info, built, begin, filterFile, scriptContent *os.File
		errs                                                  [8]error
	)
	p.output, output, errs[0] = os.Pipe()
	p.info, info, errs[1] = os.Pipe()
	p.built, built, errs[2] = os.Pipe()
	begin, p.begin, errs[3] = os.Pipe()
	filterFile, errs[4] = memoryFile(filter)
	scriptContent, errs[5] = memoryFile([]byte(script))
	errs[6] = output.Chmod(0o622) // lets the sandbox user open /dev/stderr, but not to read it
	errs[7] = sealDescriptors()
	defer closeAll(output, info, built, begin, filterFile, scriptContent)

	if err = errors.Join(errs[:]...); err == nil {
		t := s.host.tools
		argv := slices.Concat([]string{t.bwrap}, s.host.bwrapArgs(s.args), []string{"--", t.prlimit}, rlimits(limits),
			[]string{"/bin/sh", "-c", initScript, "init", t.shell, scriptFile})
		// Cancelling kills process 1 instead, so that bwrap waits for the rest.
		p.cmd = s.space.enter(context.WithoutCancel(ctx), true, outerScript, argv...)
		p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = begin, output, output
		p.cmd.ExtraFiles = append(p.cmd.ExtraFiles, info, filterFile, scriptContent, built) // 5 to 8
		p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}                              // out of reach of a terminal's Ctrl-C
		err = p.cmd.Start()
	}
	if err != nil {
		closeAll(p.output, p.info, p.built, p.begin)
		return nil, err
	}
	return &p, nil
}

// rlimits are set inside the sandbox's own user namespace, where the kernel
// counts only its processes. Address space is not limited: the runtimes of Go,
// Node and Java, and AddressSanitizer, reserve far more than they use.
func rlimits(l Limits) []string {
	return []string{
		fmt.Sprintf("--nproc=%d", l.Processes),
		fmt.Sprintf("--fsize=%d", megabytes(l.FileSizeMB)),
		fmt.Sprintf("--cpu=%d:%d", l.CPUSeconds, l.CPUSeconds+1),
		"--nofile=1024", "--core=0",
	}
}

// attach waits until the sandbox is built, and returns a watchdog on it.
func (p *process) attach(ctx context.Context) (*watchdog, error) {
	defer context.AfterFunc(ctx, func() { closeAll(p.info, p.built) })()
	var info struct {
		PID int `json:"child-pid"`
	}
	if err := json.NewDecoder(p.info).Decode(&info); err != nil {
		return nil, errors.New("bubblewrap did not start")
	}
	if _, err := io.ReadFull(p.built, make([]byte, 1)); err != nil {
		return nil, errors.New("bubblewrap could not build it")
	}
	return newWatchdog(info.PID)
}

// closeAll closes files that hold no unwritten data. Nil ones are fine.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
