package checkout

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

const tooLargeRemedy = "audit a subfolder, or leave parts out with --exclude"

// tree collects original files, and decides alike for a folder and a commit what is left out.
type tree struct {
	exclude []string
	listed  int

	mu      sync.Mutex
	entries []snapshot.Entry
	omitted []snapshot.Omission
	bytes   int64
}

func (t *tree) omit(path, reason string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.omitted = append(t.omitted, snapshot.Omission{Path: path, Reason: reason})
}

// admit reports whether a file or directory is worth opening, and records it if not. A reason
// that the caller already has counts unless the path is excluded.
func (t *tree) admit(path, reason string) bool {
	switch {
	case snapshot.MatchPath(t.exclude, path):
		reason = snapshot.ReasonExcluded
	case !snapshot.ValidPath(path):
		reason = snapshot.ReasonName
	}
	if reason != "" {
		t.omit(path, reason)
	}
	return reason == ""
}

// count notes one more file in the listing, which is where a tree of endless names is stopped.
func (t *tree) count() error {
	if t.listed++; t.listed > snapshot.MaxFiles {
		return fmt.Errorf("%w: it has over %d files; %s", ErrTooLarge, snapshot.MaxFiles, tooLargeRemedy)
	}
	return nil
}

// add keeps data if it is text. It is safe for concurrent use.
func (t *tree) add(path string, data []byte, executable bool) error {
	if reason := notText(data); reason != "" {
		t.omit(path, reason)
		return nil
	}
	entry := snapshot.Entry{Path: path, Data: data, Hash: snapshot.HashBytes(data), Executable: executable}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bytes += int64(len(data)); t.bytes > snapshot.MaxBytes {
		return fmt.Errorf("%w: it has over 2 GiB of text; %s", ErrTooLarge, tooLargeRemedy)
	}
	t.entries = append(t.entries, entry)
	return nil
}

func notText(data []byte) string {
	const maxPointerBytes = 200 // the version, oid and size lines, with no room for a program
	if len(data) < maxPointerBytes && bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/")) {
		return snapshot.ReasonLFS
	}
	if snapshot.IsUTF16(data) {
		data = []byte(snapshot.ToText(string(data)))
	}
	// One stray NUL, in a comment for instance, must not take a source file out of the audit.
	if nuls := bytes.Count(data, []byte{0}); nuls > 0 && (nuls*100 > len(data) || !utf8.Valid(data)) {
		return snapshot.ReasonBinary
	}
	return ""
}

func (t *tree) emptyError() error {
	if len(t.omitted) == 0 {
		return fmt.Errorf("%w: it has no files, apart from any that git ignores", ErrEmpty)
	}
	reasons := map[string]bool{}
	for _, o := range t.omitted {
		reasons[o.Reason] = true
	}
	return fmt.Errorf("%w: every file is left out (%s)", ErrEmpty, strings.Join(slices.Sorted(maps.Keys(reasons)), ", "))
}
