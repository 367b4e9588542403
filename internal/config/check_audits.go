package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // an image may have no zone files

	"github.com/robfig/cron/v3"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// maxNotes bounds text that goes into every prompt of a repository.
const maxNotes = 16 << 10

func (l *loader) checkModels(f *Fleet) {
	for name, e := range f.Models {
		allowed := slices.ContainsFunc(f.Repos, func(r RepoRule) bool { return slices.Contains(r.Models, name) })
		if !allowed && !slices.Contains(roles, name) {
			l.fail("models."+name, "unknown role, and no entry of repos lists it under models: %s", Suggest(name, roles))
		}
		if err := e.Validate(); err != nil {
			l.fail("models."+name, "%v", err)
		}
	}
	without := slices.DeleteFunc(slices.Clone(auditRoles), func(role string) bool {
		_, ok := f.Endpoint(role)
		return ok
	})
	if len(without) > 0 && len(without) < len(auditRoles) {
		l.fail("models", "there is no model for %s: add models.default", strings.Join(without, ", "))
	}
}

func (l *loader) profile(key, profile string, hasModel bool) {
	switch {
	case !l.given(key):
	case !slices.Contains(profiles, profile):
		l.oneOf(key, "profile", profile, profiles)
	case profile != contract.ProfileScan && !hasModel:
		l.fail(key, "the %s profile needs a model: name one under models, or use scan", profile)
	}
}

// anyModel reports whether a model may audit some repository.
func (f *Fleet) anyModel() bool {
	return Settings{endpoints: f.Models}.HasModel() ||
		slices.ContainsFunc(f.Repos, func(r RepoRule) bool { return len(r.Models) > 0 })
}

func (l *loader) checkAudit(f *Fleet) {
	a := f.Audit
	l.profile("audit.profile", a.Profile, f.anyModel())
	l.positive("audit.max_cost", int64(a.MaxCost))
	l.positive("audit.budget", int64(a.Budget))
	if a.RefreshPercent < 0 || a.RefreshPercent > 100 {
		l.fail("audit.refresh_percent", "must be from 0 to 100")
	}
	l.allOf("audit.domains", "domain", a.Domains, slices.Concat(domains, []string{"all"}))
	l.paths("audit.exclude", a.Exclude)
}

func (l *loader) checkTeams(f *Fleet) {
	l.checkQuotas("quota", f.Quota)
	l.checkQuotas("unassigned.quota", f.Unassigned.Quota)
	seen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(f.Teams)) {
		t, key, lower := f.Teams[name], "teams."+name, strings.ToLower(name)
		switch {
		case lower == Unassigned:
			l.fail(key, "this name is kept for repositories without a team: set their quota under the top-level key unassigned")
		case seen[lower] != "":
			l.fail(key, "differs from the team %q only in letter case: keep one", seen[lower])
		}
		seen[lower] = name
		l.name(key, name)
		l.globs(key+".repos", t.Repos)
		if l.given(key+".weight") && (t.Weight < 1 || t.Weight > 1000) {
			l.fail(key+".weight", "must be from 1 to 1000")
		}
		l.checkQuotas(key+".quota", t.Quota)
	}
}

func (l *loader) checkQuotas(list string, quotas []Quota) {
	for i, q := range quotas {
		key := index(list, i)
		limited := false
		for name, n := range map[string]int64{".usd": int64(q.USD), ".tokens": q.Tokens, ".runs": q.Runs, ".agents": int64(q.Agents)} {
			l.positive(key+name, n)
			limited = limited || l.given(key+name)
		}
		if !limited {
			l.fail(key, "limits nothing: set usd, tokens, runs or agents")
		}
		if q.Per != "" {
			l.oneOf(key+".per", "period", q.Per, []string{"day", "week", "month"})
		}
		if q.KeptForPeople < 0 || q.KeptForPeople > 1 {
			l.fail(key+".kept_for_people", "is a share from 0 to 1: write 0.2 for 20%%")
		}
	}
}

func (l *loader) checkRepoRule(key string, r RepoRule, f *Fleet) {
	if len(r.Match) == 0 {
		l.fail(key+".match", "is required: write \"*\" for every repository")
	}
	l.globs(key+".match", r.Match)
	l.team(key+".team", r.Team, f)
	l.profile(key+".profile", r.Profile, len(r.Models) > 0 || r.Models == nil && f.anyModel())
	l.paths(key+".scope", r.Scope)
	l.paths(key+".exclude", r.Exclude)
	l.positive(key+".max_cost", int64(r.MaxCost))
	l.branch(key+".branch", r.Branch)
	if len(r.Notes) > maxNotes {
		l.fail(key+".notes", "is longer than %d KiB: shorten it", maxNotes>>10)
	}
	if r.Models == nil && l.given(key+".models") {
		l.fail(key+".models", "has no value: write [] to allow no model, or remove it to allow all")
	}
	l.allOf(key+".models", "model", r.Models, slices.Sorted(maps.Keys(f.Models)))
	l.checkParts(key+".paths", r.Paths, f)
}

func (l *loader) checkParts(list string, parts []Part, f *Fleet) {
	seen := map[string]bool{}
	for i, p := range parts {
		key := index(list, i)
		switch {
		case !snapshot.ValidPath(p.Path) || p.Path == "." || strings.ContainsAny(p.Path, "*?"):
			l.fail(key+".path", "expected one folder inside the repository, such as services/pay")
		case seen[p.Path]:
			l.fail(key+".path", "%s is listed twice", p.Path)
		}
		seen[p.Path] = true
		l.team(key+".team", p.Team, f)
	}
}

func (l *loader) checkSweep(name string, s Sweep, f *Fleet) {
	key := "sweeps." + name
	l.name(key, name)
	if s.Schedule != "" {
		l.checkSchedule(key+".schedule", s.Schedule)
	}
	if _, err := time.LoadLocation(s.Timezone); err != nil || s.Timezone == "Local" {
		l.fail(key+".timezone", "unknown time zone %q: use an IANA name, such as Europe/London or UTC", s.Timezone)
	}
	l.profile(key+".profile", s.Profile, f.anyModel())
	l.globs(key+".repos", s.Repos)
	l.allOf(key+".teams", "team", s.Teams, f.TeamNames())
	l.positive(key+".max_parallel", int64(s.MaxParallel))
	l.positive(key+".deadline", int64(s.Deadline))
	if l.given(key+".catch_up") && s.CatchUp < 10*time.Second { // the least that Temporal takes
		l.fail(key+".catch_up", "must be 10s or more")
	}
}

// sunday is a 7 in the last field, which Temporal takes and the cron library does not.
var sunday = regexp.MustCompile(`\b7\b`)

func (l *loader) checkSchedule(key, schedule string) {
	fields := strings.Fields(schedule)
	if strings.Contains(schedule, "TZ=") {
		l.fail(key, "set the time zone with the timezone key")
		return
	}
	if len(fields) == 5 {
		fields[4] = sunday.ReplaceAllString(fields[4], "6")
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	switch {
	case err != nil:
		l.fail(key, "not a cron line (%v): write minute, hour, day, month and weekday, such as \"0 2 * * 6\"", err)
	case strings.Contains(schedule, "?"):
		l.fail(key, "write * in place of ?")
	case parsed.Next(time.Unix(0, 0)).IsZero():
		l.fail(key, "there is no such date, so the sweep would never start")
	}
}
