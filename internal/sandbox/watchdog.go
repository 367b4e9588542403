package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"time"
)

const (
	// watchInterval bounds how far memory can overshoot: by what the
	// processes can touch in this time, some tens of megabytes a core.
	watchInterval = 20 * time.Millisecond
	clockTicks    = 100 // a second, in /proc
)

// watchdog enforces the limits that span processes, which rlimits cannot and
// for which workers seldom have a cgroup of their own.
type watchdog struct {
	init *os.Process
	proc *os.Root // the sandbox's /proc, which lists exactly its processes
}

func newWatchdog(pid int) (*watchdog, error) {
	proc, err := os.OpenRoot(fmt.Sprintf("/proc/%d/root/proc", pid))
	if err != nil {
		return nil, fmt.Errorf("watch its processes: %w", err)
	}
	first, err := os.FindProcess(pid)
	if err != nil {
		return nil, errors.Join(err, proc.Close())
	}
	// Lets the worker and its watchdog go first. No limit depends on it.
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, pid, 10)
	return &watchdog{init: first, proc: proc}, nil
}

func (w *watchdog) close() {
	_ = w.proc.Close()
	_ = w.init.Release()
}

// watch returns when the sandbox has exited or must be killed, with the limit
// that it reached, if any.
func (w *watchdog) watch(ctx context.Context, limits Limits, timeout time.Duration, flooded, exited <-chan struct{}) (string, error) {
	deadline, tick := time.After(timeout), time.Tick(watchInterval)
	for {
		select {
		case <-exited:
			return "", nil
		case <-ctx.Done():
			return "", ctx.Err()
		case <-deadline:
			return StoppedTime, nil
		case <-flooded:
			return StoppedOutput, nil
		case <-tick:
		}
		switch used, err := w.measure(); {
		case err != nil:
			return "", fmt.Errorf("watch the sandbox's processes: %w", err)
		case used.memoryKB<<10 > megabytes(limits.MemoryMB):
			return StoppedMemory, nil
		case used.ticks > int64(limits.CPUSeconds)*clockTicks:
			return StoppedCPU, nil
		case used.threads >= int64(limits.Processes):
			return StoppedProcesses, nil
		}
	}
}

type usage struct{ memoryKB, ticks, threads int64 }

// measure sums over the sandbox's processes. One that ends meanwhile adds
// nothing; its time turns up in its parent's count.
func (w *watchdog) measure() (usage, error) {
	var used usage
	pids, err := w.numbered(".")
	if err != nil {
		return used, err
	}
	for _, pid := range pids {
		stat, _ := w.proc.ReadFile(pid + "/stat")
		// The name, in brackets, may hold anything. Field 3 follows it.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) < 18 {
			continue
		}
		for _, ticks := range fields[11:15] { // utime, stime, cutime, cstime
			used.ticks += number(ticks)
		}
		used.threads += number(fields[17])
		used.memoryKB += w.memoryKB(pid)
	}
	return used, nil
}

// memoryKB counts what the kernel cannot simply drop. A process whose first
// thread has ended shows its memory only through its other threads.
func (w *watchdog) memoryKB(pid string) int64 {
	if kb := w.statusKB(pid); kb > 0 {
		return kb
	}
	threads, _ := w.numbered(pid + "/task")
	for _, thread := range threads {
		if kb := w.statusKB(pid + "/task/" + thread); kb > 0 {
			return kb
		}
	}
	return 0
}

func (w *watchdog) statusKB(dir string) (kb int64) {
	status, _ := w.proc.ReadFile(dir + "/status")
	for line := range bytes.Lines(status) {
		switch name, value, _ := bytes.Cut(line, []byte(":")); string(name) {
		case "RssAnon", "RssShmem", "VmSwap", "VmPTE":
			kb += number(bytes.Trim(value, " \t\nkB"))
		}
	}
	return kb
}

// numbered lists the process or thread ids in a folder of /proc.
func (w *watchdog) numbered(dir string) ([]string, error) {
	f, err := w.proc.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(-1)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []string
	for _, name := range names {
		if name[0] >= '0' && name[0] <= '9' {
			ids = append(ids, name)
		}
	}
	return ids, nil
}

func number(digits []byte) int64 {
	n, _ := strconv.ParseInt(string(digits), 10, 64) // written by the kernel
	return n
}
