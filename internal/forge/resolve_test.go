package forge

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

func listed(name string) Repo {
	return Repo{ID: "id-" + name, Name: name, Host: GitLab, CloneURL: "https://h.example/" + name + ".git", Source: "gitlab:h.example/acme", Branch: "main"}
}

func TestTeams(t *testing.T) {
	cfg := load(t, `
teams:
  all: {repos: "acme/p*", host_teams: acme}
  pay: {repos: "pay-*", topics: money, host_teams: acme/pay}
  web: {topics: [ui]}
repos: {match: acme/pay-ui, team: web}
`)
	for _, c := range []struct {
		name, hint     string
		topics, groups []string
		want           string
	}{
		{name: "acme/pay-ui", want: "web by rule 0"},
		{name: "acme/pay-api", hint: "web", topics: []string{"ui"}, want: "pay by pattern 0"},
		{name: "acme/portal", want: "all by pattern 0"},
		{name: "acme/x", topics: []string{"UI"}, groups: []string{"acme"}, want: "web by topic 0"},
		{name: "acme/x", topics: []string{"ui", "money"}, want: "pay by topic 1"},
		{name: "acme/pay/x", groups: []string{"acme", "acme/pay"}, want: "pay by host team 0"},
		{name: "acme/x", hint: "web", want: "web by source 0"},
		{name: "acme/x", want: "unassigned by no team claims it 0"},
	} {
		r := listed(c.name)
		r.Team, r.Topics, r.HostTeams = c.hint, c.topics, c.groups
		a := Resolve(cfg, []Repo{r})[0]
		equal(t, c.name, fmt.Sprint(a.Team, " by ", a.Reason, " ", len(a.Problems)), c.want)
	}
}

func TestDuplicatesKeepTheHostsID(t *testing.T) {
	cfg := load(t, "teams: {pay: {}}")
	entry := func(address, team, branch string) Repo {
		r, err := plainRepo(address)
		must(t, err)
		r.Source, r.Team, r.Branch = "csv:list", team, branch
		return r
	}
	got := Resolve(cfg, []Repo{
		entry("git@h.example:Acme/a.git", "PAY", "release"), listed("acme/a"), listed("acme/a"),
		entry("https://h.example/acme/b", "pai", "one"), entry("ssh://git@h.example/acme/b.git", "", "two"),
	})
	equal(t, "count", len(got), 2)
	equal(t, "merged", []string{got[0].ID, got[0].Team, got[0].Branch}, []string{"id-acme/a", "pay", "release"})
	equal(t, "in doubt", []any{got[1].Team, got[1].Branch, len(got[1].Problems)}, []any{config.Unassigned, "one", 2})
}

func TestMonorepo(t *testing.T) {
	cfg := load(t, `
teams: {core: {}, pay: {}}
audit: {exclude: vendor}
repos:
  match: acme/mono
  team: core
  models: []
  paths: [{path: ./services/}, {path: services\pay, team: pay, name: pay-service}]
`)
	var got []string
	ids := map[string]bool{}
	for _, a := range Resolve(cfg, []Repo{listed("acme/mono")}) {
		got = append(got, fmt.Sprintln(a.Name, a.Team, a.Settings.Scope, a.Settings.Exclude, a.In(config.Sweep{Repos: config.Globs{"acme/*"}, Teams: []string{"pay"}})))
		ids[a.ID] = true
		equal(t, "allowed models", a.Settings.Models, []string{})
	}
	equal(t, "ids", len(ids), 3)
	equal(t, "parts", got, []string{
		"acme/mono core [] [vendor services services/pay] false\n",
		"acme/mono/services core [services] [vendor services/pay] false\n",
		"pay-service pay [services/pay] [vendor] true\n",
	})
}

func TestIDFor(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(dir, link))
	seen := map[string]bool{}
	for _, same := range [][]string{
		{"https://github.com/acme/api", "https://me@GitHub.com:443/Acme/API.git/", "git@github.com:acme/api.git", "ssh://git@github.com/acme/api"},
		{"https://github.com/other/api"}, {"https://h.example/acme/api"}, {"https://h.example/acme/API"}, {"https://h.example:8443/acme/api"},
		{dir, dir + "/", link, "file://" + dir, dir + "/.git"}, {"/no/such/Ünï ?.git"}, {"/"},
	} {
		id := IDFor(same[0])
		if seen[id] || !regexp.MustCompile(`^[a-z0-9][a-z0-9-]{10,60}$`).MatchString(id) {
			t.Errorf("%s has the id %q", same[0], id)
		}
		seen[id] = true
		for _, target := range same {
			equal(t, target, IDFor(target), id)
		}
	}
}

func TestLink(t *testing.T) {
	r := Repo{Host: GitHub, WebURL: "https://h.example/a"}
	equal(t, "GitHub", r.Link("c", "d/a #b?.go", 3), "https://h.example/a/blob/c/d/a%20%23b%3F.go#L3")
	equal(t, "outside", r.Link("c", "../../x", 3), "")
	equal(t, "no commit", r.Link("", "x", 3), "")
	r.Host = GitLab
	equal(t, "GitLab", r.Link("c", "x", 0), "https://h.example/a/-/blob/c/x")
	equal(t, "a folder", Repo{Host: Git}.Link("c", "x", 1), "")
}

func TestOwners(t *testing.T) {
	file := "\uFEFF* @all\r\n/pay/ @acme/pay/api dev@example.com # why\r\n*** @bad\n/ @root\n/pay/free.go\n*.md nobody\nmy\\ dir/ @spaced\n" +
		"^[Docs][2] @writers\n*.md\n!CHANGES.md\n[docs]\n/api/*.md @api\n"
	lookup := Owners(snapshot.New([]snapshot.Entry{
		{Path: ".github/CODEOWNERS", Data: []byte(file)}, {Path: "CODEOWNERS", Data: []byte("* @unused")},
	}, nil))
	for path, want := range map[string]string{
		"pay/a/b.go": "@acme/pay/api dev@example.com", "pay/free.go": "", "my dir/x": "@spaced", "x.go": "@all",
	} {
		equal(t, path, strings.Join(lookup(path), " "), want)
	}
	lookup = Owners(snapshot.New([]snapshot.Entry{{Path: ".gitlab/CODEOWNERS", Data: []byte(file)}}, nil))
	for path, want := range map[string]string{"x.go": "@all", "README.md": "@all @writers", "CHANGES.md": "@all", "api/a.md": "@all @api"} {
		equal(t, path, strings.Join(lookup(path), " "), want)
	}
	equal(t, "no file", Owners(snapshot.New(nil, nil))("x"), nil)
}

func TestOwnersTakesEveryShortPattern(t *testing.T) {
	patterns := []string{""}
	for i := 0; len(patterns[i]) < 4; i++ {
		for _, c := range `/*\a?[]#.` {
			patterns = append(patterns, patterns[i]+string(c))
		}
	}
	text := strings.Join(patterns, " @x\n") + "\n[last]\na/ @a\n"
	if got := Owners(snapshot.New([]snapshot.Entry{{Path: "CODEOWNERS", Data: []byte(text)}}, nil))("a/b"); !slices.Contains(got, "@a") {
		t.Errorf("the rule after the odd ones was lost: %v", got)
	}
}
