package checkout

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// walker reads a folder through directory handles, so that nothing leads out of it even if a file
// turns into a link meanwhile.
type walker struct {
	*tree
	top   string
	state *workState
}

func readFolder(ctx context.Context, dir string, state *workState, exclude []string) (*tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	defer root.Close()
	w := walker{&tree{exclude: exclude}, dir, state}
	if err := w.walk(ctx, root, ""); err != nil {
		return nil, err
	}
	for name, reason := range state.absent {
		w.admit(name, reason)
	}
	return w.tree, nil
}

func (w walker) walk(ctx context.Context, dir *os.Root, dirPath string) error {
	entries, err := fs.ReadDir(dir.FS(), ".")
	if err != nil {
		w.omit(path.Clean(dirPath), snapshot.ReasonUnreadable)
		return nil
	}
	var readers errgroup.Group
	readers.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, entry := range entries {
		if err == nil {
			err = ctx.Err()
		}
		name := path.Join(dirPath, entry.Name())
		if err != nil || entry.Name() == ".git" || w.state.ignored[name] || !w.admit(name, w.reason(name, entry)) {
			continue
		}
		if entry.IsDir() {
			err = w.enter(ctx, dir, name)
		} else if err = w.count(); err == nil {
			readers.Go(func() error { return w.read(dir, name) })
		}
	}
	if readErr := readers.Wait(); err == nil {
		err = readErr
	}
	return err
}

// reason says why an entry that is present cannot be read, if it cannot.
func (w walker) reason(name string, entry fs.DirEntry) string {
	known := w.state.absent[name]
	delete(w.state.absent, name)
	switch {
	case known == snapshot.ReasonSubmodule && entry.IsDir():
		return known
	case entry.Type()&fs.ModeSymlink != 0:
		return snapshot.ReasonLink
	case !entry.IsDir() && !entry.Type().IsRegular():
		return snapshot.ReasonSpecial
	}
	return ""
}

func (w walker) enter(ctx context.Context, parent *os.Root, name string) error {
	dir, err := parent.OpenRoot(path.Base(name))
	if err != nil {
		w.omit(name, snapshot.ReasonUnreadable)
		return nil
	}
	defer dir.Close()
	if _, err := dir.Lstat(".git"); err == nil {
		if err := w.noteNested(ctx, name); err != nil {
			return err
		}
	}
	return w.walk(ctx, dir, name)
}

// noteNested learns what a clone inside the folder ignores, which the outer git does not say.
func (w walker) noteNested(ctx context.Context, name string) error {
	l := discover(filepath.Join(w.top, name))
	if l.prefix != "" || l.gitDir == "" || l.workTree == "" {
		return nil
	}
	g, err := l.shadow()
	if err != nil {
		return err
	}
	defer os.RemoveAll(g.dir)
	nested, err := l.readState(ctx, g.withUserIgnores(ctx))
	if err != nil {
		return fmt.Errorf("the repository in %q: %w", name, err)
	}
	for ignored := range nested.ignored {
		w.state.ignored[name+"/"+ignored] = true
	}
	return nil
}

func (w walker) read(dir *os.Root, name string) error {
	data, mode, reason := readFile(dir, name[strings.LastIndexByte(name, '/')+1:])
	if reason != "" {
		w.omit(name, reason)
		return nil
	}
	return w.add(name, data, mode&0o100 != 0)
}

func readFile(dir *os.Root, name string) (data []byte, mode fs.FileMode, reason string) {
	f, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, snapshot.ReasonUnreadable
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil || !info.Mode().IsRegular():
		return nil, 0, snapshot.ReasonUnreadable
	case info.Size() > snapshot.MaxFileBytes:
		return nil, 0, snapshot.ReasonOversized
	}
	data = make([]byte, info.Size())
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, 0, snapshot.ReasonUnreadable
	}
	return data, info.Mode(), ""
}
