package s3d

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/versity/versitygw/backend/posix"
)

// keptDir, beside the bucket, has a link to each object that has changed during an Export.
const keptDir = "kept"

// ErrExporting says that another Export is under way.
var ErrExporting = errors.New("another backup is under way")

// instant is the bucket as it was at one moment. Writers go on: the first change to a key puts the
// old file aside, which a link can do because no object is changed in place.
type instant struct {
	bucket, kept string

	mu      sync.Mutex
	changed map[string]bool
	err     error
}

// change must come before a write to key, and done after it.
func (b *bucket) change(key string) (done func()) {
	b.writing.RLock()
	if b.instant != nil {
		b.instant.keep(key)
	}
	return b.writing.RUnlock
}

// keep fails the export, and never the write.
func (i *instant) keep(key string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.changed[key] || i.err != nil {
		return
	}
	i.changed[key] = true
	old, aside := filepath.Join(i.bucket, key), filepath.Join(i.kept, key)
	if _, err := os.Lstat(old); errors.Is(err, fs.ErrNotExist) {
		return
	}
	if i.err = os.MkdirAll(filepath.Dir(aside), 0o700); i.err == nil {
		i.err = os.Link(old, aside)
	}
}

// open reports a key that has changed as missing.
func (i *instant) open(key string) (*os.File, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.changed[key] {
		return nil, fs.ErrNotExist
	}
	return os.Open(filepath.Join(i.bucket, key))
}

// Export calls mark while no object is being written, and then visits every object as it was at
// that moment. Writes wait only for mark. An object may be visited twice, with the same content.
func (s *Server) Export(mark func() error, visit func(key string, object *os.File) error) error {
	b := s.bucket
	if !b.exporting.TryLock() {
		return ErrExporting
	}
	defer b.exporting.Unlock()
	i := &instant{bucket: b.path, kept: filepath.Join(filepath.Dir(b.path), keptDir), changed: map[string]bool{}}
	defer os.RemoveAll(i.kept)
	b.writing.Lock()
	b.instant = i
	err := mark()
	b.writing.Unlock()
	if err == nil {
		err = walkObjects(i.bucket, i.open, visit)
	}
	b.writing.Lock()
	b.instant = nil
	b.writing.Unlock()
	if err = errors.Join(err, i.err); err != nil {
		return err
	}
	return walkObjects(i.kept, func(key string) (*os.File, error) { return os.Open(filepath.Join(i.kept, key)) }, visit)
}

// walkObjects passes over whatever goes missing on its way.
func walkObjects(root string, open func(key string) (*os.File, error), visit func(string, *os.File) error) error {
	return fs.WalkDir(os.DirFS(root), ".", func(key string, entry fs.DirEntry, err error) error {
		var object *os.File
		switch {
		case err != nil:
		case key == posix.MetaTmpDir:
			return fs.SkipDir
		case !entry.Type().IsRegular() || draftName.MatchString(entry.Name()):
			return nil
		default:
			object, err = open(key)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		defer object.Close()
		return visit(key, object)
	})
}

// BucketDir is where a server on dir keeps each object, under its key.
func BucketDir(dir string) string { return filepath.Join(dir, bucketName) }
