package catalog

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
)

const (
	// maxGroup is how many writes share one commit, and so one sync to disk. PostgreSQL slows down
	// past 64 savepoints in a transaction.
	maxGroup = 48
	// groupTimeout frees the writer from a PostgreSQL connection that has gone silent.
	groupTimeout = 2 * time.Minute
)

var errClosed = errors.New("the catalog is closed")

type write struct {
	do      func(session) error
	changes []Change
	err     error
	done    chan struct{}
}

// tx runs do as a transaction: all of it is durable when tx returns nil, and none of it happened
// when do returns an error. No other write runs meanwhile, on any coordinator, so do must be brief
// and use only its session. Once do has begun, ctx no longer interrupts it.
func (c *Catalog) tx(ctx context.Context, do func(session) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := &write{do: do, done: make(chan struct{})}
	select {
	case c.writes <- w:
	case <-ctx.Done():
		return ctx.Err()
	case <-c.closing:
		return errClosed
	}
	if <-w.done; w.err != nil {
		return w.err
	}
	c.announce(w.changes)
	return nil
}

// commitWrites runs the writes that are waiting in one SQL transaction, each under a savepoint.
func (c *Catalog) commitWrites() {
	defer close(c.closed)
	writer := &writer{catalog: c}
	defer writer.release()
	for {
		select {
		case <-c.closing:
			return
		case first := <-c.writes:
			group := c.gather(first)
			err := writer.commit(group)
			for _, w := range group {
				if w.err == nil {
					w.err = err
				}
				close(w.done)
			}
		}
	}
}

func (c *Catalog) gather(first *write) []*write {
	group := []*write{first}
	for len(group) < maxGroup {
		select {
		case w := <-c.writes:
			group = append(group, w)
		default:
			return group
		}
	}
	return group
}

// writer owns the connection that writes. SQLite's is kept, with its compiled statements.
// PostgreSQL's goes back to the pool after each commit, which replaces it if it has died.
type writer struct {
	catalog    *Catalog
	conn       *sqlx.Conn
	statements *prepared
}

func (w *writer) commit(group []*write) error {
	ctx, begin := context.Background(), `BEGIN IMMEDIATE`
	if w.catalog.postgres {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, groupTimeout)
		defer cancel()
		defer w.release()
		// The timeout takes the lock from a coordinator that froze while it held it.
		begin = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s';
			SELECT pg_advisory_xact_lock(` + writeLock + `)`
	}
	runner, err := w.connect(ctx)
	if err != nil {
		return err
	}
	if err = runGroup(session{ctx: ctx, catalog: w.catalog, runner: runner}, begin, group); err != nil {
		// Nothing is known of the transaction now. Dropping the connection rolls it back.
		w.closeStatements()
		_ = w.conn.Raw(func(any) error { return driver.ErrBadConn })
		w.release()
	}
	return err
}

func (w *writer) connect(ctx context.Context) (runner, error) {
	if w.conn == nil {
		conn, err := w.catalog.writer.Connx(ctx)
		if err != nil {
			return nil, err
		}
		w.conn, w.statements = conn, newPrepared(conn)
	}
	if w.catalog.postgres {
		return w.conn, nil
	}
	return w.statements, nil
}

func (w *writer) closeStatements() {
	if w.statements != nil {
		w.statements.close()
		w.statements = nil
	}
}

func (w *writer) release() {
	w.closeStatements()
	if w.conn != nil {
		_ = w.conn.Close() // fails only when the connection was dropped already
		w.conn = nil
	}
}

// runGroup leaves each write's own error in it, and returns an error that concerns them all.
func runGroup(s session, begin string, group []*write) error {
	if err := s.exec(begin); err != nil {
		return err
	}
	if len(group) == 1 {
		if group[0].run(s); group[0].err != nil {
			return s.exec(`ROLLBACK`)
		}
		return s.exec(`COMMIT`)
	}
	for _, w := range group {
		// The savepoints nest, and the commit releases them all.
		if err := s.exec(`SAVEPOINT one_write`); err != nil {
			return err
		}
		if w.run(s); w.err != nil {
			if err := s.exec(`ROLLBACK TO one_write`); err != nil {
				return errors.Join(w.err, err)
			}
		}
	}
	return s.exec(`COMMIT`)
}

// run turns a panic into the write's error, because the caller's own recovery cannot reach this
// goroutine.
func (w *write) run(s session) {
	defer func() {
		if cause := recover(); cause != nil {
			w.err = fmt.Errorf("panic in a transaction: %v\n%s", cause, debug.Stack())
		}
	}()
	s.changes = &w.changes
	w.err = w.do(s)
}

// Change says that a run's state, or that of some of its tasks, has changed in a way that the
// dispatcher or the run's workflow may be waiting for.
type Change struct {
	// Run is empty for a change that concerns the whole fleet.
	Run string `json:"run,omitempty"`
	// Revoked is set when workers have lost leases without being told.
	Revoked bool `json:"revoked,omitempty"`
}

func (s session) changed(change Change) {
	if !slices.Contains(*s.changes, change) {
		*s.changes = append(*s.changes, change)
	}
}

// Watch calls notify, which must not block, after each change made through this Catalog.
func (c *Catalog) Watch(notify func(Change)) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watchers[&notify] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.watchers, &notify)
	}
}

func (c *Catalog) announce(changes []Change) {
	if len(changes) == 0 {
		return
	}
	c.mu.Lock()
	watchers := slices.Collect(maps.Keys(c.watchers))
	c.mu.Unlock()
	for _, notify := range watchers {
		for _, change := range changes {
			(*notify)(change)
		}
	}
}
