package config

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/model"
)

// Globs select repositories by name, in any letter case. A glob without a
// slash is held against the last element of the name.
type Globs []string

// Match reports whether any glob selects name. No globs select nothing.
func (g Globs) Match(name string) bool {
	name = strings.ToLower(name)
	base := path.Base(name)
	return slices.ContainsFunc(g, func(glob string) bool {
		if strings.Contains(glob, "/") {
			return doublestar.MatchUnvalidated(strings.ToLower(glob), name)
		}
		return doublestar.MatchUnvalidated(strings.ToLower(glob), base)
	})
}

// RepoRule gives settings to the repositories that it matches.
type RepoRule struct {
	Match      Globs     `json:"match"`
	Team       string    `json:"team"`
	Profile    string    `json:"profile"`
	Scope      []string  `json:"scope"`
	Exclude    []string  `json:"exclude"`
	Notes      string    `json:"notes"`
	Importance *int      `json:"importance"`
	MaxCost    model.USD `json:"max_cost"`
	Branch     string    `json:"branch"`
	// Models names the allowed endpoints. Nil says nothing; empty allows none.
	Models []string `json:"models"`
	Paths  []Part   `json:"paths"`
}

// Part is a folder of a monorepo that is audited as a repository of its own.
type Part struct {
	// Path is clean, relative and written with forward slashes.
	Path string `json:"path"`
	// Team defaults to the monorepo's.
	Team string `json:"team"`
	// Name defaults to the monorepo's name and the path.
	Name string `json:"name"`
}

// Settings are what the rules and the audit defaults say about one repository.
// Endpoint, HasModel and ProfileIn work only on a value from Fleet.SettingsFor;
// one that has been through JSON allows no model.
type Settings struct {
	// Team, Profile and Branch are empty unless a rule sets them.
	Team    string `json:"team,omitempty"`
	Profile string `json:"profile,omitempty"`
	Branch  string `json:"branch,omitempty"`

	Scope   []string `json:"scope,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
	// Notes are the operator's words on how the repository is deployed.
	Notes string `json:"notes,omitempty"`
	// Importance orders a sweep, highest first. Default 0.
	Importance int       `json:"importance,omitempty"`
	MaxCost    model.USD `json:"max_cost"`
	// Models names the allowed endpoints. Nil allows all, and empty none.
	Models []string `json:"models"`
	Parts  []Part   `json:"parts,omitempty"`

	endpoints      map[string]model.Endpoint
	defaultProfile string
}

// SettingsFor applies every rule that matches the name, in order. A later rule
// replaces what it sets, except that exclusions add up.
func (f *Fleet) SettingsFor(name string) Settings { return f.SettingsLookup()(name) }

// SettingsLookup is SettingsFor for many repositories. It indexes the rules
// that spell a name out, of which a fleet may have one for each repository.
func (f *Fleet) SettingsLookup() func(name string) Settings {
	var wild []int
	exact := map[string][]int{}
	for i, r := range f.Repos {
		for _, glob := range r.Match {
			if strings.ContainsAny(glob, `*?[{\`) {
				wild = append(wild, i)
			} else {
				exact[strings.ToLower(glob)] = append(exact[strings.ToLower(glob)], i)
			}
		}
	}
	return func(name string) Settings {
		s := Settings{
			Exclude: slices.Clone(f.Audit.Exclude), MaxCost: f.Audit.MaxCost,
			endpoints: f.Models, defaultProfile: f.Audit.Profile,
		}
		name = strings.ToLower(name)
		candidates := slices.Concat(wild, exact[name], exact[path.Base(name)])
		slices.Sort(candidates)
		for _, i := range slices.Compact(candidates) {
			if f.Repos[i].Match.Match(name) {
				s.apply(f.Repos[i])
			}
		}
		return s
	}
}

func (s *Settings) apply(r RepoRule) {
	s.Team, s.Profile, s.Branch = cmp.Or(r.Team, s.Team), cmp.Or(r.Profile, s.Profile), cmp.Or(r.Branch, s.Branch)
	s.Notes, s.MaxCost = cmp.Or(r.Notes, s.Notes), cmp.Or(r.MaxCost, s.MaxCost)
	s.Exclude = append(s.Exclude, r.Exclude...)
	if r.Importance != nil {
		s.Importance = *r.Importance
	}
	if r.Scope != nil {
		s.Scope = r.Scope
	}
	if r.Models != nil {
		s.Models = r.Models
	}
	if r.Paths != nil {
		s.Parts = r.Paths
	}
}

// ProfileIn returns the profile to run in a sweep; pass the zero Sweep outside one.
// It is the repository's, else the sweep's, else the default. A repository without
// a model, and every repository in a scan sweep, gets scan.
func (s Settings) ProfileIn(sweep Sweep) string {
	if !s.HasModel() || sweep.Profile == contract.ProfileScan {
		return contract.ProfileScan
	}
	return cmp.Or(s.Profile, sweep.Profile, s.defaultProfile)
}
