package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"
)

// File is written to the scratch folder before a command runs.
type File struct {
	// Path is relative to the scratch folder.
	Path    string `json:"path"`
	Content string `json:"content"`
}

// Command is a shell script. It starts in /src, with scratch at /scratch.
type Command struct {
	Script string `json:"script"`
	Files  []File `json:"files,omitempty"`
	// Timeout shortens the time limit. Zero means the limit.
	Timeout time.Duration `json:"timeout_ns,omitempty"`
}

// Result is what a command did.
type Result struct {
	// Output is standard output and error together, as valid UTF-8 without
	// NUL. If Truncated, a note stands in place of its middle.
	Output    string `json:"output"`
	Truncated bool   `json:"truncated,omitempty"`
	// Exit is the shell's status: 128 plus the signal if it was killed.
	Exit int `json:"exit"`
	// Stopped names the limit that ended the command, or is empty.
	Stopped  string        `json:"stopped,omitempty"`
	Duration time.Duration `json:"duration_ns"`
	Limits   Limits        `json:"limits"`
}

// The values of [Result.Stopped].
const (
	StoppedTime      = "time"
	StoppedOutput    = "output"
	StoppedDisk      = "disk"
	StoppedFileSize  = "file size"
	StoppedProcesses = "processes"
	StoppedMemory    = "memory"
	StoppedCPU       = "cpu"
)

// maxScript is far above what an agent can write in one turn.
const maxScript = 4 << 20

// Run runs c and returns once all its processes are gone. An error means that
// ctx ended, that the sandbox itself failed or, with [ErrInvalid], that c was
// malformed. Waiting for a turn does not count against the time limit.
func (s *Session) Run(ctx context.Context, c Command) (Result, error) {
	return s.run(ctx, c, s.limits)
}

func (s *Session) run(ctx context.Context, c Command, limits Limits) (Result, error) {
	if len(c.Script) > maxScript {
		return Result{}, fmt.Errorf("%w: the script is longer than %d bytes", ErrInvalid, maxScript)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return Result{}, errClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	result, err := s.prepareAndLaunch(ctx, c, limits)
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return result, err
}

func (s *Session) prepareAndLaunch(ctx context.Context, c Command, limits Limits) (Result, error) {
	if err := s.start(ctx); err != nil {
		return Result{}, err
	}
	if err := s.attachGoCache(ctx, c); err != nil {
		return Result{}, err
	}
	if stopped, err := s.writeFiles(c.Files, limits); err != nil {
		return Result{}, err
	} else if stopped != "" {
		return Result{Output: "The files did not fit, so the script was not run.\n", Exit: 1, Stopped: stopped, Limits: limits}, nil
	}
	select {
	case s.host.slots <- struct{}{}:
		defer func() { <-s.host.slots }()
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}
	result, err := s.launch(ctx, c, limits)
	if err == nil && result.Stopped == "" {
		result.Stopped = s.limitBehind(result.Exit)
	}
	return result, err
}

// limitBehind names the limit, of those that the kernel enforces, that
// explains an exit status.
func (s *Session) limitBehind(exit int) string {
	switch {
	case exit == 128+int(syscall.SIGXFSZ):
		return StoppedFileSize
	case exit == 128+int(syscall.SIGXCPU):
		return StoppedCPU
	case exit != 0 && s.space.full():
		return StoppedDisk
	}
	return ""
}

// writeFiles returns the limit that the files exceed, if any.
func (s *Session) writeFiles(files []File, limits Limits) (string, error) {
	if err := s.space.root.Chmod("scratch", 0o755); err != nil { // a command may have locked it
		return "", err
	}
	scratch, err := s.space.root.OpenRoot("scratch")
	if err != nil {
		return "", err
	}
	defer scratch.Close()
	for _, f := range files {
		name, err := scratchPath(f.Path)
		if err != nil {
			return "", err
		}
		if int64(len(f.Content)) > megabytes(limits.FileSizeMB) {
			return StoppedFileSize, nil
		}
		if err := putFile(scratch, name, f.Content, 0o755); errors.Is(err, syscall.ENOSPC) {
			return StoppedDisk, nil
		} else if err != nil {
			return "", fmt.Errorf("%w: cannot write %q: %w", ErrInvalid, f.Path, err)
		}
	}
	return "", nil
}

// scratchPath also takes a path in the form that a command would use.
func scratchPath(p string) (string, error) {
	if len(p) > 1024 {
		return "", fmt.Errorf("%w: a path is longer than 1024 bytes", ErrInvalid)
	}
	return localPath(strings.TrimPrefix(p, scratchDir+"/"))
}
