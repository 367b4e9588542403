package checkout

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

const (
	modeDirectory = "040000"
	modeSubmodule = "160000"
	modeLink      = "120000"
	modeExecute   = "100755"
	// Git lists what is beneath an excluded directory too, and a crafted tree has no end of it.
	maxListed = 20 * snapshot.MaxFiles
)

type blob struct {
	path, id   string
	size       int
	executable bool
}

// readCommit reads the files of a commit with two processes, however many there are.
func (r revisions) readCommit(ctx context.Context, commit string, exclude []string) (*tree, error) {
	t := &tree{exclude: exclude}
	blobs, err := r.listCommit(ctx, commit, t)
	if err != nil {
		return nil, err
	}
	var ids strings.Builder
	for _, b := range blobs {
		ids.WriteString(b.id + "\n")
	}
	return t, r.git.stream(ctx, strings.NewReader(ids.String()), func(out *bufio.Reader) error {
		for _, b := range blobs {
			data, err := b.read(out)
			if err == nil {
				err = t.add(b.path, data, b.executable)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, "cat-file", "--batch", "--buffer")
}

// read takes the blob's record from the output of cat-file.
func (b blob) read(out *bufio.Reader) ([]byte, error) {
	data := make([]byte, b.size+1) // a line break follows the content
	header, err := out.ReadString('\n')
	if err == nil && header != fmt.Sprintf("%s blob %d\n", b.id, b.size) {
		return nil, fmt.Errorf("the repository is damaged at %q; run `git fsck`", b.path)
	}
	if _, err := io.ReadFull(out, data); err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	return data[:b.size], nil
}

func (r revisions) listCommit(ctx context.Context, commit string, t *tree) ([]blob, error) {
	var blobs []blob
	skipped, records := "\x00", 0 // the last directory left out; its files follow it
	err := r.git.records(ctx, 0, func(record string) error {
		if records++; records > maxListed {
			return fmt.Errorf("%w: its tree has over %d entries; audit a subfolder", ErrTooLarge, maxListed)
		}
		meta, path, _ := strings.Cut(record, "\t")
		path, inside := strings.CutPrefix(path, r.prefix)
		fields := strings.Fields(meta) // mode, type, id, size
		if !inside || len(fields) != 4 || strings.HasPrefix(path, skipped) {
			return nil
		}
		if fields[0] == modeDirectory {
			if !t.admit(path, "") {
				skipped = path + "/"
			}
			return nil
		}
		size, err := strconv.Atoi(fields[3])
		if t.admit(path, blobReason(fields[0], size, err == nil)) {
			blobs = append(blobs, blob{path, fields[2], size, fields[0] == modeExecute})
		}
		return t.count()
	}, append([]string{"ls-tree", "-r", "-t", "-l", "-z", "--full-tree", commit}, pathspec(r.prefix)...)...)
	return blobs, err
}

func blobReason(mode string, size int, present bool) string {
	switch {
	case mode == modeSubmodule:
		return snapshot.ReasonSubmodule
	case mode == modeLink:
		return snapshot.ReasonLink
	case !present: // a partial clone
		return snapshot.ReasonUnreadable
	case size > snapshot.MaxFileBytes:
		return snapshot.ReasonOversized
	}
	return ""
}

// pathspec returns the arguments that confine a command to a subfolder.
func pathspec(prefix string) []string {
	if prefix == "" {
		return nil
	}
	return []string{"--", ":(literal)" + prefix}
}
