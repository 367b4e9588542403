// Package datadir owns the folder in which one machine keeps its state: it is
// private, stamped with its format, and used by one process at a time.
package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/auditfleet/auditfleet/internal/embedded/internal/disk"
	"github.com/auditfleet/auditfleet/internal/embedded/internal/unixsock"
)

// format rises when an older release could no longer use the folder.
const format = 1

const (
	stampFile  = "auditfleet.format"
	draftFile  = stampFile + ".new"
	lockFile   = "auditfleet.lock"
	socketFile = "api.sock"
)

// harmless are the entries that a folder may hold and still count as empty: an
// interrupted first start's, a fresh volume's and a file browser's.
var harmless = []string{lockFile, draftFile, "lost+found", ".DS_Store"}

// ErrLocked says that another process is using the folder. Dial reaches it.
var ErrLocked = errors.New("another auditfleet process is using it")

// Default returns auditfleet's folder under the XDG data home.
func Default() (string, error) {
	base := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(base) { // XDG says to ignore a relative one
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("no default data folder (%w): name one with --data-dir", err)
		}
		base = filepath.Join(home, ".local", "share")
	}
	return filepath.Join(base, "auditfleet"), nil
}

// Dir is a locked data folder. The lock ends with Close, or with the process.
type Dir struct {
	path     string
	lock     *flock.Flock
	listener net.Listener
}

// Lock creates or opens the data folder at path. It refuses, and leaves as it
// is, a folder that holds other things or has a newer format. The error is
// ErrLocked when another process holds the folder.
func Lock(path string) (*Dir, error) {
	if path == "" {
		return nil, errors.New("the data folder's path is empty: name one with --data-dir")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("data folder: %w", err)
	}
	d := &Dir{path: path, lock: flock.New(filepath.Join(path, lockFile))}
	if err := d.open(); err != nil {
		return nil, fmt.Errorf("data folder %s: %w", path, errors.Join(err, d.Close()))
	}
	return d, nil
}

func (d *Dir) open() error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	if _, err := d.inspect(); err != nil {
		return err
	}
	if locked, err := d.lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return ErrLocked
	}
	stamped, err := d.inspect() // again: the last holder may have changed it
	if err != nil {
		return err
	}
	if err := os.Chmod(d.path, 0o700); err != nil {
		return fmt.Errorf("cannot make it private, so name a folder that you own, such as a new one inside it: %w", err)
	}
	if stamped {
		return nil
	}
	if err := os.WriteFile(d.Path(draftFile), fmt.Appendln(nil, format), 0o600); err != nil {
		return err
	}
	return disk.Publish(d.Path(draftFile), d.Path(stampFile))
}

// inspect fails unless the folder is empty, or ours and in a format we can read.
func (d *Dir) inspect() (stamped bool, err error) {
	entries, err := os.ReadDir(d.path) // before the stamp, which a first start writes before all else
	if err != nil {
		return false, err
	}
	stamp, err := os.ReadFile(d.Path(stampFile))
	if errors.Is(err, fs.ErrNotExist) {
		for _, e := range entries {
			if !slices.Contains(harmless, e.Name()) {
				return false, fmt.Errorf("it holds other files, such as %q: name a new or empty folder", e.Name())
			}
		}
		return false, nil
	}
	if err != nil {
		return false, err
	}
	found, err := strconv.Atoi(strings.TrimSpace(string(stamp)))
	if err != nil || found < 1 {
		return false, fmt.Errorf("its %s is damaged: restore a backup, or name another folder", stampFile)
	}
	if found > format {
		return false, fmt.Errorf("it has format %d and this release reads only up to %d: upgrade auditfleet, or name another folder", found, format)
	}
	return true, nil
}

// Path returns an absolute path inside the folder.
func (d *Dir) Path(elem ...string) string {
	return filepath.Join(d.path, filepath.Join(elem...))
}

// Listen opens the private API socket, replacing one that a crash left. Only
// the folder's owner can connect.
func (d *Dir) Listen() (net.Listener, error) {
	path := d.Path(socketFile)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	err := unixsock.With(path, func(address string) error {
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
		if err != nil {
			return err
		}
		l.SetUnlinkOnClose(false) // by then the name may be the next holder's
		d.listener = l
		return os.Chmod(path, 0o600)
	})
	if err != nil {
		return nil, fmt.Errorf("open the API socket in %s: %w", d.path, err)
	}
	return d.listener, nil
}

// Dial connects to the API of the process that holds the data folder at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	socket, err := filepath.Abs(filepath.Join(path, socketFile))
	if err != nil {
		return nil, err
	}
	return unixsock.Dial(ctx, socket)
}

// Close closes the API socket and releases the folder.
func (d *Dir) Close() error {
	if d.listener != nil {
		_ = d.listener.Close() // its server may have closed it already
		_ = os.Remove(d.Path(socketFile))
		d.listener = nil
	}
	return d.lock.Close()
}
