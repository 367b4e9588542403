package temporald

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/auditfleet/auditfleet/internal/embedded/internal/disk"
)

const (
	// Temporal neither checks nor migrates a SQLite schema, so the file's name
	// carries the versions. One rename then publishes the data and its stamp.
	databasePrefix = "schema-"
	databaseSuffix = ".db"
	schemaVersion  = sqlite.Version + "-" + sqlite.VisibilityVersion
	draftPrefix    = "draft-"

	// retention is how long a finished workflow's history is kept.
	retention = 30 * 24 * time.Hour
)

// prepareDatabase returns the path of a database with this release's schema.
func prepareDatabase(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, databasePrefix+schemaVersion+databaseSuffix)
	exists := false
	for _, e := range entries {
		switch name := e.Name(); {
		case name == filepath.Base(path):
			exists = true
		case strings.HasPrefix(name, databasePrefix) && strings.HasSuffix(name, databaseSuffix):
			return "", fmt.Errorf("%s was written by another release, and this one reads only schema %s: "+
				"use the release that wrote it (or upgrade, if that is newer), or name another data folder", name, schemaVersion)
		case strings.HasPrefix(name, draftPrefix): // an interrupted set-up
			if err := os.Remove(filepath.Join(dir, name)); err != nil {
				return "", err
			}
		}
	}
	if exists {
		return path, nil
	}
	return path, createDatabase(path)
}

// createDatabase builds under another name, since Temporal's set-up is no
// transaction. That also lets it skip the journal and sync only once.
func createDatabase(path string) error {
	draft := filepath.Join(filepath.Dir(path), draftPrefix+rand.Text())
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	defer os.Remove(draft)
	db := sqlConfig(draft, "off", "off")
	if err := sqlite.SetupSchema(db); err != nil {
		return err
	}
	namespace, err := sqlite.NewNamespaceConfig(clusterName, Namespace, false, nil)
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	if err := sqlite.CreateNamespaces(db, namespace); err != nil {
		return err
	}
	return disk.Publish(draft, path)
}

func sqlConfig(path, journal, synchronous string) *config.SQL {
	return &config.SQL{
		PluginName:   sqliteplugin.PluginName,
		DatabaseName: (&url.URL{Path: path}).EscapedPath(), // it becomes part of a file: URI
		ConnectAttributes: map[string]string{
			"mode":         "rw",
			"journal_mode": journal,
			"synchronous":  synchronous,
			"busy_timeout": "10000", // milliseconds; a backup may be reading
			// Temporal keeps each connection for the life of the process, by its
			// settings. A pragma that SQLite ignores gives each server its own.
			"auditfleet_instance": "x" + rand.Text(),
		},
	}
}
