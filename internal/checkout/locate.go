package checkout

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Location is a target in the form to store and show.
type Location struct {
	// Target is an absolute path with links resolved, or a URL. An HTTP URL loses its user name,
	// which may be a token; an SSH URL keeps the login that it needs.
	Target string
	Name   string // "org/repo", or the folder's name
	Remote bool
}

var (
	protocols = []string{"https", "http", "ssh", "git", "file"}
	// git@host:org/repo. A host has two characters or more, so that C:\src is a path.
	scpLike = regexp.MustCompile(`^(?:\w[\w.-]*@)?\w[\w.-]+:([^:\s][^\s]*)$`)

	errPasswordInURL = fmt.Errorf("%w: the URL holds a password, a query or a fragment; remove it, "+
		"and sign in through a git credential helper or an SSH key", ErrBadTarget)
)

// Locate says what a target is, without using the network. Its errors never repeat a password.
func Locate(target string) (Location, error) {
	if strings.TrimSpace(target) == "" {
		return Location{}, fmt.Errorf("%w: name a folder or a git URL", ErrBadTarget)
	}
	if strings.Contains(target, "://") {
		return locateURL(target)
	}
	info, err := os.Stat(target)
	switch {
	case err == nil && info.IsDir():
		return locateFolder(target)
	case err == nil:
		return Location{}, fmt.Errorf("%w: %s is a file; name its folder, and narrow the audit with --scope", ErrBadTarget, target)
	}
	if user, _, ok := strings.Cut(target, "@"); ok && strings.Contains(user, ":") {
		return Location{}, errPasswordInURL
	}
	if groups := scpLike.FindStringSubmatch(target); groups != nil {
		return Location{Target: target, Name: repoName(groups[1]), Remote: true}, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Location{}, fmt.Errorf("%w: there is no folder %s; name a folder, or a git URL such as https://host/org/repo", ErrNotFound, target)
	}
	return Location{}, fmt.Errorf("%w: %w", ErrNotFound, err)
}

func locateFolder(target string) (Location, error) {
	dir, err := filepath.Abs(target)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return Location{}, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	name := filepath.Base(dir)
	if name == ".git" {
		name = filepath.Base(filepath.Dir(dir))
	}
	return Location{Target: dir, Name: strings.TrimSuffix(name, ".git")}, nil
}

func locateURL(target string) (Location, error) {
	u, err := url.Parse(target)
	if err != nil { // its message would repeat the URL
		return Location{}, fmt.Errorf("%w: the URL cannot be read; write it as https://host/org/repo, with no password", ErrBadTarget)
	}
	if _, has := u.User.Password(); has || u.RawQuery != "" || u.Fragment != "" {
		return Location{}, errPasswordInURL
	}
	if !slices.Contains(protocols, u.Scheme) {
		return Location{}, fmt.Errorf("%w: a git URL starts with one of %s", ErrBadTarget, strings.Join(protocols, ", "))
	}
	if u.Scheme != "ssh" {
		u.User = nil
	}
	name := repoName(u.Path)
	if name == "" || u.Host == "" && u.Scheme != "file" || strings.HasPrefix(u.Host, "-") || strings.HasPrefix(u.User.Username(), "-") {
		return Location{}, fmt.Errorf("%w: the URL needs a host and a repository, as in https://host/org/repo", ErrBadTarget)
	}
	if u.Scheme == "file" {
		name = path.Base(name)
	}
	return Location{Target: strings.TrimRight(u.String(), "/"), Name: name, Remote: true}, nil
}

// repoName keeps every group, since acme/api/core and beta/api/core are different repositories.
func repoName(urlPath string) string {
	return strings.Trim(strings.TrimSuffix(path.Clean("/"+urlPath), ".git"), "/")
}
