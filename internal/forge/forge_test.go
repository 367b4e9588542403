package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/forge/forgetest"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func load(t *testing.T, text string) *config.Fleet {
	t.Helper()
	cfg, err := config.Load(write(t, "fleet.yaml", text), env{}.get)
	must(t, err)
	return cfg
}

// host is a kind of stand-in, and the start of a source for acme on it.
type host struct {
	start  func(testing.TB, ...forgetest.Repo) *forgetest.Server
	source string
}

var gitHubHost = host{forgetest.GitHub, "github: {org: acme"}

func eachHost(t *testing.T, test func(*testing.T, host)) {
	t.Parallel()
	for name, h := range map[string]host{"github": gitHubHost, "gitlab": {forgetest.GitLab, "gitlab: {group: acme"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, h)
		})
	}
}

// open adds keys to the source, and more to the file.
func (h host) open(t *testing.T, s *forgetest.Server, keys, more string) (*Forges, *config.Fleet) {
	t.Helper()
	cfg := load(t, fmt.Sprintf("sources:\n  - %s, url: %q, token_env: TOKEN%s}\n%s", h.source, s.URL, keys, more))
	f, err := New(cfg, env{"TOKEN": s.Token}.get)
	must(t, err)
	return f, cfg
}

func list(t *testing.T, f *Forges) (repos []Repo) {
	t.Helper()
	for _, l := range f.List(t.Context()) {
		must(t, l.Err)
		repos = append(repos, l.Repos...)
	}
	return repos
}

func names(repos []Repo) (names []string) {
	for _, r := range repos {
		names = append(names, r.Name)
	}
	return names
}

func many(n int) (repos []forgetest.Repo) {
	for i := range n {
		repos = append(repos, forgetest.Repo{ID: int64(i + 1), Name: fmt.Sprintf("acme/r%d", i)})
	}
	return repos
}

func TestListWaitsOutLimits(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		s := h.start(t, many(250)...)
		s.Fail(2, forgetest.RateLimit, forgetest.Unavailable)
		s.Fail(3, forgetest.SecondaryLimit)
		f, _ := h.open(t, s, "", "")
		equal(t, "repositories", len(list(t, f)), 250)
		equal(t, "requests", s.Requests(), 6)
	})
}

func TestListSaysWhenItIsIncomplete(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		s := h.start(t, many(250)...)
		s.Fail(2, forgetest.Denied)
		f, _ := h.open(t, s, "", "  - git: {url: /srv/a.git}")
		got := f.List(t.Context())
		if got[0].Err == nil || len(got[0].Repos) != 100 || strings.Contains(got[0].Err.Error(), s.Token) {
			t.Errorf("got %d repositories and %v", len(got[0].Repos), got[0].Err)
		}
		equal(t, "the other source", names(got[1].Repos), []string{"a"})
	})
}

func TestListGivesUpOnALimitPastItsDeadline(t *testing.T) {
	s := forgetest.GitHub(t, many(1)...)
	s.Fail(1, forgetest.SecondaryLimit)
	f, _ := gitHubHost.open(t, s, "", "")
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := f.List(ctx)[0].Err; err == nil || s.Requests() > 1 {
		t.Errorf("got %v after %d requests", err, s.Requests())
	}
}

func TestFiltersAndRenames(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		topics := []string{"service"}
		s := h.start(t,
			forgetest.Repo{ID: 1, Name: "acme/pay-api", Topics: topics}, forgetest.Repo{ID: 2, Name: "acme/pay-old", Topics: topics, Archived: true},
			forgetest.Repo{ID: 3, Name: "acme/pay-fork", Topics: topics, Fork: true}, forgetest.Repo{ID: 4, Name: "acme/pay-docs"},
			forgetest.Repo{ID: 5, Name: "acme/web", Topics: topics}, forgetest.Repo{ID: 6, Name: "acme/pay-test", Topics: topics})
		f, _ := h.open(t, s, ", topics: Service, include: pay-*, exclude: '*-test'", "")
		before := list(t, f)
		equal(t, "filtered", names(before), []string{"acme/pay-api"})
		all, _ := h.open(t, s, ", archived: true, forks: true", "")
		equal(t, "unfiltered", len(list(t, all)), 6)

		s.SetRepos(forgetest.Repo{ID: 1, Name: "acme/pay-gateway", Topics: topics})
		after := list(t, f)
		equal(t, "renamed", []string{after[0].ID, after[0].Name}, []string{before[0].ID, "acme/pay-gateway"})
	})
}

func TestOnlyTeamsThatCanWriteOwn(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		s := h.start(t, forgetest.Repo{ID: 1, Name: "acme/a", Teams: []string{"devs"}}, forgetest.Repo{ID: 2, Name: "acme/b", Readers: []string{"devs"}})
		f, cfg := h.open(t, s, "", "teams: {pay: {host_teams: [devs, elsewhere]}}")
		got := Resolve(cfg, list(t, f))
		equal(t, "teams", []string{got[0].Team, got[1].Team}, []string{"pay", config.Unassigned})
	})
}

