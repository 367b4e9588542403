// Package disk holds the steps that make a change to files survive a power cut.
package disk

import (
	"os"
	"path/filepath"
)

// MkdirPrivate creates dir, for its owner alone, and returns its absolute path.
func MkdirPrivate(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o700)
}

// Sync flushes a file's content, or a folder's entries.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// Publish renames a finished file, so that path is either absent or whole.
func Publish(draft, path string) error {
	if err := Sync(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}
