// Package snapshot holds the audited tree: immutable, already redacted, addressed by content and
// safe for concurrent use. It reads, searches, outlines and compares trees without git or a disk.
package snapshot

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

// RedactionVersion is part of every snapshot's ID. Raise it whenever the same tree would be
// redacted differently, so that no stored snapshot stands in for a new one.
const RedactionVersion = 1

// Limits on a snapshot. They are far above the largest monorepos' hand-written source.
const (
	MaxFiles     = 500_000
	MaxFileBytes = 8 << 20
	MaxBytes     = 2 << 30
)

// File describes one text file.
type File struct {
	Path       string `json:"path"` // relative, with forward slashes
	Hash       string `json:"hash"` // HashBytes of the original, before redaction
	Size       int64  `json:"size"`
	Lines      int    `json:"lines"`
	Kind       Kind   `json:"kind"`
	Executable bool   `json:"executable,omitempty"`
}

// Omission is a file, or a whole directory, that the snapshot does not hold.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Reasons for an Omission.
const (
	ReasonBinary     = "binary"
	ReasonOversized  = "oversized (over 8 MiB)"
	ReasonSubmodule  = "submodule"
	ReasonLFS        = "LFS pointer"
	ReasonLink       = "link"
	ReasonExcluded   = "excluded"
	ReasonUnreadable = "unreadable"
	ReasonSpecial    = "special file"
	ReasonName       = "name is not UTF-8 or not a safe path"
	ReasonSparse     = "outside the sparse checkout"
)

// Secret says where a secret was replaced. It never holds the value.
type Secret struct {
	Rule        string `json:"rule"`
	Description string `json:"description"`
	File        string `json:"file"`
	Line        int    `json:"line"`
	EndLine     int    `json:"end_line"`
}

// Entry is a file given to New.
type Entry struct {
	Path       string
	Data       []byte // already redacted; the snapshot keeps it, so it must not change afterwards
	Hash       string // of the original bytes; that of Data if empty
	Executable bool
	Secrets    []Secret // File is set to Path
}

// Snapshot is a tree of text files. Callers must not modify its fields.
type Snapshot struct {
	ID        string
	Redaction int    // the RedactionVersion it was made under
	Files     []File // sorted by path
	Omitted   []Omission
	Secrets   []Secret

	contents []content // parallel to Files
	index    func() []trigrams
}

// content is a file's bytes and what is lazily derived from them.
type content struct {
	data, text string
	lineStarts atomic.Pointer[[]int32]
	symbols    atomic.Pointer[[]Symbol]
}

// New makes a snapshot of entries, in any order. Of two entries with one path the first is kept,
// and an entry whose path fails ValidPath becomes an omission.
func New(entries []Entry, omitted []Omission) *Snapshot {
	return build(entries, omitted, RedactionVersion)
}

func build(entries []Entry, omitted []Omission, redaction int) *Snapshot {
	entries, omitted = normalize(entries, omitted)
	s := &Snapshot{
		ID:        identify(entries, omitted, redaction),
		Redaction: redaction,
		Files:     make([]File, len(entries)),
		Omitted:   omitted,
		contents:  make([]content, len(entries)),
	}
	s.index = sync.OnceValue(s.buildIndex)
	parallel(len(entries), func(i int) {
		e, c := entries[i], &s.contents[i]
		c.data = unsafe.String(unsafe.SliceData(e.Data), len(e.Data)) // a copy would double the peak memory
		c.text = ToText(c.data)
		s.Files[i] = File{
			Path: e.Path, Hash: e.Hash, Size: int64(len(e.Data)), Executable: e.Executable,
			Lines: countLines(c.text), Kind: classify(e.Path, c.text),
		}
	})
	s.markLibraries()
	for _, e := range entries {
		for _, secret := range e.Secrets {
			secret.File = e.Path
			s.Secrets = append(s.Secrets, secret)
		}
	}
	return s
}

// Identify returns the ID that New would give, without reading the Data of entries that have a Hash.
func Identify(entries []Entry, omitted []Omission) string {
	entries, omitted = normalize(entries, omitted)
	return identify(entries, omitted, RedactionVersion)
}

// normalize returns sorted copies in which every entry has a valid, unique path and a hash.
func normalize(entries []Entry, omitted []Omission) ([]Entry, []Omission) {
	kept := make([]Entry, 0, len(entries))
	omitted = slices.Clone(omitted)
	for _, e := range entries {
		if !ValidPath(e.Path) {
			omitted = append(omitted, Omission{e.Path, ReasonName})
			continue
		}
		if e.Hash == "" {
			e.Hash = HashBytes(e.Data)
		}
		kept = append(kept, e)
	}
	for i := range omitted {
		omitted[i].Path = strings.ToValidUTF8(omitted[i].Path, "\uFFFD")
	}
	slices.SortStableFunc(kept, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	slices.SortFunc(omitted, func(a, b Omission) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Reason, b.Reason))
	})
	return slices.CompactFunc(kept, func(a, b Entry) bool { return a.Path == b.Path }), slices.Compact(omitted)
}

func identify(entries []Entry, omitted []Omission, redaction int) string {
	b := fmt.Appendf(nil, "redaction %d\n", redaction)
	for _, e := range entries {
		b = fmt.Appendf(b, "file %s\x00%s\x00%t\n", e.Path, e.Hash, e.Executable)
	}
	for _, o := range omitted {
		b = fmt.Appendf(b, "omitted %s\x00%s\n", o.Path, o.Reason)
	}
	return HashBytes(b)
}

// HashBytes returns the SHA-256 of data in hexadecimal, as File.Hash holds it.
func HashBytes(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (s *Snapshot) find(path string) (int, bool) {
	return slices.BinarySearchFunc(s.Files, path, func(f File, p string) int { return cmp.Compare(f.Path, p) })
}

// File describes the file at path.
func (s *Snapshot) File(path string) (File, bool) {
	i, ok := s.find(path)
	if !ok {
		return File{}, false
	}
	return s.Files[i], true
}

// Bytes returns a copy of the file's redacted bytes, in their own encoding.
func (s *Snapshot) Bytes(path string) ([]byte, bool) {
	i, ok := s.find(path)
	if !ok {
		return nil, false
	}
	return []byte(s.contents[i].data), true
}

// parallel calls do for each of 0..n-1, on all cores.
func parallel(n int, do func(i int)) {
	const batch = 32 // keeps the shared counter out of the profile
	var next atomic.Int64
	var wg sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), (n+batch-1)/batch) {
		wg.Go(func() {
			for start := 0; start < n; {
				start = int(next.Add(batch)) - batch
				for i := start; i < min(start+batch, n); i++ {
					do(i)
				}
			}
		})
	}
	wg.Wait()
}
