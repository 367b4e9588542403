// Package catalogtest opens empty catalogs for tests, on SQLite and on a real PostgreSQL.
package catalogtest

import (
	"path/filepath"
	"testing"

	"github.com/auditfleet/auditfleet/internal/catalog"
)

// Open opens a catalog that is closed when the test ends.
func Open(t testing.TB, dsn string) *catalog.Catalog {
	t.Helper()
	c, err := catalog.Open(t.Context(), dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func sqlitePath(t testing.TB) string { return filepath.Join(t.TempDir(), "catalog.db") }

// SQLite opens an empty catalog in a temporary file.
func SQLite(t testing.TB) *catalog.Catalog {
	t.Helper()
	return Open(t, sqlitePath(t))
}

// Each runs test on an empty catalog of each kind.
func Each(t *testing.T, test func(*testing.T, *catalog.Catalog)) {
	t.Helper()
	EachDSN(t, func(t *testing.T, dsn string) { test(t, Open(t, dsn)) })
}

// EachDSN runs test on an empty database of each kind, which it may open several times.
func EachDSN(t *testing.T, test func(t *testing.T, dsn string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, sqlitePath(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}
