package catalog

import (
	"context"
	"database/sql"
	"errors"
	"net/url"

	"modernc.org/sqlite"
)

// Instant is a SQLite catalog as it was at one moment. Writers do not wait for it.
type Instant struct {
	conn *sql.Conn
	tx   *sql.Tx
}

// Instant fixes the present moment, until Close.
func (c *Catalog) Instant(ctx context.Context) (*Instant, error) {
	conn, err := c.reader.Conn(ctx)
	if err != nil {
		return nil, err
	}
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	i := &Instant{conn, tx}
	if err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM leader`).Scan(new(int)); err != nil { // the first read fixes it
		return nil, errors.Join(err, i.Close())
	}
	return i, nil
}

// Save writes the catalog to a new file.
func (i *Instant) Save(path string) error {
	return i.conn.Raw(func(conn any) error {
		source, ok := conn.(interface {
			NewBackup(string) (*sqlite.Backup, error)
		})
		if !ok {
			return errors.New("only a SQLite catalog can be saved to a file")
		}
		backup, err := source.NewBackup((&url.URL{Scheme: "file", Path: path}).String())
		if err != nil {
			return err
		}
		_, err = backup.Step(-1)
		return errors.Join(err, backup.Finish())
	})
}

// Close lets the catalog forget the moment.
func (i *Instant) Close() error { return errors.Join(i.tx.Rollback(), i.conn.Close()) }
