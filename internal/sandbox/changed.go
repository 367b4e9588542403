package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// The source view's layers above the snapshot, as folders of the stage.
const (
	editsLayer = "src.edits" // overrides and mount points
	upperLayer = "src.upper" // all that commands did
)

// Overrides alter the source view before a command runs. Paths are relative
// to the source root. A path in both fields is written.
type Overrides struct {
	Write  map[string]string
	Delete []string
}

func (o Overrides) apply(root *os.Root, snapshot string) error {
	for p, content := range o.Write {
		name, err := localPath(p)
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644)
		if info, err := lstatBelow(snapshot, name); err == nil && info.Mode().IsRegular() {
			mode = info.Mode().Perm()
		}
		if err := putFile(root, filepath.Join(editsLayer, name), content, mode); err != nil {
			return fmt.Errorf("%w: cannot write %q: %w", ErrInvalid, p, err)
		}
	}
	for _, p := range o.Delete {
		name, err := localPath(p)
		if err != nil {
			return err
		}
		if info, err := lstatBelow(snapshot, name); err != nil || info.IsDir() {
			return fmt.Errorf("%w: the snapshot has no file %q", ErrInvalid, p)
		}
		if err := hide(root, filepath.Join(editsLayer, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("delete %q: %w", p, err)
		}
	}
	return nil
}

func hide(root *os.Root, name string) error {
	if err := makeDirs(root, filepath.Dir(name)); err != nil {
		return err
	}
	dir, err := root.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	return whiteout(dir, filepath.Base(name))
}

// Changed lists, sorted, the snapshot's files that commands of this session
// opened for writing, replaced, renamed, deleted or gave another mode or time,
// even if they were restored afterwards. New files do not count.
//
// It reads the overlay's upper layer. Commands cannot reach that layer, and
// once a snapshot file has left a mark there, nothing they do removes it.
func (s *Session) Changed() ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil, errClosed
	}
	if s.space == nil {
		return nil, nil
	}
	snapshot, err := os.OpenRoot(s.trees[0].dir)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	edits, err := s.space.root.OpenRoot(editsLayer)
	if err != nil {
		return nil, err
	}
	defer edits.Close()

	var changed []string
	note := func(name string) {
		if info, err := edits.Lstat(name); err != nil || info.Mode()&fs.ModeCharDevice == 0 { // not deleted by an override
			changed = append(changed, name)
		}
	}
	for _, lower := range []*os.Root{snapshot, edits} {
		if err := s.shadowed(lower, ".", note); err != nil {
			return nil, fmt.Errorf("list changed files: %w", err)
		}
	}
	slices.Sort(changed)
	return slices.Compact(changed), nil
}

// shadowed notes the files at or below name in lower that the upper layer,
// which has an entry of that name, hides. It descends only through real
// folders of both.
func (s *Session) shadowed(lower *os.Root, name string, note func(string)) error {
	info, err := lower.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if !info.IsDir() {
		note(name)
		return nil
	}
	children, merged := mergedChildren(s.space.root, filepath.Join(upperLayer, name))
	if !merged {
		if children, err = readNames(lower, name); err != nil {
			return err
		}
	}
	for _, child := range children {
		if merged {
			err = s.shadowed(lower, filepath.Join(name, child), note)
		} else {
			err = eachFile(lower, filepath.Join(name, child), note)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mergedChildren lists an upper folder through which the lower one still
// shows. Anything else, and anything in doubt, hides all that is below it.
func mergedChildren(root *os.Root, name string) ([]string, bool) {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() || info.Mode()&0o500 != 0o500 {
		return nil, false
	}
	dir, err := root.Open(name)
	if err != nil {
		return nil, false
	}
	defer dir.Close()
	for _, mark := range []string{"user.overlay.opaque", "user.overlay.redirect"} {
		_, err := unix.Fgetxattr(int(dir.Fd()), mark, nil)
		if !errors.Is(err, syscall.ENODATA) && !errors.Is(err, syscall.ENOTSUP) {
			return nil, false
		}
	}
	names, err := dir.Readdirnames(-1)
	return names, err == nil
}

// eachFile avoids fs.WalkDir, which refuses names that are not UTF-8.
func eachFile(root *os.Root, name string, note func(string)) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		note(name)
		return nil
	}
	children, err := readNames(root, name)
	for _, child := range children {
		err = errors.Join(err, eachFile(root, filepath.Join(name, child), note))
	}
	return err
}

func readNames(root *os.Root, name string) ([]string, error) {
	dir, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(-1)
}
