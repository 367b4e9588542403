package activities

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"time"

	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/scan/osv"
)

// downloadPatience is for all of OSV's archives, which come to a few gigabytes.
const downloadPatience = 2 * time.Hour

// AdvisoryStatus describes the advisory database. Without one, dependencies are not checked.
type AdvisoryStatus struct {
	Present    bool      `json:"present"`
	Date       time.Time `json:"date,omitzero"`
	Advisories int       `json:"advisories"`
	Ecosystems []string  `json:"ecosystems,omitempty"`
}

func advisoryStatus(db *osv.DB) AdvisoryStatus {
	if db == nil {
		return AdvisoryStatus{}
	}
	return AdvisoryStatus{Present: true, Date: db.Date(), Advisories: db.Len(), Ecosystems: db.Ecosystems()}
}

// AdvisoryStatus describes the database that the next run will use.
func (d *Deps) AdvisoryStatus(ctx context.Context) (AdvisoryStatus, error) {
	options, err := d.scanOptions(ctx)
	return advisoryStatus(options.Advisories), err
}

// StoreAdvisories replaces the database. One that cannot be read is a fault, and the old one stays.
func (d *Deps) StoreAdvisories(ctx context.Context, database []byte) (AdvisoryStatus, error) {
	db, err := osv.Load(database)
	if err != nil {
		return AdvisoryStatus{}, fault.Invalid.Wrap(err)
	}
	if err := d.Store.Put(ctx, keys.Advisories, database); err != nil {
		return AdvisoryStatus{}, err
	}
	d.scanners.mu.Lock()
	defer d.scanners.mu.Unlock()
	d.scanners.modified = time.Time{} // the store's clock may not tell two uploads in one second apart
	return advisoryStatus(db), nil
}

// DownloadAdvisories builds a database from OSV's archives, or from a mirror of them.
func DownloadAdvisories(ctx context.Context, from config.Advisories) ([]byte, error) {
	dir, err := os.MkdirTemp("", "auditfleet-osv-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	archives, err := osv.Download(ctx, &http.Client{Timeout: downloadPatience}, from.URL, from.Ecosystems, dir)
	if err != nil {
		return nil, err
	}
	var database bytes.Buffer
	err = osv.Build(&database, archives...)
	return database.Bytes(), err
}

// advisoryRetry is the longest wait after a refresh that failed.
const advisoryRetry = time.Hour

// RefreshAdvisories downloads the database if it is older than the configuration allows.
func (d *Deps) RefreshAdvisories(ctx context.Context) error {
	settings := d.Config().Advisories
	if settings.Refresh == 0 {
		return nil
	}
	stored, err := d.Store.List(ctx, keys.Advisories)
	if err != nil || len(stored) > 0 && time.Since(stored[0].Modified) < settings.Refresh {
		return err
	}
	if due, err := d.Catalog.TakeChore(ctx, "advisories", min(settings.Refresh, advisoryRetry)); err != nil || !due {
		return err
	}
	database, err := DownloadAdvisories(ctx, settings)
	if err == nil {
		_, err = d.StoreAdvisories(ctx, database)
	}
	return err
}
