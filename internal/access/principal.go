// Package access says who is asking, and what they may do.
package access

import (
	"slices"

	"github.com/auditfleet/auditfleet/internal/fault"
)

// Role is a set of rights.
type Role string

// The roles. Members and viewers have theirs within their teams only.
const (
	Admin  Role = "admin"
	Member Role = "member"
	Viewer Role = "viewer"
	// An Auditor sees every team's findings, coverage and spend, but no source or transcript.
	Auditor Role = "auditor"
)

// Right is something that a role allows.
type Right string

// The rights.
const (
	// Read covers runs, findings, coverage and spend.
	Read Right = "read"
	// ReadSource covers source, receipts, transcripts, patches and whole run folders.
	ReadSource Right = "read source"
	// Act covers starting and steering runs, and triage.
	Act Right = "start runs or triage"
	// Administer covers the whole fleet: sweeps, tokens, holds and purges.
	Administer Right = "administer the fleet"
)

var rights = map[Role][]Right{
	Admin:   {Read, ReadSource, Act, Administer},
	Member:  {Read, ReadSource, Act},
	Viewer:  {Read, ReadSource},
	Auditor: {Read},
}

// Principal is whoever makes a request. The zero value may do nothing.
type Principal struct {
	// Name identifies the person or token in the audit log and in triage.
	Name  string   `json:"name"`
	Role  Role     `json:"role"`
	Teams []string `json:"teams,omitempty"`
	// Repo, if set, confines the principal to the repository with this id.
	Repo string `json:"repo,omitempty"`
	// Local is the owner of the data folder, on its private socket. Only they may audit a path or
	// URL of their choosing, or name a model.
	Local bool `json:"local,omitempty"`
}

// Can reports whether the role has the right, for some team.
func (p Principal) Can(right Right) bool {
	return slices.Contains(rights[p.Role], right) && (right != Administer || p.Repo == "")
}

// VisibleTeams returns the teams whose data the principal sees: nil for all, as catalog filters
// take it. A listing must also keep to Repo.
func (p Principal) VisibleTeams() []string {
	if p.Role == Admin || p.Role == Auditor {
		return nil
	}
	return append([]string{}, p.Teams...)
}

// Sees reports whether a repository of this team exists for the principal.
func (p Principal) Sees(team, repo string) bool {
	teams := p.VisibleTeams()
	return p.Can(Read) && (teams == nil || slices.Contains(teams, team)) && (p.Repo == "" || p.Repo == repo)
}

// Require fails unless the role has the right.
func (p Principal) Require(right Right) error {
	if !p.Can(right) {
		return fault.Forbidden.New("the role %q may not %s", p.Role, right)
	}
	return nil
}

// Narrow returns the teams to list when the principal asks for one team, or for all with "".
func (p Principal) Narrow(team string) []string {
	teams := p.VisibleTeams()
	switch {
	case team == "":
		return teams
	case teams == nil || slices.Contains(teams, team):
		return []string{team}
	}
	return []string{}
}
