package forge

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/config"
)

// Assigned is a repository, or a part of one, as the fleet audits it. Its Team
// is never empty, and its Branch is the one to track.
type Assigned struct {
	Repo
	// Settings has the scope and exclusions that split a monorepo.
	Settings config.Settings `json:"settings"`
	// ParentName is set on a part.
	ParentName string `json:"parent_name,omitempty"`
	// Reason says why the team owns it.
	Reason string `json:"reason"`
	// Problems are for the operator, such as two teams with an equal claim.
	Problems []string `json:"problems,omitempty"`
}

// In reports whether a sweep covers it. A glob that selects a monorepo selects its parts.
func (a Assigned) In(s config.Sweep) bool {
	return (len(s.Teams) == 0 || slices.Contains(s.Teams, a.Team)) &&
		(len(s.Repos) == 0 || s.Repos.Match(a.Name) || a.ParentName != "" && s.Repos.Match(a.ParentName))
}

// Resolve removes duplicates, gives each repository its team and settings, and
// splits monorepos. The result is sorted by name. Pass repositories as List
// returned them, with those last known of a source whose listing failed placed after.
func Resolve(cfg *config.Fleet, repos []Repo) []Assigned {
	var all []Assigned
	teams, settingsFor := cfg.TeamNames(), cfg.SettingsLookup()
	for _, e := range deduplicate(repos) {
		a := Assigned{Repo: e.Repo, Settings: settingsFor(e.Name), Problems: e.problems}
		a.Branch = cmp.Or(a.Settings.Branch, e.namedBranch, a.Branch)
		a.Team, a.Reason = a.chooseTeam(cfg, teams, e.namedTeam)
		all = append(all, a.split()...)
	}
	slices.SortFunc(all, func(a, b Assigned) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	for i := range all {
		if i > 0 && all[i-1].Name == all[i].Name || i+1 < len(all) && all[i+1].Name == all[i].Name {
			all[i].Problems = append(all[i].Problems, "another repository has the same name: tell them apart by id, or give one a name of its own")
		}
	}
	return all
}

// entry is a repository with what the git and CSV entries for it say.
type entry struct {
	Repo
	namedTeam, namedBranch string
	problems               []string
}

// deduplicate keeps the first of each repository, but a host's listing before
// any git or CSV entry, because only its id survives a rename.
func deduplicate(repos []Repo) []*entry {
	var entries []*entry
	byID, byPlace := map[string]*entry{}, map[string]*entry{}
	for _, hosted := range []bool{true, false} {
		for _, r := range repos {
			if r.hosted() != hosted {
				continue
			}
			e, place := byID[r.ID], strings.ToLower(normalize(r.CloneURL))
			if e == nil && !hosted {
				e = byPlace[place]
			}
			if e == nil {
				e = &entry{Repo: r}
				entries, byID[r.ID] = append(entries, e), e
			}
			if hosted {
				byPlace[place] = cmp.Or(byPlace[place], e)
				e.Team = cmp.Or(e.Team, r.Team)
			} else {
				e.note("team", &e.namedTeam, r.Team)
				e.note("branch", &e.namedBranch, r.Branch)
			}
		}
	}
	return entries
}

func (e *entry) note(what string, first *string, value string) {
	if *first = cmp.Or(*first, value); value != "" && value != *first {
		e.problems = append(e.problems, fmt.Sprintf("it is listed with the %s %q, which is used, and again with %q: keep one", what, *first, value))
	}
}

// A claim scores how closely a team's settings name a repository. Zero is not at all.
type claim struct {
	reason string
	score  func(config.Team, Repo) int
}

var claims = []claim{{"pattern", patternScore}, {"topic", topicScore}, {"host team", hostTeamScore}}

func (a *Assigned) chooseTeam(cfg *config.Fleet, teams []string, named string) (team, reason string) {
	if a.Settings.Team != "" {
		return a.Settings.Team, "rule"
	}
	if named != "" {
		if i := slices.IndexFunc(teams, func(t string) bool { return strings.EqualFold(t, named) }); i >= 0 {
			return teams[i], "list"
		}
		a.Problems = append(a.Problems, fmt.Sprintf("it is listed with the unknown team %q: %s", named, config.Suggest(named, teams)))
	}
	for _, c := range claims {
		best := c.best(cfg, teams, a.Repo)
		if len(best) > 1 {
			a.Problems = append(a.Problems, fmt.Sprintf("the teams %s claim it equally by %s, and the first has it: set its team under repos", strings.Join(best, ", "), c.reason))
		}
		if len(best) > 0 {
			return best[0], c.reason
		}
	}
	if a.hosted() && cfg.HasTeam(a.Team) {
		return a.Team, "source"
	}
	return config.Unassigned, "no team claims it"
}

func (c claim) best(cfg *config.Fleet, teams []string, r Repo) (best []string) {
	top := 1
	for _, name := range teams {
		switch score := c.score(cfg.Teams[name], r); {
		case score > top:
			best, top = []string{name}, score
		case score == top:
			best = append(best, name)
		}
	}
	return best
}

// patternScore favours the glob that spells out most of the name.
func patternScore(t config.Team, r Repo) (score int) {
	for i, glob := range t.Repos {
		if !t.Repos[i : i+1].Match(r.Name) {
			continue
		}
		spelt := len(glob) - strings.Count(glob, "*") - strings.Count(glob, "?")
		if !strings.Contains(glob, "/") && spelt > 0 {
			spelt += strings.LastIndex(r.Name, "/") + 1 // so that pay-* ranks with acme/pay-*
		}
		if !strings.ContainsAny(glob, "*?[{") {
			spelt++
		}
		score = max(score, 1+spelt)
	}
	return score
}

func topicScore(t config.Team, r Repo) int {
	if overlap(t.Topics, r.Topics) {
		return 1
	}
	return 0
}

// hostTeamScore favours the deepest GitLab group. A GitHub team may be written without its organisation.
func hostTeamScore(t config.Team, r Repo) (score int) {
	for _, name := range r.HostTeams {
		if overlap(t.HostTeams, []string{name}) || r.Host == GitHub && overlap(t.HostTeams, []string{path.Base(name)}) {
			score = max(score, 1+strings.Count(name, "/"))
		}
	}
	return score
}

// split returns the repository less its parts, and each part less those inside it.
func (a Assigned) split() []Assigned {
	all := []Assigned{a}
	for _, p := range a.Settings.Parts {
		part := a
		part.ID, part.Name = a.ID+"-"+digest(p.Path, 10), cmp.Or(p.Name, a.Name+"/"+p.Path)
		part.Path, part.ParentID, part.ParentName = p.Path, a.ID, a.Name
		part.Settings.Scope, part.Settings.Parts, part.Problems = []string{p.Path}, nil, nil
		if p.Team != "" {
			part.Team, part.Reason = p.Team, "rule"
		}
		all = append(all, part)
	}
	for i, outer := range all {
		for _, p := range a.Settings.Parts {
			if outer.Path == "" || strings.HasPrefix(p.Path, outer.Path+"/") {
				all[i].Settings.Exclude = append(slices.Clip(all[i].Settings.Exclude), p.Path)
			}
		}
	}
	return all
}
