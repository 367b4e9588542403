package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Host is one worker's sandbox. It is safe for concurrent use.
type Host struct {
	config Config
	status Status
	tools  tools
	view   []string // bubblewrap's arguments for the system's folders
	cache  *cache
	slots  chan struct{}

	// life ends at Close, and with it every command.
	life context.Context
	end  context.CancelFunc
	busy sync.WaitGroup

	goPackages string // what the shared Go build cache holds

	mu       sync.Mutex
	sessions map[*Session]struct{}
	versions map[string]*task[[]string] // by set of mounts
	goCaches map[string]*task[string]   // by set of mounts
}

// Status says whether target code may run here.
type Status struct {
	Ready bool `json:"ready"`
	// Missing names the first control that failed.
	Missing string  `json:"missing,omitempty"`
	Remedy  string  `json:"remedy,omitempty"`
	Probes  []Probe `json:"probes"`
}

// Probe is the outcome of trying one control.
type Probe struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail,omitempty"`
}

// New proves every control with harmless probes. It never fails: if a control
// is missing, Status says which, and the host runs nothing. ctx bounds only
// the probes. Close the host in either case.
func New(ctx context.Context, config Config) *Host {
	config.Limits = config.Limits.withDefaults()
	h := &Host{
		config:     config,
		goPackages: commonGoPackages,
		sessions:   map[*Session]struct{}{},
		versions:   map[string]*task[[]string]{},
		goCaches:   map[string]*task[string]{},
	}
	h.life, h.end = context.WithCancel(context.WithoutCancel(ctx))
	if h.prepare(ctx) {
		h.probe(ctx)
	}
	h.status.Ready = h.status.Missing == ""
	return h
}

// prepare checks what must be in place before a probe can run.
func (h *Host) prepare(ctx context.Context) bool {
	if !h.record("linux", checkPlatform(), "Run workers on Linux, on amd64 or arm64.") ||
		!h.record("configuration", h.config.Validate(), "Correct the sandbox settings.") ||
		!h.record("bubblewrap", h.tools.findBubblewrap(ctx), "Install bubblewrap 0.5 or later (apt install bubblewrap), with bwrap on PATH.") ||
		!h.record("util-linux", h.tools.findUtilities(), "Install util-linux and mount (apt install util-linux mount).") {
		return false
	}
	var err error
	h.cache, err = newCache(h.config.Dir)
	if !h.record("cache folder", err, "Set sandbox.dir to a folder that the worker can write.") {
		return false
	}
	h.busy.Go(h.cache.sweep)
	h.slots = make(chan struct{}, cmp.Or(h.config.MaxConcurrent, min(max(runtime.GOMAXPROCS(0), 2), 8)))
	h.view = systemView(slices.Concat(h.config.privateDirs(), homes(), []string{h.cache.dir}))
	return true
}

// record notes a probe's outcome and reports whether it passed.
func (h *Host) record(name string, err error, remedy string) bool {
	probe := Probe{Name: name, OK: err == nil}
	if err != nil {
		probe.Detail = err.Error()
		if h.status.Missing == "" {
			h.status.Missing, h.status.Remedy = name, fmt.Sprintf("%s (%s)", remedy, probe.Detail)
		}
	}
	h.status.Probes = append(h.status.Probes, probe)
	return probe.OK
}

// Status returns what New found.
func (h *Host) Status() Status {
	status := h.status
	status.Probes = slices.Clone(status.Probes)
	return status
}

// Close stops running commands, closes every session and removes the
// extracted sources and bundles.
func (h *Host) Close() error {
	h.mu.Lock()
	h.end()
	sessions := slices.Collect(maps.Keys(h.sessions))
	h.mu.Unlock()
	var errs []error
	for _, s := range sessions {
		errs = append(errs, s.Close())
	}
	h.busy.Wait()
	if h.cache != nil {
		errs = append(errs, h.cache.close())
	}
	return errors.Join(errs...)
}

// task is work that all callers share, and that outlives any one of them.
type task[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// shared runs work once per key of tasks. A failure is not remembered.
func shared[T any](ctx context.Context, h *Host, tasks map[string]*task[T], key string, work func(context.Context) (T, error)) (T, error) {
	var zero T
	h.mu.Lock()
	if h.life.Err() != nil {
		h.mu.Unlock()
		return zero, errClosed
	}
	t := tasks[key]
	if t == nil {
		t = &task[T]{done: make(chan struct{})}
		tasks[key] = t
		h.busy.Go(func() {
			defer close(t.done)
			if t.value, t.err = work(h.life); t.err != nil {
				h.mu.Lock()
				defer h.mu.Unlock()
				delete(tasks, key)
			}
		})
	}
	h.mu.Unlock()
	select {
	case <-t.done:
		return t.value, t.err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// tools are the programs that build a sandbox.
type tools struct {
	bwrap, nsenter, prlimit, shell string
	// disableUserns is whether bwrap has that option (0.8 and later). The
	// system call filter refuses nested user namespaces either way.
	disableUserns bool
}

func (t *tools) findBubblewrap(ctx context.Context) error {
	var err error
	if t.bwrap, err = exec.LookPath("bwrap"); err != nil {
		return errors.New("bwrap is not on PATH")
	}
	cmd := exec.CommandContext(ctx, t.bwrap, "--help")
	cmd.Env = []string{}
	help, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s --help: %w", t.bwrap, err)
	}
	if !strings.Contains(string(help), "--clearenv") {
		return fmt.Errorf("%s is too old", t.bwrap)
	}
	t.disableUserns = strings.Contains(string(help), "--disable-userns")
	return nil
}

func (t *tools) findUtilities() error {
	for _, name := range []string{"mount", "nsenter", "prlimit", "unshare"} {
		if systemProgram(name) == "" {
			return fmt.Errorf("%s is in none of %s", name, systemPath)
		}
	}
	t.nsenter, t.prlimit = systemProgram("nsenter"), systemProgram("prlimit")
	t.shell = cmp.Or(systemProgram("bash"), "/bin/sh")
	return nil
}

// systemProgram finds a program that is visible inside the sandbox, or "".
func systemProgram(name string) string {
	for dir := range strings.SplitSeq(systemPath, ":") {
		program := dir + "/" + name
		if info, err := os.Stat(program); err == nil && !info.IsDir() && info.Mode()&0o001 != 0 && inSystemDir(realPath(program)) {
			return program
		}
	}
	return ""
}
