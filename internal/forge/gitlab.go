package forge

import (
	"context"
	"net/http"
	"path"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/auditfleet/auditfleet/internal/config"
)

func gitLabSource(c *config.GitLab, getenv func(string) string) (source, error) {
	s := hostSource(GitLab, config.Source{GitLab: c})
	token, err := s.useToken(getenv, c.TokenEnv, "oauth2")
	if err != nil {
		return source{}, err
	}
	// The client paces itself by the host's headers, and retries a 429 and a server error.
	client, err := gitlab.NewClient(token, gitlab.WithBaseURL(c.URL+"/api/v4"), gitlab.WithHTTPClient(newHTTPClient(http.DefaultTransport)))
	s.list = func(ctx context.Context) ([]Repo, error) { return listGitLab(ctx, client, c) }
	return s, err
}

func listGitLab(ctx context.Context, client *gitlab.Client, c *config.GitLab) ([]Repo, error) {
	var repos []Repo
	err := eachPage(func(page int) (int, error) {
		projects, res, err := client.Groups.ListGroupProjects(c.Group, &gitlab.ListGroupProjectsOptions{
			ListOptions:      gitlab.ListOptions{Page: int64(page), PerPage: pageSize},
			IncludeSubGroups: c.Subgroups,
			// Anybody can share a project with the group. That does not make it the organisation's.
			WithShared: new(false),
			OrderBy:    new("id"),
			Sort:       new("asc"),
		}, gitlab.WithContext(ctx))
		if err != nil {
			return 0, err
		}
		for _, p := range projects {
			repos = append(repos, Repo{
				ID: hostedID(GitLab, c.URL, p.ID), Name: p.PathWithNamespace, Host: GitLab,
				CloneURL: p.HTTPURLToRepo, WebURL: p.WebURL, Branch: p.DefaultBranch,
				Topics: p.Topics, HostTeams: groupsOf(p), Archived: p.Archived, Fork: p.ForkedFromProject != nil,
			})
		}
		return int(res.NextPage), nil
	})
	return repos, err
}

// groupsOf lists the groups above a project, and those that it lets write to it.
func groupsOf(p *gitlab.Project) []string {
	var groups []string
	for group := path.Dir(p.PathWithNamespace); group != "." && group != "/"; group = path.Dir(group) {
		groups = append(groups, group)
	}
	for _, share := range p.SharedWithGroups {
		if share.GroupAccessLevel >= int64(gitlab.DeveloperPermissions) {
			groups = append(groups, share.GroupFullPath)
		}
	}
	return groups
}
