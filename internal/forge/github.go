package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v93/github"

	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/config"
)

const (
	gitHubUser     = "x-access-token"
	gitHubAttempts = 5
	// longestWait is a little over the hour in which GitHub's limits reset.
	longestWait = 65 * time.Minute
)

type gitHubOrg struct {
	*config.GitHub
	client *github.Client
	// wanted are the host_teams of all teams. No other is asked for its repositories.
	wanted []string
}

func gitHubSource(c *config.GitHub, cfg *config.Fleet, getenv func(string) string) (source, error) {
	s, api := hostSource(GitHub, config.Source{GitHub: c}), gitHubAPI(c.URL)
	token, err := s.useToken(getenv, c.TokenEnv, gitHubUser)
	if err != nil {
		return source{}, err
	}
	transport := http.DefaultTransport
	if c.App != nil {
		if transport, err = s.useApp(c.App, api); err != nil {
			return source{}, err
		}
	}
	options := []github.ClientOptionsFunc{github.WithHTTPClient(newHTTPClient(transport)), github.WithURLs(&api, nil)}
	if token != "" {
		options = append(options, github.WithAuthToken(token))
	}
	org := &gitHubOrg{GitHub: c}
	for _, t := range cfg.Teams {
		org.wanted = append(org.wanted, t.HostTeams...)
	}
	s.list = org.list
	org.client, err = github.NewClient(options...)
	return s, err
}

func gitHubAPI(web string) string {
	if web == "https://github.com" || strings.HasSuffix(web, ".ghe.com") {
		return strings.Replace(web, "://", "://api.", 1) + "/"
	}
	return web + "/api/v3/"
}

// useApp makes the installation's token, renewed before it expires, the source's credential.
func (s *source) useApp(c *config.GitHubApp, api string) (http.RoundTripper, error) {
	app, err := ghinstallation.NewKeyFromFile(http.DefaultTransport, c.ID, c.InstallationID, c.PrivateKeyFile)
	if err != nil {
		return nil, fmt.Errorf("the GitHub App's private_key_file: %w", err)
	}
	app.BaseURL = api
	s.credential = func(ctx context.Context) (*checkout.Credential, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		token, err := app.Token(ctx)
		if err != nil {
			return nil, fmt.Errorf("sign in as the GitHub App (check its id, installation_id and key): %w", err)
		}
		return &checkout.Credential{Username: gitHubUser, Password: token}, nil
	}
	return app, nil
}

// list reads the teams first, since a repository without its teams would go to the wrong owner.
func (g *gitHubOrg) list(ctx context.Context) ([]Repo, error) {
	teams, err := g.teams(ctx)
	if err != nil {
		return nil, fmt.Errorf("list its teams (the credential must be able to read the organisation's members): %w", err)
	}
	// Oldest first, so that a new repository moves none to another page.
	found, err := gitHubPages(ctx, func(page github.ListOptions) ([]*github.Repository, *github.Response, error) {
		return g.client.Repositories.ListByOrg(ctx, g.Org, &github.RepositoryListByOrgOptions{Sort: "created", Direction: "asc", ListOptions: page})
	})
	var repos []Repo
	for _, r := range found {
		repos = append(repos, Repo{
			ID: hostedID(GitHub, g.URL, r.GetID()), Name: r.GetFullName(), Host: GitHub,
			CloneURL: r.GetCloneURL(), WebURL: r.GetHTMLURL(), Branch: r.GetDefaultBranch(),
			Topics: r.Topics, HostTeams: teams[r.GetID()], Archived: r.GetArchived(), Fork: r.GetFork(),
		})
	}
	return repos, err
}

// teams returns the wanted teams that can write to each repository.
func (g *gitHubOrg) teams(ctx context.Context) (map[int64][]string, error) {
	byRepo := map[int64][]string{}
	if len(g.wanted) == 0 {
		return byRepo, nil
	}
	teams, err := gitHubPages(ctx, func(page github.ListOptions) ([]*github.Team, *github.Response, error) {
		return g.client.Teams.ListTeams(ctx, g.Org, &page)
	})
	if err != nil {
		return nil, err
	}
	for _, team := range teams {
		slug, name := team.GetSlug(), g.Org+"/"+team.GetSlug()
		if !overlap(g.wanted, []string{slug, name}) {
			continue
		}
		repos, err := gitHubPages(ctx, func(page github.ListOptions) ([]*github.Repository, *github.Response, error) {
			return g.client.Teams.ListTeamReposBySlug(ctx, g.Org, slug, &page)
		})
		if err != nil {
			return nil, err
		}
		for _, r := range repos {
			if r.GetPermissions().GetPush() {
				byRepo[r.GetID()] = append(byRepo[r.GetID()], name)
			}
		}
	}
	return byRepo, nil
}

// gitHubPages returns every page, or with an error those before the failure.
func gitHubPages[T any](ctx context.Context, fetch func(github.ListOptions) ([]T, *github.Response, error)) ([]T, error) {
	var all []T
	err := eachPage(func(page int) (int, error) {
		for attempt := 1; ; attempt++ {
			items, res, err := fetch(github.ListOptions{Page: page, PerPage: pageSize})
			if err == nil {
				all = append(all, items...)
				return res.NextPage, nil
			}
			wait, passes := gitHubWait(res, err, attempt)
			if !passes || attempt == gitHubAttempts || !sleep(ctx, wait) {
				return 0, err
			}
		}
	})
	return all, err
}

// gitHubWait says whether a failure may pass, and how long to give it.
func gitHubWait(res *github.Response, err error, attempt int) (time.Duration, bool) {
	backoff := 100 * time.Millisecond << attempt
	if limit, ok := errors.AsType[*github.RateLimitError](err); ok {
		return max(0, time.Until(limit.Rate.Reset.Time)) + backoff, true
	}
	if limit, ok := errors.AsType[*github.AbuseRateLimitError](err); ok {
		if limit.RetryAfter == nil {
			return time.Minute, true // what GitHub asks for when it names no time
		}
		return max(0, *limit.RetryAfter) + backoff, true
	}
	if res == nil || res.Response == nil {
		return backoff, true
	}
	if seconds, err := strconv.Atoi(res.Header.Get("Retry-After")); err == nil {
		return time.Duration(seconds)*time.Second + backoff, true
	}
	return backoff, res.StatusCode >= http.StatusInternalServerError || res.StatusCode == http.StatusTooManyRequests
}

// sleep reports false, at once where it can tell, if the wait cannot be seen through.
func sleep(ctx context.Context, d time.Duration) bool {
	if deadline, ok := ctx.Deadline(); d > longestWait || ok && time.Until(deadline) < d {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
