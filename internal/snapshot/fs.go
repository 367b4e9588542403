package snapshot

import (
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// FS returns the redacted bytes as a read-only file system.
func (s *Snapshot) FS() fs.FS { return treeFS{s} }

type treeFS struct{ s *Snapshot }

func (t treeFS) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	if i, ok := t.s.find(name); ok {
		return &openFile{strings.NewReader(t.s.contents[i].data), t.s.Files[i].info()}, nil
	}
	entries := t.list(strings.TrimPrefix(name+"/", "./"))
	if len(entries) == 0 && name != "." {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return &openDir{dirInfo(path.Base(name)), entries}, nil
}

// list returns what lies directly under prefix, which is empty or ends in a slash.
func (t treeFS) list(prefix string) []fs.DirEntry {
	var entries []fs.DirEntry
	files := t.s.Files
	for i, _ := t.s.find(prefix); i < len(files) && strings.HasPrefix(files[i].Path, prefix); {
		name, _, isDir := strings.Cut(files[i].Path[len(prefix):], "/")
		if isDir {
			entries = append(entries, fs.FileInfoToDirEntry(dirInfo(name)))
			i, _ = t.s.find(prefix + name + "0") // '0' follows '/', so this skips the directory
		} else {
			entries = append(entries, fs.FileInfoToDirEntry(files[i].info()))
			i++
		}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}

type fileInfo struct {
	name string
	size int64
	mode fs.FileMode
}

func (f File) info() fileInfo      { return fileInfo{path.Base(f.Path), f.Size, f.mode()} }
func dirInfo(name string) fileInfo { return fileInfo{name: name, mode: fs.ModeDir | 0o755} }

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return i.size }
func (i fileInfo) Mode() fs.FileMode  { return i.mode }
func (i fileInfo) ModTime() time.Time { return time.Time{} }
func (i fileInfo) IsDir() bool        { return i.mode.IsDir() }
func (i fileInfo) Sys() any           { return nil }

type openFile struct {
	*strings.Reader
	info fileInfo
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *openFile) Close() error               { return nil }

type openDir struct {
	info   fileInfo
	unread []fs.DirEntry
}

func (d *openDir) Stat() (fs.FileInfo, error) { return d.info, nil }
func (d *openDir) Close() error               { return nil }

func (d *openDir) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.info.name, Err: fs.ErrInvalid}
}

func (d *openDir) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.unread) {
		n = len(d.unread)
	}
	entries := d.unread[:n:n]
	d.unread = d.unread[n:]
	return entries, nil
}
