package validate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// MaxOwnFileBytes caps the files that the contract does not limit, such as hits.json. It leaves room
// for several hundred thousand hits.
const MaxOwnFileBytes = 512 << 20

// ReadFile reads a regular file of at most limit bytes, through no symbolic link.
func ReadFile(fsys fs.FS, name string, limit int64) ([]byte, error) {
	info, err := statRegular(fsys, name)
	if err != nil {
		return nil, err
	}
	if info.Size() > limit {
		return nil, tooLarge(info.Size(), limit)
	}
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

func tooLarge(size, limit int64) error {
	return fmt.Errorf("the file has %d bytes, over the limit of %d MiB", size, limit>>20)
}

func statRegular(fsys fs.FS, name string) (fs.FileInfo, error) {
	info, err := fs.Lstat(fsys, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file: links, folders and devices are not read")
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if parent, err := fs.Lstat(fsys, dir); err != nil || !parent.IsDir() {
			return nil, fmt.Errorf("not a regular file: %s is a symbolic link", dir)
		}
	}
	return info, nil
}

// folder gives the regular files of a run folder.
type folder interface {
	stat(name string) error
	read(name string, limit int64) ([]byte, error)
}

type diskFolder struct{ fsys fs.FS }

func (d diskFolder) stat(name string) error {
	_, err := statRegular(d.fsys, name)
	return err
}

func (d diskFolder) read(name string, limit int64) ([]byte, error) {
	return ReadFile(d.fsys, name, limit)
}

type memoryFolder map[string][]byte

func (m memoryFolder) stat(name string) error {
	if _, ok := m[name]; !ok {
		return fs.ErrNotExist
	}
	return nil
}

func (m memoryFolder) read(name string, limit int64) ([]byte, error) {
	if size := int64(len(m[name])); size > limit {
		return nil, tooLarge(size, limit)
	}
	return m[name], m.stat(name)
}

// describe words a failure to read for a Problem, which names the file already.
func describe(err error) string {
	if errors.Is(err, fs.ErrNotExist) {
		return "the file is missing"
	}
	return err.Error()
}

// Source is the audited code.
type Source interface {
	// Lines returns the number of lines in a file, and false if there is no such file.
	Lines(truePath string) (int, bool)
}

// DirSource is the source under dir. It follows no link out of the tree, and is not safe for
// concurrent use.
func DirSource(dir string) Source { return dirSource{dir, map[string]int{}} }

type dirSource struct {
	dir   string
	lines map[string]int
}

func (s dirSource) Lines(name string) (int, bool) {
	if n, ok := s.lines[name]; ok {
		return n, true
	}
	n, err := s.count(name)
	if err == nil {
		s.lines[name] = n
	}
	return n, err == nil
}

func (s dirSource) count(name string) (int, error) {
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a named pipe must not block
	if err != nil {
		return 0, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return 0, fs.ErrNotExist
	}
	var counter lineCounter
	_, err = io.Copy(&counter, f)
	return counter.ended + counter.open, err
}

// lineCounter counts lines. open is 1 while the last one has no line feed.
type lineCounter struct{ ended, open int }

func (c *lineCounter) Write(p []byte) (int, error) {
	c.ended += bytes.Count(p, []byte{'\n'})
	c.open = 0
	if !bytes.HasSuffix(p, []byte{'\n'}) {
		c.open = 1
	}
	return len(p), nil
}
