package config

import (
	"cmp"
	"strings"
)

// Source is one entry of sources. Exactly one field is set.
type Source struct {
	GitHub *GitHub `json:"github"`
	GitLab *GitLab `json:"gitlab"`
	Git    *Git    `json:"git"`
	CSV    *CSV    `json:"csv"`
}

// Host is what GitHub and GitLab sources have in common.
type Host struct {
	// URL is the host's web address, with no trailing slash.
	URL string `json:"url"`
	// TokenEnv is optional. Without a credential only public repositories are seen.
	TokenEnv         string `json:"token_env"`
	WebhookSecretEnv string `json:"webhook_secret_env"`
	// Topics keeps the repositories that have any of them.
	Topics  []string `json:"topics"`
	Include Globs    `json:"include"`
	Exclude Globs    `json:"exclude"`
	// Archived and Forks bring in those repositories too.
	Archived bool `json:"archived"`
	Forks    bool `json:"forks"`
	// Team owns the repositories that no other team claims.
	Team string `json:"team"`
}

// GitHub is an organisation on github.com or GitHub Enterprise.
type GitHub struct {
	Host
	Org string     `json:"org"`
	App *GitHubApp `json:"app"`
}

// GitHubApp is an App's installation in the organisation.
type GitHubApp struct {
	ID             int64  `json:"id"`
	InstallationID int64  `json:"installation_id"`
	PrivateKeyFile string `json:"private_key_file"`
}

// GitLab is a group on gitlab.com or a self-managed server.
type GitLab struct {
	Host
	Group string `json:"group"`
	// Subgroups is true unless the file says otherwise.
	Subgroups *bool `json:"subgroups"`
}

// Git is one repository.
type Git struct {
	// URL is a git URL or an absolute path.
	URL      string `json:"url"`
	Name     string `json:"name"`
	Team     string `json:"team"`
	Branch   string `json:"branch"`
	Username string `json:"username"`
	TokenEnv string `json:"token_env"`
}

// CSV is a file that lists repositories. It is read afresh for each listing.
type CSV struct {
	File string `json:"file"`
}

// Host returns the settings of a GitHub or GitLab source, and nil for any other.
func (s Source) Host() *Host {
	switch {
	case s.GitHub != nil:
		return &s.GitHub.Host
	case s.GitLab != nil:
		return &s.GitLab.Host
	}
	return nil
}

func (s Source) fillDefaults() {
	switch {
	case s.GitHub != nil:
		s.GitHub.URL = webAddress(s.GitHub.URL, "/api/v3", "https://github.com")
		if s.GitHub.URL == "https://api.github.com" {
			s.GitHub.URL = "https://github.com"
		}
	case s.GitLab != nil:
		s.GitLab.URL = webAddress(s.GitLab.URL, "/api/v4", "https://gitlab.com")
		s.GitLab.Group = strings.Trim(s.GitLab.Group, "/")
		s.GitLab.Subgroups = cmp.Or(s.GitLab.Subgroups, new(true))
	}
}

// webAddress also takes the address of the host's API, which other tools ask for.
func webAddress(url, apiPath, usual string) string {
	return cmp.Or(strings.TrimSuffix(strings.TrimRight(url, "/"), apiPath), usual)
}
