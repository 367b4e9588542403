package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/auditfleet/auditfleet/internal/model"
)

// Unassigned is the team of every repository that has no other.
const Unassigned = "unassigned"

// Team says which repositories a team owns, and what it may spend.
type Team struct {
	Repos  Globs    `json:"repos"`
	Topics []string `json:"topics"`
	// HostTeams are GitHub team slugs or GitLab group paths.
	HostTeams []string `json:"host_teams"`
	// Groups are the OIDC groups of its members.
	Groups []string `json:"groups"`
	// Weight is its share of capacity. Zero counts as 1.
	Weight int     `json:"weight"`
	Quota  []Quota `json:"quota"`
}

// UnassignedTeam limits the repositories that no team owns.
type UnassignedTeam struct {
	// Quota defaults to $100 a month.
	Quota []Quota `json:"quota"`
}

// Quota has the fields of catalog.Quota. A zero limit is no limit.
type Quota struct {
	// Team is set by Fleet.Quotas, and is empty for the organisation.
	Team string `json:"-"`
	// Per is day, week or month. Fleet.Quotas makes an empty one a month.
	Per    string    `json:"per"`
	USD    model.USD `json:"usd"`
	Tokens int64     `json:"tokens"`
	Runs   int64     `json:"runs"`
	Agents int       `json:"agents"`
	// KeptForPeople is the share of each limit, from 0 to 1, that sweeps may not use.
	KeptForPeople float64 `json:"kept_for_people"`
}

// TeamNames lists the teams in order, and Unassigned last.
func (f *Fleet) TeamNames() []string {
	return append(slices.Sorted(maps.Keys(f.Teams)), Unassigned)
}

// HasTeam reports whether name is a configured team or Unassigned.
func (f *Fleet) HasTeam(name string) bool {
	_, ok := f.Teams[name]
	return ok || name == Unassigned
}

// Quotas lists every quota: the organisation's, then the teams' in the order of TeamNames.
func (f *Fleet) Quotas() []Quota {
	var all []Quota
	add := func(team string, quotas []Quota) {
		for _, q := range quotas {
			q.Team, q.Per = team, cmp.Or(q.Per, "month")
			all = append(all, q)
		}
	}
	add("", f.Quota)
	for _, name := range f.TeamNames() {
		add(name, f.Teams[name].Quota)
	}
	add(Unassigned, f.Unassigned.Quota)
	return all
}

// Weights gives each team's share of capacity, Unassigned included.
func (f *Fleet) Weights() map[string]int {
	weights := map[string]int{}
	for _, name := range f.TeamNames() {
		weights[name] = max(1, f.Teams[name].Weight)
	}
	return weights
}
