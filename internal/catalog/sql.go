package catalog

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

// session runs queries, written with ? placeholders, inside or outside a transaction. Rows are
// scanned into structs by their db tags, or else by their fields' names in lower case.
type session struct {
	ctx     context.Context
	catalog *Catalog
	runner  runner
	// changes collects what watchers hear after the commit. It is nil outside a transaction.
	changes *[]Change
}

type runner interface {
	QueryxContext(ctx context.Context, query string, args ...any) (*sqlx.Rows, error)
	QueryRowxContext(ctx context.Context, query string, args ...any) *sqlx.Row
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// read returns a session that sees every committed write, and waits for none.
func (c *Catalog) read(ctx context.Context) session {
	return session{ctx: ctx, catalog: c, runner: c.reads}
}

// get scans one row, or returns ErrNotFound.
func (s session) get(dest any, query string, args ...any) error {
	query, args, err := s.bind(query, args)
	if err != nil {
		return err
	}
	if err = sqlx.GetContext(s.ctx, s.runner, dest, query, args...); errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

// list scans every row into a slice.
func (s session) list(dest any, query string, args ...any) error {
	query, args, err := s.bind(query, args)
	if err != nil {
		return err
	}
	return sqlx.SelectContext(s.ctx, s.runner, dest, query, args...)
}

// exec runs a statement.
func (s session) exec(query string, args ...any) error {
	_, err := s.count(query, args...)
	return err
}

// count runs a statement, and returns how many rows it changed.
func (s session) count(query string, args ...any) (int64, error) {
	query, args, err := s.bind(query, args)
	if err != nil {
		return 0, err
	}
	result, err := s.runner.ExecContext(s.ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// bind reduces arguments to plain values, so that both drivers treat them alike. Text loses what
// PostgreSQL would refuse: NUL and invalid UTF-8.
func (s session) bind(query string, args []any) (string, []any, error) {
	values := make([]any, len(args))
	for i, arg := range args {
		value, err := driver.DefaultParameterConverter.ConvertValue(arg)
		if err != nil {
			return "", nil, err
		}
		if text, ok := value.(string); ok {
			value = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
		}
		values[i] = value
	}
	if s.catalog.postgres {
		query = sqlx.Rebind(sqlx.DOLLAR, query)
	}
	return query, values, nil
}

// where gathers the conditions of a query.
type where struct {
	terms []string
	args  []any
}

// match starts a where with one condition.
func match(term string, args ...any) where { return where{}.and(term, args...) }

// and returns w with one more condition.
func (w where) and(term string, args ...any) where {
	return where{append(slices.Clip(w.terms), term), append(slices.Clip(w.args), args...)}
}

// is requires column to equal value, unless value is empty.
func (w where) is(column, value string) where {
	if value == "" {
		return w
	}
	return w.and(column+" = ?", value)
}

// oneOf requires column to be among values. Nil requires nothing, and an empty list matches no
// row, so that someone who belongs to no team sees nothing.
func oneOf[T ~string](w where, column string, values []T) where {
	if values == nil {
		return w
	}
	if len(values) == 0 {
		return w.and("FALSE")
	}
	args := make([]any, len(values))
	for i, value := range values {
		args[i] = value
	}
	return w.and(column+" IN (?"+strings.Repeat(", ?", len(values)-1)+")", args...)
}

// String is the WHERE clause with a space on either side, or only a space.
func (w where) String() string {
	if len(w.terms) == 0 {
		return " "
	}
	return " WHERE " + strings.Join(w.terms, " AND ") + " "
}

// Pages have DefaultPage rows unless a limit is given, and never more than MaxPage.
const (
	DefaultPage = 100
	MaxPage     = 1000
)

func pageSize(limit int) int {
	if limit <= 0 {
		return DefaultPage
	}
	return min(limit, MaxPage)
}

// Time is a time in a BIGINT column: microseconds since 1970, with 0 for the zero time. It is
// read back in UTC.
type Time struct{ time.Time }

func now() Time { return Time{time.Now().UTC().Truncate(time.Microsecond)} }

// Value implements driver.Valuer.
func (t Time) Value() (driver.Value, error) {
	if t.IsZero() {
		return int64(0), nil
	}
	return t.UnixMicro(), nil
}

// Scan implements sql.Scanner. NULL, as from MIN over no rows, is the zero time.
func (t *Time) Scan(src any) error {
	micros, ok := src.(int64)
	if !ok && src != nil {
		return fmt.Errorf("a time column holds %T", src)
	}
	*t = fromMicros(micros)
	return nil
}

func fromMicros(micros int64) Time {
	if micros == 0 {
		return Time{}
	}
	return Time{time.UnixMicro(micros).UTC()}
}
