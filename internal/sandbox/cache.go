package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	cachePrefix = "auditfleet-sandbox-v1-"
	// Trees that no session uses are kept up to these bounds, the most
	// recently used first, so that the tasks of one run extract only once.
	maxIdleTrees = 16
	maxIdleBytes = 4 << 30
)

// cache holds extracted trees in a folder that only the worker can enter.
type cache struct {
	dir  string
	lock *os.File // held for the life of the process, so that sweep spares dir

	mu    sync.Mutex
	trees map[string]*tree
	idle  []*tree // the least recently used first
}

type tree struct {
	key     string
	users   int           // guarded by cache.mu
	filling chan struct{} // a lock over dir and size
	dir     string        // empty until filled
	size    int64
}

func newCache(parent string) (*cache, error) {
	if parent == "" {
		parent = os.TempDir()
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(realPath(parent), cachePrefix)
	if err != nil {
		return nil, err
	}
	lock, err := lockDir(dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &cache{dir: dir, lock: lock, trees: map[string]*tree{}}, nil
}

func lockDir(dir string) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", dir, err), f.Close())
	}
	return f, nil
}

// sweep removes the caches of workers that were killed. What it cannot remove
// is left for the next start.
func (c *cache) sweep() {
	dirs, _ := filepath.Glob(filepath.Join(filepath.Dir(c.dir), cachePrefix+"*"))
	for _, dir := range dirs {
		// A young folder may belong to a worker that is about to lock it.
		if info, ok := ownDir(dir); !ok || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if lock, err := lockDir(dir); err == nil {
			_ = os.RemoveAll(dir)
			_ = lock.Close()
		}
	}
}

// ownDir reports whether dir is a real folder that belongs to the worker.
func ownDir(dir string) (fs.FileInfo, bool) {
	info, err := os.Lstat(dir)
	return info, err == nil && info.IsDir() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

// acquire returns the tree for key, calling fill if nobody has yet.
func (c *cache) acquire(ctx context.Context, key string, fill func(dir string) error) (*tree, error) {
	c.mu.Lock()
	t := c.trees[key]
	if t == nil {
		t = &tree{key: key, filling: make(chan struct{}, 1)}
		c.trees[key] = t
	}
	t.users++
	c.idle = slices.DeleteFunc(c.idle, func(other *tree) bool { return other == t })
	c.mu.Unlock()
	if err := t.fillOnce(ctx, c.dir, fill); err != nil {
		return nil, errors.Join(err, c.release(t))
	}
	return t, nil
}

func (t *tree) fillOnce(ctx context.Context, parent string, fill func(dir string) error) error {
	select {
	case t.filling <- struct{}{}:
		defer func() { <-t.filling }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if t.dir != "" {
		return nil
	}
	dir, err := os.MkdirTemp(parent, "tree-")
	if err != nil {
		return err
	}
	fillErr := fill(dir)
	size, err := handOver(dir)
	if err := errors.Join(fillErr, err); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	t.dir, t.size = dir, size
	return nil
}

func (c *cache) release(t *tree) error {
	c.mu.Lock()
	if t.users--; t.users == 0 {
		c.idle = append(c.idle, t)
	}
	var size int64
	for _, idle := range c.idle {
		size += idle.size
	}
	var evicted []string
	for len(c.idle) > maxIdleTrees || len(c.idle) > 1 && size > maxIdleBytes {
		oldest := c.idle[0]
		c.idle, size = c.idle[1:], size-oldest.size
		delete(c.trees, oldest.key)
		evicted = append(evicted, oldest.dir)
	}
	c.mu.Unlock()
	var errs []error
	for _, dir := range evicted {
		errs = append(errs, os.RemoveAll(dir))
	}
	return errors.Join(errs...)
}

func (c *cache) close() error {
	_ = c.lock.Close() // nothing was written, and Close may come twice
	return os.RemoveAll(c.dir)
}

// handOver makes a tree the sandbox user's, and writable, because an overlay
// lets a command write only where the layer below would. It returns the size.
func handOver(dir string) (size int64, err error) {
	err = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		size += info.Size()
		need := fs.FileMode(0o600)
		if entry.IsDir() {
			need = 0o700
		}
		if entry.Type()&fs.ModeSymlink == 0 && info.Mode()&need != need {
			if err := os.Chmod(name, info.Mode().Perm()|need); err != nil {
				return err
			}
		}
		return giveAway(os.Lchown, name)
	})
	return size, err
}
