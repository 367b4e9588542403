// Package backup is the format of a data folder's backup: a zstd-compressed tar file that opens
// with a manifest and ends with a seal, so that one cut short is never taken for whole.
package backup

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/auditfleet/auditfleet/internal/version"
)

// format rises when an older release could no longer restore a backup.
const format = 1

// The names of the entries. Objects is followed by a key.
const (
	Catalog = "catalog.db"
	Objects = "objects/"

	manifestName = "auditfleet-backup.json"
	sealName     = "end"
)

const maxManifest = 1 << 16

// ErrDamaged says that the input is not a whole backup.
var ErrDamaged = errors.New("it is not a whole auditfleet backup")

// Manifest describes a backup.
type Manifest struct {
	Format  int       `json:"format"`
	Version string    `json:"version"`
	Taken   time.Time `json:"taken"`
}

// Writer writes a backup, which is whole only after Seal.
type Writer struct {
	packed  *zstd.Encoder
	archive *tar.Writer
}

// NewWriter begins a backup. Nothing reaches w before the first file is added.
func NewWriter(w io.Writer) (*Writer, error) {
	packed, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	now := time.Now().UTC()
	manifest, err := json.Marshal(Manifest{Format: format, Version: version.String(), Taken: now})
	if err != nil {
		return nil, err
	}
	b := &Writer{packed, tar.NewWriter(packed)}
	return b, b.add(manifestName, int64(len(manifest)), now, bytes.NewReader(manifest))
}

// Add stores a file with its time, which retention goes by.
func (b *Writer) Add(name string, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return b.add(name, info.Size(), info.ModTime(), file)
}

func (b *Writer) add(name string, size int64, modified time.Time, content io.Reader) error {
	err := b.archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: modified, Format: tar.FormatPAX})
	if err == nil {
		_, err = io.Copy(b.archive, content)
	}
	return err
}

// Seal ends the backup.
func (b *Writer) Seal() error {
	return errors.Join(b.add(sealName, 0, time.Now(), strings.NewReader("")), b.archive.Close(), b.packed.Close())
}

// Check reads a backup to its end, and fails unless it is whole.
func Check(r io.Reader) (Manifest, error) {
	return read(r, func(*tar.Header, io.Reader) error { return nil })
}

// Unpack writes the catalog to the file catalog, and the objects below the folder objects. After
// an error, what it has written is of no use.
func Unpack(r io.Reader, catalog, objects string) (Manifest, error) {
	return read(r, func(entry *tar.Header, content io.Reader) error {
		path := catalog
		if key, ok := strings.CutPrefix(entry.Name, Objects); ok {
			path = filepath.Join(objects, key)
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		if _, ours := errors.AsType[*fs.PathError](err); err != nil && !ours {
			err = damaged(err)
		}
		return errors.Join(err, file.Close(), os.Chtimes(path, entry.ModTime, entry.ModTime))
	})
}

func damaged(cause error) error { return fmt.Errorf("%w: %w", ErrDamaged, cause) }

func read(r io.Reader, take func(*tar.Header, io.Reader) error) (Manifest, error) {
	packed, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return Manifest{}, err
	}
	defer packed.Close()
	archive := tar.NewReader(packed)
	manifest, err := readManifest(archive)
	for hasCatalog := false; err == nil; {
		var entry *tar.Header
		switch entry, err = archive.Next(); {
		case err != nil:
			err = damaged(err)
		case entry.Name == sealName && hasCatalog:
			if _, err := io.Copy(io.Discard, packed); err != nil { // the checksum comes last
				return manifest, damaged(err)
			}
			return manifest, nil
		case entry.Typeflag != tar.TypeReg || !fs.ValidPath(entry.Name) || entry.Name != Catalog && !strings.HasPrefix(entry.Name, Objects):
			err = damaged(fmt.Errorf("%q has no place there", entry.Name))
		default:
			hasCatalog = hasCatalog || entry.Name == Catalog
			err = take(entry, archive)
		}
	}
	return manifest, err
}

func readManifest(archive *tar.Reader) (manifest Manifest, err error) {
	entry, err := archive.Next()
	if err != nil {
		return manifest, damaged(err)
	}
	if entry.Name != manifestName || json.NewDecoder(io.LimitReader(archive, maxManifest)).Decode(&manifest) != nil {
		return manifest, damaged(errors.New("it has no manifest"))
	}
	if manifest.Format > format {
		err = fmt.Errorf("it has format %d, and this release reads up to %d: upgrade to auditfleet %s", manifest.Format, format, manifest.Version)
	}
	return manifest, err
}
