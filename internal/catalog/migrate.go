package catalog

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Keys of PostgreSQL's advisory locks.
const (
	migrationLock = "7022364301"
	writeLock     = "7022364302"
)

// migratePostgres locks on one connection and migrates on another. goose's own lock would leave
// the creation of its version table unguarded.
func (c *Catalog) migratePostgres(ctx context.Context) error {
	lock, err := c.reader.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if _, err = lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock(`+migrationLock+`)`); err == nil {
		err = c.migrate(ctx, goose.DialectPostgres)
	}
	return errors.Join(err, lock.Rollback())
}

func (c *Catalog) migrateSQLite(ctx context.Context, path string) error {
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	return errors.Join(c.migrate(ctx, goose.DialectSQLite3), lock.Unlock())
}

func (c *Catalog) migrate(ctx context.Context, dialect goose.Dialect) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, c.writer.DB, files,
		goose.WithDisableGlobalRegistry(true), goose.WithAllowOutofOrder(true))
	if err != nil {
		return err
	}
	found, err := provider.GetDBVersion(ctx)
	if err != nil {
		return err
	}
	sources := provider.ListSources()
	if known := sources[len(sources)-1].Version; found > known {
		return fmt.Errorf("its schema has version %d, and this program reads up to %d: upgrade auditfleet", found, known)
	}
	_, err = provider.Up(ctx)
	return err
}
