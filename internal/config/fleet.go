// Package config reads fleet.yaml and the AUDITFLEET_ variables.
//
// A [Fleet] that [Load] returns is checked, has its defaults filled in and its
// paths made absolute. It names the variables that hold secrets and never holds
// one. The package links no SQL driver, so a worker can use it too.
package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/queue"
	"github.com/auditfleet/auditfleet/internal/sandbox"
	"github.com/auditfleet/auditfleet/internal/scan/rules"
	"github.com/auditfleet/auditfleet/internal/temporalx"
)

// Format is the newest version of fleet.yaml that this build reads.
const Format = 1

const day = 24 * time.Hour

// Fleet is the whole configuration. Callers must not modify it once it is shared.
type Fleet struct {
	// Path is the absolute path of the file, or empty if there was none.
	Path   string `json:"-"`
	Format int    `json:"format"`

	// Models is keyed by role, or by a name that a RepoRule allows.
	Models  map[string]model.Endpoint `json:"models"`
	Audit   Audit                     `json:"audit"`
	Sources []Source                  `json:"sources"`
	Teams   map[string]Team           `json:"teams"`
	// Quota limits the whole organisation.
	Quota      []Quota          `json:"quota"`
	Unassigned UnassignedTeam   `json:"unassigned"`
	Repos      []RepoRule       `json:"repos"`
	Sweeps     map[string]Sweep `json:"sweeps"`

	Rules      rules.Settings `json:"rules"`
	Sandbox    sandbox.Config `json:"sandbox"`
	Advisories Advisories     `json:"advisories"`
	Retention  Retention      `json:"retention"`
	Due        Due            `json:"due"`
	// PublicURL is where people reach the dashboard. It has no trailing slash.
	PublicURL string `json:"public_url"`
	// OIDC is nil unless login is configured.
	OIDC          *OIDC          `json:"oidc"`
	Notifications []Notification `json:"notifications"`
	Worker        Worker         `json:"worker"`

	// A store without an address, URL or endpoint is embedded.
	Temporal temporalx.Config `json:"temporal"`
	NATS     queue.Config     `json:"nats"`
	S3       blob.Config      `json:"s3"`
	Database Database         `json:"database"`
}

// Audit holds the defaults of every run.
type Audit struct {
	// Profile defaults to standard, or to scan for a repository without a model.
	Profile string `json:"profile"`
	// MaxCost caps one run. It is above zero, and defaults to $50.
	MaxCost model.USD `json:"max_cost"`
	// Budget is the most agents in one run. Zero leaves it to the profile.
	Budget int `json:"budget"`
	// RefreshPercent is the share of stale work that one run redoes. Default 10.
	RefreshPercent int `json:"refresh_percent"`
	// Domains are the scanners' domains. None means all.
	Domains []string `json:"domains"`
	Exclude []string `json:"exclude"`
}

// Sweep audits many repositories, on a schedule or on request.
type Sweep struct {
	// Schedule is a cron line of five fields. Empty means only on request.
	Schedule string `json:"schedule"`
	// Timezone is an IANA name. Default UTC.
	Timezone string `json:"timezone"`
	// Profile may be empty: see Settings.ProfileIn.
	Profile string `json:"profile"`
	// Repos and Teams narrow the sweep. A repository must pass both.
	Repos Globs    `json:"repos"`
	Teams []string `json:"teams"`
	// MaxParallel bounds the audits open at once. Default 32.
	MaxParallel int `json:"max_parallel"`
	// Deadline is how long one sweep may last. Default 24 hours.
	Deadline time.Duration `json:"deadline"`
	// CatchUp is how late a missed start is still made. Default 24 hours.
	CatchUp time.Duration `json:"catch_up"`
	Paused  bool          `json:"paused"`
}

// Advisories says how serve keeps the OSV database fresh.
type Advisories struct {
	// Refresh is the time between downloads. The default, zero, is never.
	Refresh time.Duration `json:"refresh"`
	// URL and Ecosystems are as osv.Download takes them, and may be empty.
	URL        string   `json:"url"`
	Ecosystems []string `json:"ecosystems"`
}

// Retention is the age at which data is removed. Zero is never.
type Retention struct {
	Snapshots   time.Duration `json:"snapshots"`   // default 30 days
	Transcripts time.Duration `json:"transcripts"` // default 90 days
}

// Due is the time allowed to fix a finding. Zero sets no date.
type Due struct {
	Critical      time.Duration `json:"critical"`
	High          time.Duration `json:"high"`
	Medium        time.Duration `json:"medium"`
	Low           time.Duration `json:"low"`
	Informational time.Duration `json:"informational"`
}

