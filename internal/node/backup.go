package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/embedded/backup"
	"github.com/auditfleet/auditfleet/internal/embedded/datadir"
	"github.com/auditfleet/auditfleet/internal/embedded/s3d"
	"github.com/auditfleet/auditfleet/internal/fault"
)

// Scratch folders in the data folder. The next use clears what a crash has left.
const backupDir, restoreDir = ".backup", ".restore"

// backups returns what writes the catalog and the objects as of one instant, while work goes on.
//
// Temporal and NATS are left out. The catalog names each run's checkpoint and each sweep's place, so
// a coordinator starts their workflows again from it, and offers their tasks again.
func (n *Node) backups(objects *s3d.Server) func(context.Context, io.Writer) error {
	var busy sync.Mutex
	return func(ctx context.Context, w io.Writer) error {
		if !busy.TryLock() {
			return fault.Conflict.Wrap(s3d.ErrExporting)
		}
		defer busy.Unlock()
		err := n.writeBackup(ctx, objects, w)
		if err != nil && ctx.Err() == nil {
			n.Logger.Error("the backup failed", "error", err) // an answer that has begun cannot say why
		}
		return err
	}
}

func (n *Node) writeBackup(ctx context.Context, objects *s3d.Server, w io.Writer) error {
	archive, err := backup.NewWriter(w)
	if err != nil {
		return err
	}
	var instant *catalog.Instant
	// The catalog goes first, so that a want of room for its copy can still be the answer.
	catalogFirst := sync.OnceValue(func() error {
		defer instant.Close()
		return addCatalog(archive, instant, n.Dir.Path(backupDir))
	})
	err = objects.Export(func() (err error) {
		instant, err = n.Service.Catalog.Instant(ctx)
		return err
	}, func(key string, object *os.File) error {
		if err := catalogFirst(); err != nil {
			return err
		}
		return archive.Add(backup.Objects+key, object)
	})
	if instant != nil {
		err = cmp.Or(catalogFirst(), err) // there may have been no object
	}
	if err != nil {
		return err
	}
	return archive.Seal()
}

func addCatalog(archive *backup.Writer, instant *catalog.Instant, scratch string) error {
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, CatalogFile)
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700), instant.Save(path)); err != nil {
		return fmt.Errorf("copy the catalog: %w", err)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return archive.Add(backup.Catalog, file)
}

// Restore unpacks a backup into a data folder that holds no store. If it fails, the folder still holds none.
func Restore(ctx context.Context, dir *datadir.Dir, r io.Reader) (backup.Manifest, error) {
	for _, name := range []string{CatalogFile, ObjectsDir, TemporalDir, QueueDir} {
		if _, err := os.Lstat(dir.Path(name)); !errors.Is(err, fs.ErrNotExist) {
			return backup.Manifest{}, fmt.Errorf("%s already holds data: move it aside, or name a new folder with --data-dir", dir.Path())
		}
	}
	if err := os.RemoveAll(dir.Path(restoreDir)); err != nil {
		return backup.Manifest{}, err
	}
	defer os.RemoveAll(dir.Path(restoreDir))
	database, objects := dir.Path(restoreDir, CatalogFile), dir.Path(restoreDir, ObjectsDir)
	manifest, err := backup.Unpack(r, database, s3d.BucketDir(objects))
	if err != nil {
		return manifest, err
	}
	restored, err := catalog.Open(ctx, database) // refuses a schema that is too new
	if err == nil {
		err = errors.Join(restored.Close(), os.MkdirAll(objects, 0o700))
	}
	if err != nil {
		return manifest, err
	}
	syscall.Sync() // once, in place of once for each of a million objects
	defer syscall.Sync()
	if err := os.Rename(objects, dir.Path(ObjectsDir)); err != nil {
		return manifest, err
	}
	return manifest, os.Rename(database, dir.Path(CatalogFile))
}
