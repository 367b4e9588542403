package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
)

// Source is a snapshot to run commands on.
type Source struct {
	// ID identifies the content. Sessions with one ID share one extraction.
	ID string
	// Repo selects the operator's mounts.
	Repo string
	// Extract fills an empty folder. The first Run that needs it calls it, so
	// it must stay usable until the session is closed.
	Extract func(dir string) error
	Bundles []Bundle
}

// Session is one task's scratch folder and writable view of the source. Its
// methods are safe for concurrent use, and take turns.
type Session struct {
	host      *Host
	source    Source
	limits    Limits
	overrides Overrides

	life context.Context
	end  context.CancelFunc

	mu      sync.Mutex
	space   *space   // nil until the first command
	trees   []*tree  // the source, then the bundles
	args    []string // bubblewrap's arguments for mounts and variables
	goCache bool     // whether the shared Go build cache has been seen to
}

// Open returns a session on src. It costs nothing until the first Run.
func (h *Host) Open(ctx context.Context, src Source) (*Session, error) {
	if !h.status.Ready {
		return nil, fmt.Errorf("%w: missing %s: %s", ErrUnavailable, h.status.Missing, h.status.Remedy)
	}
	if src.ID == "" || src.Extract == nil {
		return nil, errors.New("a sandbox source needs an ID and an Extract function")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return h.open(src, h.config.Limits)
}

func (h *Host) open(src Source, limits Limits) (*Session, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.life.Err() != nil {
		return nil, errClosed
	}
	s := &Session{host: h, source: src, limits: limits}
	s.life, s.end = context.WithCancel(h.life)
	h.sessions[s] = struct{}{}
	return s, nil
}

// Close stops a running command and discards all that the session wrote.
func (s *Session) Close() error {
	s.end()
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.discard()
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	delete(s.host.sessions, s)
	return err
}

func (s *Session) discard() error {
	if s.space != nil {
		s.space.close()
	}
	var errs []error
	for _, t := range s.trees {
		errs = append(errs, s.host.cache.release(t))
	}
	s.space, s.trees, s.args = nil, nil, nil
	return errors.Join(errs...)
}

// start builds the session's space, unless it is there.
func (s *Session) start(ctx context.Context) error {
	if s.space != nil {
		return nil
	}
	mounts, err := s.fetch(ctx)
	if err == nil {
		err = s.build(ctx, mounts)
	}
	if err != nil {
		return errors.Join(err, s.discard())
	}
	return nil
}

// fetch acquires the source and the bundles, and returns what to mount.
func (s *Session) fetch(ctx context.Context) ([]Mount, error) {
	source, err := s.host.cache.acquire(ctx, "source "+s.source.ID, s.source.Extract)
	if err != nil {
		return nil, fmt.Errorf("extract the source: %w", err)
	}
	s.trees = append(s.trees, source)
	mounts := s.host.mountsFor(s.source.Repo)
	for i, b := range sortedBundles(s.source.Bundles) {
		if _, err := localPath(b.Lockfile); err != nil {
			return nil, err
		}
		unpacked, err := s.host.cache.acquire(ctx, "bundle "+b.Key, func(dir string) error { return b.unpack(ctx, dir) })
		if err != nil {
			return nil, fmt.Errorf("unpack the bundle for %q: %w", b.Lockfile, err)
		}
		s.trees = append(s.trees, unpacked)
		mounts = append(mounts, b.mounts(unpacked.dir, i)...)
	}
	return mounts, nil
}

func (s *Session) build(ctx context.Context, mounts []Mount) (err error) {
	if s.space, err = newSpace(ctx, s.host.tools.nsenter, s.limits.DiskMB); err != nil {
		return err
	}
	root, snapshot := s.space.root, s.trees[0].dir
	if err := makeDirs(root, slices.Concat(overlayDirs("src"), overlayDirs("gocache"), []string{"scratch", "tmp", "dev/shm"})...); err != nil {
		return err
	}
	for name, content := range etcFiles {
		if err := putFile(root, "etc/"+name, content, 0o644); err != nil {
			return err
		}
	}
	if err := s.overrides.apply(root, snapshot); err != nil {
		return err
	}
	plan := &mountPlan{}
	plan.overlay(snapshot, "src")
	mounts = placeable(mounts, snapshot)
	for i, m := range mounts {
		at := "mounts/" + strconv.Itoa(i)
		point := at
		if filepath.IsAbs(m.target()) {
			s.args = append(s.args, "--ro-bind", filepath.Join(stage, at), m.target())
		} else {
			at, point = filepath.Join("src", m.target()), filepath.Join(editsLayer, m.target())
		}
		if err := makeDirs(root, point); err != nil {
			return err
		}
		plan.bind(m.Source, at)
	}
	for name, value := range environment(mounts) {
		s.args = append(s.args, "--setenv", name, value)
	}
	return s.space.mount(ctx, plan)
}

func overlayDirs(name string) []string {
	return []string{name, name + ".edits", name + ".upper", name + ".work"}
}

// placeable drops each mount that would hide part of the snapshot, pass
// through one of its links, or overlap an earlier mount.
func placeable(mounts []Mount, snapshot string) []Mount {
	var kept []Mount
	for _, m := range mounts {
		overlaps := slices.ContainsFunc(kept, func(k Mount) bool {
			return within(m.location(), k.location()) || within(k.location(), m.location())
		})
		if !overlaps && (filepath.IsAbs(m.target()) || vacant(snapshot, m.target())) {
			kept = append(kept, m)
		}
	}
	return kept
}

func vacant(snapshot, name string) bool {
	_, err := lstatBelow(snapshot, name)
	return errors.Is(err, os.ErrNotExist)
}

// lstatBelow describes name within dir, following no link on the way.
func lstatBelow(dir, name string) (os.FileInfo, error) {
	if parent := filepath.Dir(name); parent != "." {
		info, err := lstatBelow(dir, parent)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			return nil, fmt.Errorf("%q is not a folder", parent)
		}
	}
	return os.Lstat(filepath.Join(dir, name))
}