func gitRepo(t *testing.T) string {
	dir := filepath.Dir(write(t, "main.go", "package main\n"))
	for _, args := range []string{"init -q -b main", "add .", "-c user.name=t -c user.email=t@example.com commit -qm first"} {
		cmd := exec.Command("git", strings.Fields(args)...)
		cmd.Dir = dir
		must(t, cmd.Run())
	}
	return dir
}

func TestCredentialFetchesFromItsOwnHostOnly(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		s, other := h.start(t, forgetest.Repo{ID: 1, Name: "acme/a", Dir: gitRepo(t)}), h.start(t)
		f, _ := h.open(t, s, "", "")
		repo := list(t, f)[0]
		credential, err := f.Credential(t.Context(), repo)
		must(t, err)
		taken, err := checkout.Take(t.Context(), checkout.Request{Target: repo.CloneURL, Credential: credential})
		must(t, err)
		equal(t, "files", len(taken.Snapshot.Files), 1)

		repo.CloneURL = other.URL + "/acme/a.git"
		if credential, err := f.Credential(t.Context(), repo); credential != nil || err == nil {
			t.Errorf("another host got %v, %v", credential, err)
		}
		for address, want := range map[string]bool{
			s.URL + "/acme/b": true, s.URL + "/acme-other/b": false, s.URL + "/acme/../x/b": false, other.URL + "/acme/b": false,
		} {
			credential, err := f.Credential(t.Context(), Repo{Source: "csv:list", CloneURL: address})
			must(t, err)
			equal(t, address, credential != nil, want)
		}
	})
}

func TestRedirectToAnotherHostIsRefused(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		other := h.start(t, many(1)...)
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, other.URL+r.URL.RequestURI(), http.StatusFound)
		}))
		defer front.Close()
		f, _ := h.open(t, &forgetest.Server{URL: front.URL, Token: other.Token}, "", "")
		if err := f.List(t.Context())[0].Err; err == nil || other.Requests() > 0 {
			t.Errorf("got %v, and the other host had %d requests", err, other.Requests())
		}
	})
}

func TestAppTokensAreRenewed(t *testing.T) {
	s := forgetest.GitHub(t, many(1)...)
	f, err := New(load(t, fmt.Sprintf("sources: {github: {org: acme, url: %q, app: {id: 1, installation_id: 2, private_key_file: %q}}}", s.URL, forgetest.AppKey(t))), env{}.get)
	must(t, err)
	repo := list(t, f)[0]
	first, err := f.Credential(t.Context(), repo)
	must(t, err)
	second, err := f.Credential(t.Context(), repo)
	must(t, err)
	if first.Password == "" || first.Password == second.Password {
		t.Error("a token near its end was used again")
	}
}

func TestNewNamesAnEmptyVariable(t *testing.T) {
	if _, err := New(load(t, "sources: {gitlab: {group: acme, token_env: LAB_TOKEN}}"), env{}.get); err == nil || !strings.Contains(err.Error(), "LAB_TOKEN") {
		t.Errorf("got %v", err)
	}
}

func TestParsePush(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		repo, commit := forgetest.Repo{ID: 7, Name: "acme/a"}, strings.Repeat("ab", 20)
		s := h.start(t, repo)
		f, cfg := h.open(t, s, ", webhook_secret_env: HOOK", "")
		secrets := env{"HOOK": "right"}
		push, err := ParsePush(s.Push("/", "right", repo, "refs/heads/release/1", commit), cfg, secrets.get)
		must(t, err)
		equal(t, "push", push, Push{RepoID: list(t, f)[0].ID, Branch: "release/1", Commit: commit, DeliveryID: push.DeliveryID})
		if push.DeliveryID == "" {
			t.Error("no delivery id")
		}

		huge := s.Push("/", "right", repo, "refs/heads/main", commit)
		huge.ContentLength = maxPushBody + 1
		for name, c := range map[string]struct {
			r    *http.Request
			env  env
			want error
		}{
			"wrong secret":  {s.Push("/", "wrong", repo, "refs/heads/main", commit), secrets, ErrUnverified},
			"no secret":     {s.Push("/", "", repo, "refs/heads/main", commit), env{}, ErrUnverified},
			"another group": {s.Push("/", "right", forgetest.Repo{ID: 8, Name: "other/a"}, "refs/heads/main", commit), secrets, ErrUnverified},
			"tag":           {s.Push("/", "right", repo, "refs/tags/v1", commit), secrets, ErrIgnored},
			"deletion":      {s.Push("/", "right", repo, "refs/heads/main", strings.Repeat("0", 40)), secrets, ErrIgnored},
			"bad commit":    {s.Push("/", "right", repo, "refs/heads/main", "--help"), secrets, ErrBadDelivery},
			"bad branch":    {s.Push("/", "right", repo, "refs/heads/-x", commit), secrets, ErrBadDelivery},
			"too large":     {huge, secrets, ErrBadDelivery},
		} {
			if _, err := ParsePush(c.r, cfg, c.env.get); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		}
	})
}
