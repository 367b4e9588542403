// Package catalog is the SQL record of runs, tasks and spend. One set of queries and migrations
// serves SQLite and PostgreSQL.
//
// Write transactions run one at a time on both, also across coordinators. So whatever a
// transaction has read stays true until it commits, which is what makes caps and quotas hard.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	_ "modernc.org/sqlite" // the driver

	"github.com/auditfleet/auditfleet/internal/model"
)

var (
	// ErrNotFound says that there is no such row.
	ErrNotFound = errors.New("not found")
	// ErrState says that the run's state does not allow the change.
	ErrState = errors.New("wrong state")
	// ErrQuota says that a quota is used up.
	ErrQuota = errors.New("quota used up")
)

const (
	// readers bounds the connections of one coordinator, well under PostgreSQL's default of 100.
	readers = 8
	// cachedEndpoints is far more than one configuration names.
	cachedEndpoints = 1024
)

// Catalog is safe for concurrent use.
type Catalog struct {
	postgres bool
	// reader is a pool. writer has one connection, used only by the goroutine in commit.go.
	reader, writer *sqlx.DB
	reads          runner

	writes  chan *write
	closing chan struct{}
	closed  chan struct{}
	once    sync.Once

	endpoints *lru.Cache[string, model.Endpoint]

	mu       sync.Mutex
	watchers map[*func(Change)]bool
}

// Open opens the SQLite file or the postgres:// URL that dsn names, and brings its schema up to
// date. Several processes may do so at once. A schema newer than this program is refused.
func Open(ctx context.Context, dsn string) (*Catalog, error) {
	endpoints, err := lru.New[string, model.Endpoint](cachedEndpoints)
	if err != nil {
		return nil, err
	}
	c := &Catalog{
		postgres:  strings.HasPrefix(dsn, "postgres://") || strings.HasPrefix(dsn, "postgresql://"),
		writes:    make(chan *write),
		closing:   make(chan struct{}),
		closed:    make(chan struct{}),
		endpoints: endpoints,
		watchers:  map[*func(Change)]bool{},
	}
	switch {
	case c.postgres:
		err = c.openPostgres(ctx, dsn)
	case dsn == "" || strings.Contains(dsn, "://"):
		err = errors.New("give a file's path for SQLite, or a postgres:// URL")
	default:
		err = c.openSQLite(ctx, dsn)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the catalog: %w", err), c.closePools())
	}
	go c.commitWrites()
	return c, nil
}

func (c *Catalog) openPostgres(ctx context.Context, dsn string) error {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	c.reader = pool(sqlx.NewDb(stdlib.OpenDB(*config), "pgx"), readers)
	c.writer = pool(sqlx.NewDb(stdlib.OpenDB(*config), "pgx"), 1)
	c.reads = c.reader // pgx keeps prepared statements itself
	return c.migratePostgres(ctx)
}

func (c *Catalog) openSQLite(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	// SQLite would create the file for all to read, and gives its journal the file's mode. The file
	// is never opened here once it exists: closing it would drop this process's locks on it.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		if err := file.Close(); err != nil {
			return err
		}
	} else if !errors.Is(err, os.ErrExist) {
		return err
	}
	name := (&url.URL{Scheme: "file", Path: path}).String() + "?_pragma=busy_timeout(30000)"
	writer, err := sqlx.Open("sqlite", name+"&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=foreign_keys(on)")
	if err != nil {
		return err
	}
	c.writer = pool(writer, 1)
	reader, err := sqlx.Open("sqlite", name+"&_pragma=query_only(on)")
	if err != nil {
		return err
	}
	c.reader = pool(reader, readers)
	c.reads = newPrepared(c.reader)
	return c.migrateSQLite(ctx, path)
}

func pool(db *sqlx.DB, size int) *sqlx.DB {
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}

// Ping reports whether the database answers.
func (c *Catalog) Ping(ctx context.Context) error {
	var one int
	return c.read(ctx).get(&one, `SELECT COUNT(*) FROM leader`)
}

// Close waits for the transaction in progress. Later calls of any method fail.
func (c *Catalog) Close() error {
	c.once.Do(func() { close(c.closing) })
	<-c.closed
	return c.closePools()
}

func (c *Catalog) closePools() error {
	var errs []error
	for _, db := range []*sqlx.DB{c.reader, c.writer} {
		if db != nil {
			errs = append(errs, db.Close())
		}
	}
	return errors.Join(errs...)
}
