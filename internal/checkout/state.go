package checkout

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// workState is what git knows about a folder. Paths are relative to the target.
type workState struct {
	commit, branch string
	dirty          bool
	hasFiles       bool // tracked, or untracked and not ignored
	ignored        map[string]bool
	absent         map[string]string // tracked paths whose content may not be here, and why
}

func (l layout) readState(ctx context.Context, g git) (*workState, error) {
	s := &workState{ignored: map[string]bool{}, absent: map[string]string{}}
	tracked := false
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return g.records(ctx, 0, func(record string) error {
			s.noteStatus(record, l.prefix)
			return nil
		}, append([]string{
			"status", "--porcelain=v2", "-z", "--branch", "--no-renames",
			"--untracked-files=all", "--ignored=matching", "--ignore-submodules=all",
		}, pathspec(l.prefix)...)...)
	})
	group.Go(func() error {
		return g.records(ctx, 0, func(record string) error {
			tracked = true
			s.noteIndex(record, l.prefix)
			return nil
		}, append([]string{"ls-files", "--stage", "-t", "-z"}, pathspec(l.prefix)...)...)
	})
	err := group.Wait()
	s.hasFiles = tracked || s.dirty
	return s, err
}

func (s *workState) noteStatus(record, prefix string) {
	kind, rest, _ := strings.Cut(record, " ")
	switch kind {
	case "#":
		switch name, value, _ := strings.Cut(rest, " "); {
		case name == "branch.oid" && value != "(initial)":
			s.commit = value
		case name == "branch.head" && value != "(detached)":
			s.branch = value
		}
	case "!":
		if path, ok := strings.CutPrefix(rest, prefix); ok {
			s.ignored[strings.TrimSuffix(path, "/")] = true
		}
	default:
		s.dirty = true
	}
}

func (s *workState) noteIndex(record, prefix string) {
	meta, path, _ := strings.Cut(record, "\t")
	path = strings.TrimPrefix(path, prefix)
	switch tag, rest, _ := strings.Cut(meta, " "); {
	case strings.HasPrefix(rest, modeSubmodule):
		s.absent[path] = snapshot.ReasonSubmodule
	case tag == "S":
		s.absent[path] = snapshot.ReasonSparse
	}
}
