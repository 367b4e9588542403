package snapshot

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/klauspost/compress/zstd"
)

// An archive is one zstd stream: a header, a JSON manifest, then each file's bytes in order.
const (
	archiveMagic     = "AFSNAPSH"
	archiveVersion   = 1
	maxManifestBytes = 512 << 20 // a kilobyte for each of MaxFiles
)

type header struct {
	Magic         [8]byte
	Version       uint32
	ManifestBytes uint32
}

type manifest struct {
	ID        string     `json:"id"`
	Redaction int        `json:"redaction"`
	Files     []File     `json:"files"`
	Omitted   []Omission `json:"omitted"`
	Secrets   []Secret   `json:"secrets"`
}

// Encode writes the snapshot as one compressed archive.
func (s *Snapshot) Encode(w io.Writer) error {
	index, err := json.Marshal(manifest{s.ID, s.Redaction, s.Files, s.Omitted, s.Secrets})
	if err != nil {
		return err
	}
	z, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	err = binary.Write(z, binary.BigEndian, header{[8]byte([]byte(archiveMagic)), archiveVersion, uint32(len(index))})
	if err == nil {
		_, err = z.Write(index)
	}
	var buf []byte
	for i := 0; i < len(s.contents) && err == nil; i++ {
		buf = append(buf[:0], s.contents[i].data...)
		_, err = z.Write(buf)
	}
	return errors.Join(err, z.Close())
}

// Decode reads what Encode wrote. It refuses a damaged or newer archive, and any unsafe path.
func Decode(r io.Reader) (*Snapshot, error) {
	z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer z.Close()
	s, err := decode(z)
	if err != nil {
		return nil, fmt.Errorf("read snapshot archive: %w", err)
	}
	return s, nil
}

func decode(r io.Reader) (*Snapshot, error) {
	m, err := readManifest(r)
	if err != nil {
		return nil, err
	}
	secrets := map[string][]Secret{}
	for _, secret := range m.Secrets {
		secrets[secret.File] = append(secrets[secret.File], secret)
	}
	entries := make([]Entry, len(m.Files))
	var total int64
	for i, f := range m.Files {
		if !ValidPath(f.Path) {
			return nil, fmt.Errorf("unsafe path %q", f.Path)
		}
		if f.Size < 0 || f.Size > MaxBytes-total {
			return nil, fmt.Errorf("impossible size for %q", f.Path)
		}
		total += f.Size
		entries[i] = Entry{f.Path, make([]byte, f.Size), f.Hash, f.Executable, secrets[f.Path]}
		if _, err := io.ReadFull(r, entries[i].Data); err != nil {
			return nil, err
		}
	}
	// Reading to the end is what checks the stream's checksum.
	if _, err := io.ReadFull(r, make([]byte, 1)); !errors.Is(err, io.EOF) {
		return nil, errors.Join(errors.New("it does not end where it should"), err)
	}
	s := build(entries, m.Omitted, m.Redaction)
	if s.ID != m.ID {
		return nil, errors.New("its files do not match its ID")
	}
	return s, nil
}

func readManifest(r io.Reader) (m manifest, err error) {
	var h header
	if err := binary.Read(r, binary.BigEndian, &h); err != nil {
		return m, err
	}
	switch {
	case string(h.Magic[:]) != archiveMagic || h.ManifestBytes > maxManifestBytes:
		return m, errors.New("not a snapshot")
	case h.Version != archiveVersion:
		return m, fmt.Errorf("its format is version %d and this program reads version %d: upgrade auditfleet", h.Version, archiveVersion)
	}
	index, err := io.ReadAll(io.LimitReader(r, int64(h.ManifestBytes)))
	if err != nil {
		return m, err
	}
	err = json.Unmarshal(index, &m)
	return m, err
}

// Extract writes the redacted tree under dir, which it creates, readable by every user whatever
// the umask. It writes no link and follows none out of dir.
func (s *Snapshot) Extract(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	made := map[string]bool{}
	if err := makeDir(root, ".", made); err != nil {
		return err
	}
	for i, f := range s.Files {
		if err := makeDir(root, path.Dir(f.Path), made); err != nil {
			return err
		}
		if err := writeFile(root, f, s.contents[i].data); err != nil {
			return err
		}
	}
	return nil
}

func makeDir(root *os.Root, dir string, made map[string]bool) error {
	if made[dir] {
		return nil
	}
	made[dir] = true
	if err := makeDir(root, path.Dir(dir), made); err != nil {
		return err
	}
	if err := root.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return root.Chmod(dir, 0o755)
}

func writeFile(root *os.Root, f File, data string) error {
	out, err := root.Create(f.Path)
	if err != nil {
		return err
	}
	_, err = out.WriteString(data)
	return errors.Join(err, out.Chmod(f.mode()), out.Close())
}

func (f File) mode() os.FileMode {
	if f.Executable {
		return 0o755
	}
	return 0o644
}
