// Package forge finds an organisation's repositories on GitHub, on GitLab and in
// lists, gives them to teams, supplies the credentials to fetch them, and reads
// push webhooks and CODEOWNERS.
//
// A credential goes only to the host of the source that it was configured for.
package forge

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/config"
)

// Kind is the software that a repository's host runs.
type Kind string

// The kinds of host.
const (
	GitHub Kind = "github"
	GitLab Kind = "gitlab"
	Git    Kind = "git" // any other, or a folder
)

// publicHosts are known by name, also in a git or CSV source.
var publicHosts = map[string]Kind{"github.com": GitHub, "gitlab.com": GitLab}

// Repo is a repository, or a part of a monorepo. It holds no credential.
type Repo struct {
	// ID has only lower-case letters, digits and hyphens. On GitHub and GitLab it survives a rename.
	ID   string `json:"id"`
	Name string `json:"name"`
	// CloneURL is a git URL or an absolute path.
	CloneURL string `json:"clone_url"`
	// WebURL is empty where the host has no known pages.
	WebURL string `json:"web_url,omitempty"`
	Host   Kind   `json:"host"`
	// Branch is the one to audit. Empty means the repository's default.
	Branch string   `json:"branch,omitempty"`
	Topics []string `json:"topics,omitempty"`
	// HostTeams are the configured GitHub teams that can write to it, as
	// org/slug, or the GitLab groups that hold it or can write to it.
	HostTeams []string `json:"host_teams,omitempty"`
	Archived  bool     `json:"archived,omitempty"`
	Fork      bool     `json:"fork,omitempty"`
	// Source is the key of the source that listed it.
	Source string `json:"source"`
	// Team is its source's hint, until Resolve makes it the owning team.
	Team string `json:"team,omitempty"`
	// Path and ParentID are set on a part of a monorepo.
	Path     string `json:"path,omitempty"`
	ParentID string `json:"parent_id,omitempty"`
}

// Link returns the host's page for a file at a commit, or "" if there is none.
// The file's path is from the repository's root, also in a part. Line may be zero.
func (r Repo) Link(commit, file string, line int) string {
	route := map[Kind]string{GitHub: "/blob/", GitLab: "/-/blob/"}[r.Host]
	segments := append([]string{commit}, strings.Split(file, "/")...)
	leaves := func(s string) bool { return s == "" || s == "." || s == ".." }
	if route == "" || r.WebURL == "" || slices.ContainsFunc(segments, leaves) {
		return ""
	}
	for i, s := range segments {
		segments[i] = url.PathEscape(s)
	}
	link := r.WebURL + route + strings.Join(segments, "/")
	if line > 0 {
		link += fmt.Sprintf("#L%d", line)
	}
	return link
}

var notInID = regexp.MustCompile(`[^a-z0-9]+`)

// IDFor returns the id of a git URL or a folder. The HTTPS and SSH forms of a
// URL, with or without .git, have one id; so have all the paths to a folder.
func IDFor(target string) string {
	place := normalize(target)
	label := notInID.ReplaceAllString(strings.ToLower(path.Base(place)), "-")
	label = strings.Trim(label[:min(len(label), 40)], "-")
	return cmp.Or(label, "repo") + "-" + digest(place, 16)
}

// hostedID is made of the host's address and the number that it gives the repository.
func hostedID(kind Kind, hostURL string, number int64) string {
	return fmt.Sprintf("%s-%s-%d", kind, digest(normalize(hostURL), 8), number)
}

func digest(s string, length int) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])[:length]
}

var usualPorts = map[string]string{"http": "80", "https": "443", "ssh": "22", "git": "9418"}

// normalize returns host/path for a URL, and an absolute path for a folder.
func normalize(target string) string {
	if !config.IsRemote(target) {
		return normalizeFolder(target)
	}
	if !strings.Contains(target, "://") {
		target = "ssh://" + strings.Replace(target, ":", "/", 1)
	}
	u, err := url.Parse(target)
	if err != nil {
		return target
	}
	if u.Scheme == "file" {
		return normalizeFolder(u.Path)
	}
	host := strings.TrimSuffix(strings.ToLower(u.Host), ":"+usualPorts[u.Scheme])
	place := strings.TrimRight(host+strings.TrimSuffix(path.Clean("/"+u.Path), ".git"), "/")
	if publicHosts[host] != "" { // other servers may tell letter case apart
		return strings.ToLower(place)
	}
	return place
}

func normalizeFolder(dir string) string {
	if location, err := checkout.Locate(dir); err == nil {
		dir = location.Target
	} else if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return strings.TrimSuffix(dir, "/.git")
}

// plainRepo describes a git URL or an absolute path. A folder need not exist:
// it is listed all the same, so that its audit can say that it is missing.
func plainRepo(target string) (Repo, error) {
	r := Repo{ID: IDFor(target), CloneURL: target, Host: Git}
	if !config.IsRemote(target) {
		r.Name = strings.TrimSuffix(filepath.Base(strings.TrimSuffix(filepath.Clean(target), "/.git")), ".git")
		return r, nil
	}
	location, err := checkout.Locate(target)
	if err != nil {
		return Repo{}, err
	}
	r.CloneURL, r.Name = location.Target, location.Name
	if host, _, _ := strings.Cut(normalize(target), "/"); publicHosts[host] != "" {
		r.Host, r.WebURL = publicHosts[host], "https://"+host+"/"+r.Name
	}
	return r, nil
}

// hosted reports whether a GitHub or GitLab source listed the repository.
func (r Repo) hosted() bool {
	kind, _, _ := strings.Cut(r.Source, ":")
	return Kind(kind) == GitHub || Kind(kind) == GitLab
}

// overlap reports whether the lists share a word, in any letter case.
func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(x string) bool {
		return slices.ContainsFunc(b, func(y string) bool { return strings.EqualFold(x, y) })
	})
}
