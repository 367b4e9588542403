package runfolder

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
)

const (
	agentsDir  = "agents"
	partPrefix = "part-"
)

var partName = regexp.MustCompile(`^` + partPrefix + `[0-9]+$`)

// optional reports whether a name is one that some of a run's writes have and others lack.
func optional(name string) bool {
	return name == agentsDir || name == contract.LedgerFile || name == contract.FindingsFile || partName.MatchString(name)
}

// stagingName is the subfolder where a run's files wait until all are on disk. It also shows other
// runs that the folder is taken.
func stagingName(runID string) string {
	sum := sha256.Sum256([]byte(runID))
	return fmt.Sprintf(".writing-%x", sum[:8])
}

// CheckOut reports why the run could not be written to dir, and leaves nothing behind. The folder must
// be writable, and new, empty or this run's own.
func CheckOut(dir, runID string) error {
	dir = filepath.Clean(dir)
	if err := checkOwner(dir, runID); err != nil {
		return err
	}
	existing := dir
	for {
		if _, err := os.Lstat(existing); !errors.Is(err, fs.ErrNotExist) || existing == filepath.Dir(existing) {
			break
		}
		existing = filepath.Dir(existing)
	}
	probe, err := os.MkdirTemp(existing, ".probe-")
	if err != nil {
		return fmt.Errorf("cannot write the run folder %s: %w; choose another --out", dir, errors.Unwrap(err))
	}
	return os.Remove(probe)
}

func checkOwner(dir, runID string) error {
	info, err := os.Lstat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("cannot use the run folder: %w; choose another --out", err)
	case info.Mode()&fs.ModeSymlink != 0:
		return fmt.Errorf("%s is a symbolic link: give --out the folder itself", dir)
	case !info.IsDir():
		return fmt.Errorf("%s is a file: give --out a new or empty folder", dir)
	}
	var there struct {
		RunID string `json:"run_id"`
	}
	if readJSON(os.DirFS(dir), contract.MetadataFile, &there) == nil && there.RunID != "" {
		if there.RunID == runID {
			return nil
		}
		return fmt.Errorf("%s already holds the run %s: give --out a new or empty folder", dir, contract.Plain(there.RunID))
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("cannot use the run folder: %w; choose another --out", err)
	}
	for _, entry := range entries {
		if entry.Name() != stagingName(runID) {
			return fmt.Errorf("%s is not empty (it holds %q): give --out a new or empty folder", dir, entry.Name())
		}
	}
	return nil
}

// Write puts what Files returned into dir, readable by the owner alone. It refuses what CheckOut
// refuses. Writing the same run again replaces its files, and keeps any that a person added.
//
// No file is ever half-written, and the metadata says in_progress until all the others are in place.
// The folder itself is never renamed, so it may be a mount point or the working directory.
func Write(dir string, files map[string][]byte) error {
	var meta contract.Metadata
	if err := json.Unmarshal(files[contract.MetadataFile], &meta); err != nil {
		return fmt.Errorf("the files have no readable %s: %w", contract.MetadataFile, err)
	}
	dir = filepath.Clean(dir)
	if err := checkOwner(dir, meta.RunID); err != nil {
		return err
	}
	if err := write(dir, meta, files); err != nil {
		return fmt.Errorf("writing the run folder %s: %w", dir, err)
	}
	return nil
}

func write(dir string, meta contract.Metadata, files map[string][]byte) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	staging := stagingName(meta.RunID)
	if err := root.RemoveAll(staging); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.RemoveAll(staging)) }()
	for name, data := range files {
		if !fs.ValidPath(name) {
			return fmt.Errorf("%q is not a path inside the folder", name)
		}
		if err := writeSynced(root, path.Join(staging, name), data); err != nil {
			return err
		}
	}
	// Of two runs that race for an empty folder, at least one now sees the other.
	if err := checkOwner(dir, meta.RunID); err != nil {
		return err
	}
	if err := markInProgress(root, staging, meta); err != nil {
		return err
	}
	return moveIn(root, staging)
}

func writeSynced(root *os.Root, name string, data []byte) error {
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Sync(), f.Close())
}

func markInProgress(root *os.Root, staging string, meta contract.Metadata) error {
	meta.RunStatus = contract.RunInProgress
	data, err := json.Marshal(meta)
	if err != nil {
		return err
	}
	marker := path.Join(staging, ".marker")
	if err := writeSynced(root, marker, data); err != nil {
		return err
	}
	return root.Rename(marker, contract.MetadataFile)
}

// moveIn drops what an earlier write left, and moves the staged files up, the metadata last.
func moveIn(root *os.Root, staging string) error {
	old, err := fs.ReadDir(root.FS(), ".")
	if err != nil {
		return err
	}
	for _, entry := range old {
		if optional(entry.Name()) {
			if err := root.RemoveAll(entry.Name()); err != nil {
				return err
			}
		}
	}
	staged, err := fs.ReadDir(root.FS(), staging)
	if err != nil {
		return err
	}
	last := slices.IndexFunc(staged, func(e fs.DirEntry) bool { return e.Name() == contract.MetadataFile })
	staged[last], staged[len(staged)-1] = staged[len(staged)-1], staged[last]
	for _, entry := range staged {
		if err := root.Rename(path.Join(staging, entry.Name()), entry.Name()); err != nil {
			return err
		}
	}
	return nil
}
