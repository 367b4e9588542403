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
	// Oversee covers the audit log and the metrics, which speak of every team.
	Oversee Right = "read the audit log or the metrics"
)

var rights = map[Role][]Right{
	Admin:   {Read, ReadSource, Act, Administer, Oversee},
	Member:  {Read, ReadSource, Act},
	Viewer:  {Read, ReadSource},
	Auditor: {Read, Oversee},
}

// Valid reports whether r is one of the roles.
func (r Role) Valid() bool { return rights[r] != nil }

// Principal is whoever makes a request. The zero value may do nothing.
type Principal struct {
	// Name identifies the person or token in the audit log and in triage.
	Name string `json:"name"`
	// Person is the human who answers for the request. A token has the Person of whoever made it,
	// so two principals are two people only if their Persons differ.
	Person string `json:"person"`
	// Token is the id of the token that was shown, if one was.
	Token string   `json:"token,omitempty"`
	Role  Role     `json:"role"`
	Teams []string `json:"teams,omitempty"`
	// Repo, if set, is the id of the one repository of a CI job's token. Such a principal has no
	// right and sees nothing, except through AsJob.
	Repo string `json:"repo,omitempty"`
	// Local is the owner of the data folder, on its private socket. Only they may audit a path or
	// URL of their choosing, or name a model.
	Local bool `json:"local,omitempty"`
	// Door is how the request came in.
	Door Door `json:"-"`

	job bool
}

// Door is a way into the fleet, as the audit log names it.
type Door string

// The doors. Server is what the coordinator does for its operator or for a git host.
const (
	API       Door = "api"
	Socket    Door = "socket"
	Dashboard Door = "dashboard"
	Server    Door = "server"
)

// AsJob gives a one-repository token the rights of its role on that repository. Only the operations
// that a CI job needs call it, so that every other one is closed to such a token by default.
func (p Principal) AsJob() Principal {
	p.job = true
	return p
}

// Can reports whether the role has the right, for some team.
func (p Principal) Can(right Right) bool {
	return slices.Contains(rights[p.Role], right) && (p.Repo == "" || p.job && right != Administer)
}

// VisibleTeams returns the teams whose data the principal sees: nil for all, as catalog filters
// take it. A listing must also keep to Repo.
func (p Principal) VisibleTeams() []string {
	switch {
	case !p.Can(Read):
		return []string{}
	case p.Role == Admin || p.Role == Auditor || p.Repo != "":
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
	switch {
	case p.Can(right):
		return nil
	case p.Repo != "":
		return fault.Forbidden.New("a token for one repository may only start, follow, fetch and cancel its audits, and upload its bundles")
	}
	return fault.Forbidden.New("the role %q may not %s", p.Role, right)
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
