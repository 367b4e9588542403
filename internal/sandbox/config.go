// Package sandbox runs small checks of a target's code under bubblewrap.
//
// A command sees a writable view of the source, the system's toolchains, the
// operator's read-only mounts and a scratch folder, and nothing else. [New]
// proves each control before any target code runs, and nothing here runs a
// command outside the sandbox. Only Linux has one: elsewhere [Host.Status]
// says that it is unavailable.
package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

var (
	// ErrUnavailable means that a control is missing, so nothing was run.
	ErrUnavailable = errors.New("sandbox unavailable")
	// ErrInvalid marks a fault in what was asked for, such as a path that leaves
	// the scratch folder. Its message is fit to hand back to an agent.
	ErrInvalid = errors.New("invalid request")

	errClosed = errors.New("sandbox is closed")
)

// Config is the operator's choice of limits and mounts. The zero value works.
type Config struct {
	// Dir holds extracted sources, bundles and the Go build cache. The default
	// is a private temporary folder, removed by Close.
	Dir    string  `json:"dir,omitempty" yaml:"dir,omitempty"`
	Limits Limits  `json:"limits,omitzero" yaml:"limits,omitempty"`
	Mounts []Mount `json:"mounts,omitempty" yaml:"mounts,omitempty"`
	// MaxConcurrent bounds the commands running at once; the others wait. The
	// default is the number of CPUs, from 2 to 8.
	MaxConcurrent int `json:"max_concurrent,omitempty" yaml:"max_concurrent,omitempty"`
	// Private names folders, such as the data folder, of which no part may be
	// visible. The program sets it, not the operator.
	Private []string `json:"-" yaml:"-"`
}

// Validate reports the first setting that is out of range or unsafe. It looks
// at this machine's folders. New applies it too, and reports through Status.
func (c Config) Validate() error {
	l := c.Limits
	all := []int{c.MaxConcurrent, l.TimeSeconds, l.OutputBytes, l.DiskMB, l.FileSizeMB, l.Processes, l.MemoryMB, l.CPUSeconds}
	for _, n := range all {
		if n < 0 || n > 1<<26 {
			return fmt.Errorf("sandbox limits and max_concurrent must be between 0 (the default) and %d, not %d", 1<<26, n)
		}
	}
	for i, m := range c.Mounts {
		if err := m.validate(c); err != nil {
			return fmt.Errorf("sandbox.mounts[%d] (%s): %w", i, m.Source, err)
		}
	}
	return nil
}

// Limits bound one command, except DiskMB, which bounds a whole session.
// A zero field takes its default. A megabyte is 2^20 bytes.
type Limits struct {
	// TimeSeconds is wall-clock time. Default 120.
	TimeSeconds int `json:"time_seconds" yaml:"time_seconds,omitempty"`
	// OutputBytes is how much output is kept. Default 32,768.
	OutputBytes int `json:"output_bytes" yaml:"output_bytes,omitempty"`
	// DiskMB is scratch and writes to the source view together. Default 512.
	DiskMB int `json:"disk_mb" yaml:"disk_mb,omitempty"`
	// FileSizeMB is the largest file that a command may write. Default 256.
	FileSizeMB int `json:"file_size_mb" yaml:"file_size_mb,omitempty"`
	// Processes counts threads too. Default 512.
	Processes int `json:"processes" yaml:"processes,omitempty"`
	// MemoryMB is resident memory, summed over all processes. Default 2,048.
	MemoryMB int `json:"memory_mb" yaml:"memory_mb,omitempty"`
	// CPUSeconds is processor time, summed over all processes. Default 240.
	CPUSeconds int `json:"cpu_seconds" yaml:"cpu_seconds,omitempty"`
}

func (l Limits) withDefaults() Limits {
	return Limits{
		TimeSeconds: cmp.Or(l.TimeSeconds, 120),
		OutputBytes: cmp.Or(l.OutputBytes, 32<<10),
		DiskMB:      cmp.Or(l.DiskMB, 512),
		FileSizeMB:  cmp.Or(l.FileSizeMB, 256),
		Processes:   cmp.Or(l.Processes, 512),
		MemoryMB:    cmp.Or(l.MemoryMB, 2048),
		CPUSeconds:  cmp.Or(l.CPUSeconds, 240),
	}
}

func megabytes(n int) int64 { return int64(n) << 20 }

// within reports whether the clean path p is dir or lies below it.
func within(p, dir string) bool {
	return p == dir || strings.HasPrefix(p, strings.TrimSuffix(dir, "/")+"/")
}

// localPath cleans p, which must name something strictly below its root.
func localPath(p string) (string, error) {
	clean := filepath.Clean(p)
	if !filepath.IsLocal(p) || clean == "." || strings.ContainsRune(p, 0) {
		return "", fmt.Errorf("%w: path %q must be relative and stay inside its folder", ErrInvalid, p)
	}
	return clean, nil
}

// realPath resolves the links in as much of p as exists.
func realPath(p string) string {
	if abs, err := filepath.Abs(p); err == nil {
		p = abs
	}
	if resolved, err := filepath.EvalSymlinks(p); err == nil {
		return resolved
	}
	if parent := filepath.Dir(p); parent != p {
		return filepath.Join(realPath(parent), filepath.Base(p))
	}
	return p
}
