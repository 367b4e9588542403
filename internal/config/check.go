package config

import (
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

var (
	profiles = []string{contract.ProfileScan, contract.ProfileQuick, contract.ProfileStandard, contract.ProfileDeep}
	// domains repeats scan.Domains, so that a worker need not link the scanners.
	domains = []string{"dependencies", "secrets", "configuration", "permissions", "data"}
	// A name goes into URLs, metric labels, headers and workflow ids.
	plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
)

// check looks for everything that the types alone allow but that cannot work.
func (l *loader) check(f *Fleet) {
	l.positive("format", int64(f.Format))
	l.checkModels(f)
	l.checkAudit(f)
	l.checkTeams(f)
	for i, s := range f.Sources {
		l.checkSource(index("sources", i), s, f)
	}
	for i, r := range f.Repos {
		l.checkRepoRule(index("repos", i), r, f)
	}
	for name, s := range f.Sweeps {
		l.checkSweep(name, s, f)
	}
	for i, n := range f.Notifications {
		l.checkNotification(index("notifications", i), n, f)
	}
	l.checkService(f)
	l.checkStores(f)
}

func (l *loader) required(key, value string) {
	if strings.TrimSpace(value) == "" {
		l.fail(key, "is required")
	}
}

// positive refuses a written zero, which would otherwise mean the default or no limit.
func (l *loader) positive(key string, n int64) {
	if n <= 0 && l.given(key) {
		l.fail(key, "must be above zero: raise it, or leave it out")
	}
}

func (l *loader) oneOf(key, what, value string, known []string) {
	if !slices.Contains(known, value) {
		l.fail(key, "unknown %s %q: %s", what, value, Suggest(value, known))
	}
}

func (l *loader) allOf(key, what string, values, known []string) {
	for i, value := range values {
		l.oneOf(index(key, i), what, value, known)
	}
}

func (l *loader) team(key, name string, f *Fleet) {
	if name != "" && !f.HasTeam(name) {
		l.oneOf(key, "team", name, f.TeamNames())
	}
}

func (l *loader) name(key, name string) {
	if !plainName.MatchString(name) {
		l.fail(key, "a name has up to 63 letters, digits, dots, hyphens and underscores, and starts with a letter or digit")
	}
}

func (l *loader) globs(key string, globs Globs) {
	for i, glob := range globs {
		if glob == "" || !doublestar.ValidatePattern(glob) {
			l.fail(index(key, i), "%q is not a valid glob: write one such as \"acme/pay-*\"", glob)
		}
	}
}

func (l *loader) paths(key string, patterns []string) {
	for i := range patterns {
		if err := snapshot.CheckPatterns(patterns[i : i+1]); err != nil {
			l.fail(index(key, i), "%v", err)
		}
	}
}

// webURL checks an optional http or https URL, and returns it if it is one.
func (l *loader) webURL(key, value string) *url.URL {
	u, err := url.Parse(value)
	switch {
	case value == "":
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		l.fail(key, "expected a URL that starts with https://")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		l.fail(key, "the URL holds a user, a password or a query: a secret does not belong in this file, so name a variable in an _env key")
	default:
		return u
	}
	return nil
}

// secureURL is webURL for an address that is sent a credential.
func (l *loader) secureURL(key, value string) {
	u := l.webURL(key, value)
	if u != nil && u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		l.fail(key, "http would send credentials in the clear: use https")
	}
}

// ValidBranch reports whether git could have a branch of this name.
func ValidBranch(name string) bool { return !badBranch.MatchString(name) }

var badBranch = regexp.MustCompile(`^[-/.]|[/.]$|\.\.|//|@\{|[\x00-\x20\x7f~^:?*\[\\]`)

func (l *loader) branch(key, name string) {
	if !ValidBranch(name) {
		l.fail(key, "%q is not the name of a branch", name)
	}
}
