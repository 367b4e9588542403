// Package patch turns edits of a snapshot into a diff for git apply. The snapshot's secrets are
// dummies, so no line that holds one is changed, copied or used as context: the diff applies to the
// real files exactly as it does to the snapshot.
package patch

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// Edit replaces one piece of a file, or creates a file. Its tags are prompts.
type Edit struct {
	File string `json:"file"`
	Old  string `json:"old,omitempty" jsonschema:"text that occurs exactly once in the file, without line numbers; leave out to create the file"`
	New  string `json:"new,omitempty" jsonschema:"what takes its place"`
}

// Files holds the whole new content of each changed or created file, by path.
type Files map[string]string

// Apply makes the edits in order. Their line ends are LF, and become the file's own. Its error is
// for whoever wrote them.
func Apply(snap *snapshot.Snapshot, edits []Edit) (Files, error) {
	files := Files{}
	for _, edit := range edits {
		edit.Old, edit.New = strings.ReplaceAll(edit.Old, "\r\n", "\n"), strings.ReplaceAll(edit.New, "\r\n", "\n")
		content, exists := files[edit.File]
		if !exists {
			var data []byte
			data, exists = snap.Bytes(edit.File)
			content = string(data)
		}
		var err error
		switch {
		case !visible(edit.New, edit.Old):
			err = errors.New("the new text has control or invisible characters; write them as escapes")
		case !exists && edit.Old != "":
			err = errors.New("there is no such file; to create it, leave out old")
		case !exists:
			content, err = edit.New, creatable(snap, edit)
		default:
			content, err = replace(content, edit)
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", edit.File, err)
		}
		files[edit.File] = content
	}
	return files, nil
}

// visible reports whether a reader would see every character that text has and old has not.
func visible(text, old string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r != '\n' && r != '\t' && contract.Plain(string(r)) != string(r) && !strings.ContainsRune(old, r)
	})
}

func creatable(snap *snapshot.Snapshot, edit Edit) error {
	name := strings.ToLower(edit.File) + "/" // some file systems ignore case
	clashes := func(other string) bool {
		other = strings.ToLower(strings.TrimSuffix(other, "/")) + "/"
		return strings.HasPrefix(name, other) || strings.HasPrefix(other, name)
	}
	switch {
	case !snapshot.ValidPath(edit.File) || contract.Plain(edit.File) != edit.File || strings.Contains(edit.File, `\`):
		return errors.New("give a plain path from the repository's root")
	case edit.New == "":
		return errors.New("a new file needs content")
	case slices.ContainsFunc(snap.Files, func(f snapshot.File) bool { return clashes(f.Path) }),
		slices.ContainsFunc(snap.Omitted, func(o snapshot.Omission) bool { return clashes(o.Path) }):
		return errors.New("the repository has something else at that path; choose another")
	}
	return nil
}

func replace(content string, edit Edit) (string, error) {
	text := strings.ReplaceAll(content, "\r\n", "\n")
	at := strings.Index(text, edit.Old)
	switch {
	case !utf8.ValidString(content):
		return "", errors.New("it is not UTF-8, so no patch of it can be made here")
	case edit.Old == "":
		return "", errors.New("it exists, so give in old the text to replace")
	case at < 0:
		return "", fmt.Errorf("it does not contain %q; copy the text exactly", contract.Clip(edit.Old, 120))
	case at != strings.LastIndex(text, edit.Old):
		return "", fmt.Errorf("%q occurs more than once; include more lines", contract.Clip(edit.Old, 120))
	}
	from, to := withReturns(content, at), withReturns(content, at+len(edit.Old))
	if 2*strings.Count(content, "\r\n") > strings.Count(content, "\n") {
		edit.New = strings.ReplaceAll(edit.New, "\n", "\r\n")
	}
	return content[:from] + edit.New + content[to:], nil
}

// withReturns turns an offset that counts each CRLF as one byte into a true one.
func withReturns(content string, offset int) int {
	at := 0
	for range offset {
		if strings.HasPrefix(content[at:], "\r\n") {
			at++
		}
		at++
	}
	return at
}

// dummyPattern finds the dummies of all secrets but those of four characters or fewer.
var dummyPattern = regexp.MustCompile(`REDA[A-Za-z0-9]+`)

// Diff returns the diff that turns the snapshot's files into these. Its error is for whoever wrote
// the edits.
func Diff(snap *snapshot.Snapshot, files Files) (string, error) {
	secret, dummies := map[string]map[int]bool{}, map[string]bool{}
	for _, s := range snap.Secrets {
		if secret[s.File] == nil {
			secret[s.File] = map[int]bool{}
		}
		for n := s.Line; n <= max(s.Line, s.EndLine); n++ {
			secret[s.File][n-1] = true
			line, _ := snap.Line(s.File, n)
			for _, dummy := range dummyPattern.FindAllString(line, -1) {
				dummies[dummy] = true
			}
		}
	}
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		old, existed := snap.Bytes(name)
		d := fileDiff{name: name, created: !existed, old: slices.Collect(strings.Lines(string(old))), secret: secret[name], dummies: dummies}
		if err := d.write(&out, files[name]); err != nil {
			return "", fmt.Errorf("%q: %w", name, err)
		}
	}
	return out.String(), nil
}
