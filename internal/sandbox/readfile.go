package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// ReadFile returns a file from the scratch folder. It must be regular, singly
// linked, at most max bytes long and reached through no link; otherwise the
// error is [ErrInvalid].
func (s *Session) ReadFile(path string, max int64) ([]byte, error) {
	name, err := scratchPath(path)
	if err != nil {
		return nil, err
	}
	// No command runs while the lock is held, so what is checked is what is read.
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil, errClosed
	}
	var data []byte
	err = fs.ErrNotExist
	if s.space != nil {
		data, err = readPlain(s.space.root, filepath.Join("scratch", name), max)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: cannot read %q: %w", ErrInvalid, path, err)
	}
	return data, nil
}

func readPlain(root *os.Root, name string, limit int64) ([]byte, error) {
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if info, err := root.Lstat(dir); err != nil {
			return nil, err
		} else if !info.IsDir() {
			return nil, fmt.Errorf("%q is a link or a file, not a folder", "/"+dir)
		}
	}
	switch info, err := root.Lstat(name); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("it is not a regular file (%s)", info.Mode())
	case info.Sys().(*syscall.Stat_t).Nlink != 1:
		return nil, fmt.Errorf("it has %d hard links", info.Sys().(*syscall.Stat_t).Nlink)
	case info.Size() > limit:
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", info.Size(), limit)
	}
	return root.ReadFile(name)
}