// For returns the time allowed at a severity, or zero if there is no due date.
func (d Due) For(s contract.Severity) time.Duration {
	return map[contract.Severity]time.Duration{
		contract.Critical: d.Critical, contract.High: d.High, contract.Medium: d.Medium,
		contract.Low: d.Low, contract.Informational: d.Informational,
	}[s]
}

// OIDC is login through an identity provider. A team's Groups make its members.
type OIDC struct {
	Issuer          string `json:"issuer"`
	ClientID        string `json:"client_id"`
	ClientSecretEnv string `json:"client_secret_env"`
	// Scopes default to openid, profile and email, and always include openid.
	Scopes []string `json:"scopes"`
	// GroupsClaim defaults to "groups".
	GroupsClaim   string   `json:"groups_claim"`
	AdminGroups   []string `json:"admin_groups"`
	AuditorGroups []string `json:"auditor_groups"`
	// ViewerGroups make a person a viewer, not a member, of their teams.
	ViewerGroups []string `json:"viewer_groups"`
}

// Worker configures a worker process, or the one inside the coordinator.
type Worker struct {
	// Slots is how many agents it runs at once. Default 64.
	Slots int `json:"slots"`
	// Drain is how long calls in flight may finish after SIGTERM. Default 2 minutes.
	Drain time.Duration `json:"drain"`
	// LeaseTimeout is how long a worker or a coordinator may be silent before others take over its
	// work. Coordinators read it. Default 15 seconds.
	LeaseTimeout time.Duration `json:"lease_timeout"`
}

// Database names a PostgreSQL server. At most one field is set.
type Database struct {
	// URL holds no password.
	URL    string `json:"url"`
	URLEnv string `json:"url_env"`
}

// DSN returns the URL to connect to, or "" for the embedded database. It fails
// rather than fall back on that one when the named variable is empty.
func (d Database) DSN(getenv func(string) string) (string, error) {
	if d.URLEnv == "" {
		return d.URL, nil
	}
	dsn, err := Secret(getenv, d.URLEnv)
	if err != nil {
		return "", err
	}
	if !strings.HasPrefix(dsn, "postgres://") && !strings.HasPrefix(dsn, "postgresql://") {
		return "", &Error{Key: d.URLEnv, Cause: "must hold a URL that starts with postgres://"}
	}
	return dsn, nil
}

// Secret reads the variable that an _env key names. An empty one is an error.
func Secret(getenv func(string) string, name string) (string, error) {
	value := strings.TrimSpace(getenv(name))
	if value == "" {
		return "", &Error{Key: name, Cause: "the configuration names this variable, but it is empty: set it"}
	}
	return value, nil
}

// defaults holds the values that the file overwrites.
func defaults() *Fleet {
	return &Fleet{
		Format:    Format,
		Audit:     Audit{Profile: contract.ProfileStandard, MaxCost: model.Dollars(50), RefreshPercent: 10},
		Retention: Retention{Snapshots: 30 * day, Transcripts: 90 * day},
		Due:       Due{Critical: 7 * day, High: 30 * day, Medium: 90 * day, Low: 180 * day},
		Worker:    Worker{Slots: 64, Drain: 2 * time.Minute, LeaseTimeout: 15 * time.Second},
	}
}

// fillDefaults completes the entries of lists and maps, which defaults cannot know.
func (f *Fleet) fillDefaults() {
	f.PublicURL = strings.TrimRight(f.PublicURL, "/")
	if len(f.Unassigned.Quota) == 0 {
		f.Unassigned.Quota = []Quota{{USD: model.Dollars(100)}}
	}
	for name, s := range f.Sweeps {
		s.Timezone = cmp.Or(s.Timezone, "UTC")
		s.MaxParallel = cmp.Or(s.MaxParallel, 32)
		s.Deadline, s.CatchUp = cmp.Or(s.Deadline, day), cmp.Or(s.CatchUp, day)
		f.Sweeps[name] = s
	}
	for _, s := range f.Sources {
		s.fillDefaults()
	}
	if o := f.OIDC; o != nil {
		o.GroupsClaim = cmp.Or(o.GroupsClaim, "groups")
		if len(o.Scopes) == 0 {
			o.Scopes = []string{"profile", "email"}
		}
		if !slices.Contains(o.Scopes, "openid") {
			o.Scopes = slices.Insert(o.Scopes, 0, "openid")
		}
	}
}
